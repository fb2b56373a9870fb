#pragma once

// Inputs that show whether a model keeps the rows of a batch apart, and the test of what comes out.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft {

/// For each input that holds the batch, the axis along which it does.
using BatchAxes = std::map<std::string, size_t>;

/// The ways in which `make_rows` can choose numbers. The later ones suit more models, and show less.
inline constexpr size_t kRowStyles = 5;

/// `count` sets of feeds for the graph, which differ in the inputs that hold the batch and in no others. They
/// differ in mean and scale too, or a statistic of the whole batch would pass for a row's own. `samples` are
/// used in turn for the inputs that they give.
std::vector<Feeds> make_rows(const Graph& graph, const BatchAxes& axes, const std::vector<Feeds>& samples,
                             const std::map<std::string, Shape>& shapes, size_t count, size_t style,
                             uint64_t seed);

Feeds batch_of(std::span<const Feeds> rows, const BatchAxes& axes);

/// Whether `batch` is the rows joined along some axis, up to rounding.
bool joins(const Datum& batch, std::span<const Datum> rows);

/// The same for a value inside a model, where the batch may have been merged with other axes in any order.
bool interleaves(const Datum& batch, std::span<const Datum> rows);

/// The first row of a batch of `count` like `row`; nothing if the batch has no such shape.
std::optional<Datum> first_row(const Datum& batch, const Datum& row, size_t count);

/// Whether a mix-up of these rows would show: they differ by more than rounding in some finite number.
bool are_distinct(std::span<const Datum> rows);

/// Whether it has elements, and all are NaN or infinite.
bool is_all_lost(const Datum& datum);

}  // namespace tensorgraft
