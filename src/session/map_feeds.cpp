#include "session/map_feeds.h"

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/fail.h"

namespace tensorgraft {
namespace {

/// Python's numbers have no width, and an empty dict has no types at all.
bool can_become(const Tensor& given, DType dtype) {
  return given.size() == 0 || given.dtype() == dtype || (is_float(dtype) && given.dtype() != DType::kString);
}

bool fits(const Datum& datum, const MapInfo& info) {
  if (!holds_maps(datum)) return false;
  const Maps maps = maps_of(datum);
  return maps.is_sequence() == info.is_sequence && can_become(maps.keys, info.key) &&
         can_become(maps.values, info.value);
}

}  // namespace

std::optional<Feeds> with_declared_maps(const Feeds& feeds, std::span<const MapInfo> declared) {
  std::optional<Feeds> converted;
  for (const MapInfo& info : declared) {
    const auto feed = feeds.find(info.name);
    if (feed == feeds.end()) continue;
    if (!fits(feed->second, info)) {
      fail("input '{}' must be {} from {} to {} but is {}", info.name,
           info.is_sequence ? "a sequence of maps" : "a map", name_of(info.key), name_of(info.value),
           describe(feed->second));
    }
    if (!converted) converted = feeds;
    const Maps maps = maps_of(feed->second);
    (*converted)[info.name] = make_maps({convert(maps.keys, info.key), convert(maps.values, info.value)});
  }
  return converted;
}

}  // namespace tensorgraft
