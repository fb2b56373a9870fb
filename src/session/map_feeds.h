#pragma once

#include <optional>
#include <span>

#include "tensorgraft/maps.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

/// The feeds with the numbers in their maps converted to the declared types, or nothing if none of `declared`
/// is fed. Throws at a feed that is not such a map.
std::optional<Feeds> with_declared_maps(const Feeds& feeds, std::span<const MapInfo> declared);

}  // namespace tensorgraft
