#include "ops/onnx/movement/slicing.h"

#include <algorithm>

#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/size_assumptions.h"

namespace tensorgraft {
namespace {

/// A Slice node's lists, all of one length.
struct Bounds {
  Dims starts;
  Dims ends;
  Dims axes;
  Dims steps;
};

Bounds read_bounds(const Call& call, FunctionRef<Dims(size_t)> read_input) {
  const bool has_attributes = call.version() < 10;
  const auto read = [&](const char* name, size_t input) {
    return has_attributes ? to_dims(call.get_ints(name)) : read_input(input);
  };
  Bounds bounds = {read("starts", 1), read("ends", 2)};
  const size_t count = bounds.starts.size();
  bounds.axes =
      (has_attributes ? call.has("axes") : call.has_input(3)) ? read("axes", 3) : to_dims(first_axes(count));
  bounds.steps = call.has_input(4) ? read_input(4) : Dims(count, 1);
  if (bounds.ends.size() != count || bounds.axes.size() != count || bounds.steps.size() != count) {
    fail("starts {}, ends {}, axes {} and steps {} must have one length", to_string(bounds.starts),
         to_string(bounds.ends), to_string(bounds.axes), to_string(bounds.steps));
  }
  if (std::find(bounds.steps.begin(), bounds.steps.end(), Dim(0)) != bounds.steps.end()) {
    fail("the steps {} cannot hold a zero", to_string(bounds.steps));
  }
  return bounds;
}

Bounds read_bounds(const Inference& in) {
  return read_bounds(in, [&](size_t input) { return in.dims(input); });
}

AxisSlice slice_axis(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {};
  if (start < 0) start += size;
  if (end < 0) end += size;
  step = std::clamp(step, -size, size);
  start = std::clamp<int64_t>(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, size) : std::clamp<int64_t>(end, -1, size - 1);
  const int64_t distance = step > 0 ? end - start : start - end;
  if (distance <= 0) return {};
  const int64_t count = (distance - 1) / std::abs(step) + 1;
  return {start, count == 1 ? 1 : step, count};
}

std::vector<AxisSlice> slice_all(IntSpan shape, const Bounds& bounds) {
  std::vector<AxisSlice> slices;
  for (const int64_t size : shape) slices.push_back({.count = size});
  const std::vector<int> axes = distinct_axes(to_ints(bounds.axes), static_cast<int>(shape.size()));
  for (size_t i = 0; i < axes.size(); ++i) {
    slices[axes[i]] =
        slice_axis(shape[axes[i]], bounds.starts[i].value(), bounds.ends[i].value(), bounds.steps[i].value());
  }
  return slices;
}

/// Exporters write "to the end" as the limit of int32 or int64. No size comes near the latter.
bool is_past_end(const Dim& bound, const Dim& size) {
  if (!bound.is_constant() || bound.value() < INT32_MAX) return false;
  return bound.value() >= INT64_MAX / 2 || assume_within(size, 0, INT32_MAX - 1);
}
bool is_before_start(const Dim& bound, const Dim& size) {
  return bound.is_constant() && bound.value() < 0 && is_past_end(-std::max(bound.value(), -INT64_MAX), size);
}
bool is_negative(const Dim& bound) { return (-1 - bound).is_non_negative(); }

/// The length of the part from `start` up to `end`.
Dim forward_distance(const Dim& size, Dim start, const Dim& end) {
  if (is_past_end(start, size) || is_before_start(end, size)) return 0;
  if (is_before_start(start, size)) start = 0;
  const bool to_the_end = is_past_end(end, size) || end == size;
  if (to_the_end && is_negative(start)) return min(size, start * -1);
  if (!to_the_end && !is_negative(end) && !end.is_non_negative()) return Dim::unknown();
  const Dim stop = to_the_end ? size : is_negative(end) ? size + end : min(size, end);
  if (to_the_end && start == 0) return size;
  if (is_negative(start)) return max(stop - max(size + start, 0), 0);
  return start.is_non_negative() ? max(stop - start, 0) : Dim::unknown();
}

Dim sliced_size(const Dim& size, const Dim& start, const Dim& end, const Dim& step) {
  if (!step.is_constant()) return Dim::unknown();
  if (size.is_constant() && start.is_constant() && end.is_constant()) {
    return slice_axis(size.value(), start.value(), end.value(), step.value()).count;
  }
  if (step.value() >= INT32_MAX || step.value() <= -INT32_MAX) return Dim::unknown();
  if (step.value() > 0) return ceil_div(forward_distance(size, start, end), step);
  const bool is_whole = (start == -1 || is_past_end(start, size)) && is_before_start(end, size);
  return is_whole ? ceil_div(size, step * -1) : Dim::unknown();
}

}  // namespace

std::vector<AxisSlice> slice_axes(const Inference& in) {
  return slice_all(to_ints(in.shape(0)), read_bounds(in));
}

std::vector<AxisSlice> slice_axes(const KernelCall& k) {
  return slice_all(k.input().shape(),
                   read_bounds(k, [&](size_t input) { return to_dims(to_vector<int64_t>(k.input(input))); }));
}

Dims sliced_shape(const Inference& in) {
  Dims shape = in.shape(0);
  const Bounds bounds = read_bounds(in);
  if (!all_constant(bounds.axes)) return unknown_dims(shape.size());
  const std::vector<int> axes = distinct_axes(to_ints(bounds.axes), in.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = sliced_size(shape[axes[i]], bounds.starts[i], bounds.ends[i], bounds.steps[i]);
  }
  return shape;
}

}  // namespace tensorgraft
