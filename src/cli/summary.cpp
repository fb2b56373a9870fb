#include "cli/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "cli/terminal.h"
#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "ir/text.h"

namespace tensorgraft::cli {
namespace {

constexpr int64_t kMostShown = 8;

/// The range and mean are those of the finite elements, and NaN if there are none.
struct Statistics {
  double min = NAN;
  double max = NAN;
  double mean = NAN;
  int64_t not_finite = 0;
};

/// At most `count` elements from `start`, without a copy.
Tensor window(const Tensor& tensor, int64_t start, int64_t count) {
  return Tensor::borrow(tensor.dtype(), {std::min(count, tensor.size() - start)},
                        tensor.bytes() + start * size_of(tensor.dtype()));
}

std::optional<Statistics> statistics_of(const Tensor& tensor) {
  if (tensor.size() == 0 || !(is_float(tensor.dtype()) || is_integer(tensor.dtype()))) return std::nullopt;
  constexpr int64_t kBatch = 4096;
  Statistics statistics;
  double sum = 0;
  for (int64_t start = 0; start < tensor.size(); start += kBatch) {
    for (const double value : to_vector<double>(window(tensor, start, kBatch))) {
      if (std::isfinite(value)) {
        statistics.min = std::fmin(statistics.min, value);
        statistics.max = std::fmax(statistics.max, value);
        sum += value;
      } else {
        ++statistics.not_finite;
      }
    }
  }
  const int64_t finite = tensor.size() - statistics.not_finite;
  if (finite > 0) statistics.mean = sum / static_cast<double>(finite);
  return statistics;
}

/// An element that no JSON number is sure to hold (a complex one, a uint64) is given as text.
Json element_json(const Tensor& one) {
  const DType dtype = one.dtype();
  if (dtype == DType::kString) return one.data<std::string>()[0];
  if (dtype == DType::kBool) return one.data<bool>()[0];
  if (is_float(dtype)) return to_vector<double>(one)[0];
  const bool is_huge = dtype == DType::kUInt64 && one.data<uint64_t>()[0] > INT64_MAX;
  if (is_integer(dtype) && !is_huge) return to_vector<int64_t>(one)[0];
  return elements_text(one.reshaped({}), 1);
}

std::string element_name(const std::string& name, size_t index) { return fmt::format("{}[{}]", name, index); }

}  // namespace

Json type_json(const std::string& name, const Datum& datum) {
  Json json = Json::object({{"name", name}, {"dtype", datum.is_none() ? Json() : name_of(datum.dtype())}});
  if (datum.is_sequence()) json.set("length", datum.sequence().size());
  if (datum.is_tensor()) {
    Json shape = Json::array();
    for (const int64_t size : datum.tensor().shape()) shape.push(size);
    json.set("shape", shape);
  }
  return json;
}

Json summary_json(const std::string& name, const Datum& datum) {
  Json json = type_json(name, datum);
  if (datum.is_sequence()) {
    Json elements = Json::array();
    for (size_t i = 0; i < datum.sequence().size(); ++i) {
      elements.push(summary_json(element_name(name, i), datum.sequence()[i]));
    }
    json.set("elements", elements);
  }
  if (!datum.is_tensor()) return json;
  const Tensor& tensor = datum.tensor();
  Json first = Json::array();
  for (int64_t i = 0; i < std::min(tensor.size(), kMostShown); ++i)
    first.push(element_json(window(tensor, i, 1)));
  json.set("first", first);
  if (const std::optional<Statistics> statistics = statistics_of(tensor)) {
    json.set("min", statistics->min);
    json.set("max", statistics->max);
    json.set("mean", statistics->mean);
    json.set("not_finite", statistics->not_finite);
  }
  return json;
}

void print_summary(const std::string& name, const Datum& datum) {
  std::string line = fmt::format("  {}  {}", name, describe(datum));
  const bool is_long = datum.is_tensor() && datum.tensor().size() > kMostShown;
  if (const auto statistics = is_long ? statistics_of(datum.tensor()) : std::nullopt) {
    line += fmt::format("  min {:.6g}  max {:.6g}  mean {:.6g}", statistics->min, statistics->max,
                        statistics->mean);
    if (statistics->not_finite > 0) line += fmt::format("  ({} not finite)", statistics->not_finite);
  }
  print_line(line);
  if (datum.is_tensor()) print_line("    " + elements_text(datum.tensor(), kMostShown));
  if (!datum.is_sequence()) return;
  for (size_t i = 0; i < std::min<size_t>(datum.sequence().size(), kMostShown); ++i) {
    print_summary(element_name(name, i), datum.sequence()[i]);
  }
}

}  // namespace tensorgraft::cli
