// NumPy's indexing. It relies on ranks and never on sizes, which in a Loop may change from trip to trip.

#include <algorithm>
#include <limits>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "edit/builder/draft.h"
#include "edit/builder/literals.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::ops {
namespace {

constexpr int64_t kPastEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kBeforeStart = std::numeric_limits<int64_t>::min();

/// An index with the axis of the input at which it applies.
struct Step {
  const Index* index;
  int64_t axis;
};

Arguments arguments_in(const ValueRef& x, const std::vector<Index>& indices) {
  Arguments all = {x};
  for (const Index& index : indices) {
    if (const auto* argument = std::get_if<Argument>(&index)) all.push_back(*argument);
    if (const auto* slice = std::get_if<Slice>(&index)) all.insert(all.end(), {slice->start, slice->stop});
  }
  return all;
}

bool takes_axis(const Index& index) {
  return std::holds_alternative<Argument>(index) || std::holds_alternative<Slice>(index);
}

std::vector<Step> assign_axes(const Type& type, const std::vector<Index>& indices) {
  const int64_t taken = std::count_if(indices.begin(), indices.end(), takes_axis);
  if (type.shape && taken > type.rank()) fail("{} indices are too many for {}", taken, type.text());
  std::vector<Step> steps;
  int64_t axis = 0;
  bool has_ellipsis = false;
  for (const Index& index : indices) {
    steps.push_back({&index, axis});
    if (takes_axis(index)) ++axis;
    if (!std::holds_alternative<Ellipsis>(index)) continue;
    if (std::exchange(has_ellipsis, true)) fail("an index can have only one ellipsis");
    if (!type.shape) fail("an ellipsis needs a known rank, but the value is {}", type.text());
    axis += type.rank() - taken;
  }
  return steps;
}

ValueRef as_int64(Draft& draft, const ValueRef& value) {
  if (value.dtype() == DType::kInt64) return value;
  return draft("Cast", {value}, {{"to", static_cast<int64_t>(DType::kInt64)}});
}

/// An unsigned number too large for int64 is past every end, and must not wrap around to a negative one.
Ints positions_in(const Tensor& tensor) {
  Ints positions = to_vector<int64_t>(tensor);
  for (int64_t& position : positions) {
    if (position < 0 && tensor.dtype() == DType::kUInt64) position = kPastEnd;
  }
  return positions;
}

/// A list of one. A mirrored bound counts the same element from the other end.
Argument bound_list(Draft& draft, const Argument& bound, int64_t fallback, bool is_mirrored) {
  if (!bound.is_given()) return {fallback};
  const Type type = type_of_argument(bound);
  if (!is_integer(type.dtype) || (type.shape && differ(product(*type.shape), 1))) {
    fail("a slice's bound must be one integer but is {}", type.text());
  }
  if (!bound.value()) {
    const int64_t position = positions_in(bound.tensor())[0];
    return {is_mirrored ? ~position : position};
  }
  const ValueRef list = draft("Reshape", {as_int64(draft, *bound.value()), 1});
  return is_mirrored ? draft("Sub", {-1, list}) : list;
}

/// ONNX clamps the start of a backward slice where NumPy gives nothing, so that is a reversal and then a
/// forward slice.
ValueRef take_slice(Draft& draft, ValueRef x, const Slice& slice, int64_t axis) {
  if (slice.step == 0) fail("a slice's step cannot be zero");
  const bool is_backward = slice.step < 0;
  if (is_backward) x = draft("Slice", {x, -1, kBeforeStart, axis, -1});
  const int64_t step = is_backward ? -std::max(slice.step, -kPastEnd) : slice.step;
  if (!slice.start.is_given() && !slice.stop.is_given() && step == 1) return x;
  const Argument start = bound_list(draft, slice.start, 0, is_backward);
  const Argument stop = bound_list(draft, slice.stop, kPastEnd, is_backward);
  return draft("Slice", {x, start, stop, axis, step == 1 ? Argument() : Argument(step)});
}

void check_in_range(const Tensor& positions, int64_t size, int64_t axis) {
  for (const int64_t position : positions_in(positions)) {
    if (position < -size || position >= size) {
      fail("index {} is out of range for axis {} of size {}", position, axis, size);
    }
  }
}

ValueRef take(Draft& draft, const ValueRef& x, const Argument& index, int64_t axis) {
  const Type type = type_of_argument(index);
  const std::optional<Dims> shape = type_of_argument(x).shape;
  const Dim size = shape ? (*shape)[axis] : Dim::unknown();
  if (type.dtype == DType::kBool && type.rank() == 1) {
    if (differ(type.shape->front(), size)) {
      fail("the mask {} does not fit axis {} of size {}", type.text(), axis, size.text());
    }
    return draft("Compress", {x, index}, {{"axis", axis}});
  }
  if (!is_integer(type.dtype))
    fail("an index must hold integers or be a mask of one axis, but is {}", type.text());
  if (index.value()) return draft("Gather", {x, as_int64(draft, *index.value())}, {{"axis", axis}});
  if (size.is_constant()) check_in_range(index.tensor(), size.value(), axis);
  return draft("Gather", {x, Argument::literal(index.tensor())}, {{"axis", axis}});
}

/// Where NumPy finds integers and an array with something else between them, the array's axes come first.
ValueRef order_as_numpy(Draft& draft, const ValueRef& result, const std::vector<Step>& steps) {
  std::vector<size_t> gathers;
  int64_t first = 0;
  int64_t count = 0;
  int64_t shift = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (std::holds_alternative<NewAxis>(*steps[i].index)) ++shift;
    const auto* argument = std::get_if<Argument>(steps[i].index);
    if (argument == nullptr) continue;
    gathers.push_back(i);
    if (const int rank = type_of_argument(*argument).rank(); rank != 0) {
      if (count != 0) fail(ErrorKind::kUnsupported, "an index can hold only one array; use gather_nd");
      first = steps[i].axis + shift;
      count = rank;
    }
    --shift;
  }
  if (count == 0 || first == 0 || gathers.back() - gathers.front() + 1 == gathers.size()) return result;
  const int rank = type_of_argument(result).rank();
  if (rank < 0 || count < 0) fail("an index that mixes integers and an array needs known ranks");
  Ints order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  std::rotate(order.begin(), order.begin() + first, order.begin() + first + count);
  return draft("Transpose", {result}, {{"perm", order}});
}

}  // namespace

ValueRef index(const ValueRef& x, const std::vector<Index>& indices) {
  Draft draft(x.graph(), arguments_in(x, indices));
  const Type type = type_of_argument(x);
  if (!type.is_tensor()) fail("only a tensor can be indexed, not {}", type.text());
  const std::vector<Step> steps = assign_axes(type, indices);
  ValueRef result = x;
  // From the right, so that the axes still to come keep their numbers.
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (const auto* slice = std::get_if<Slice>(step->index)) {
      result = take_slice(draft, result, *slice, step->axis);
    } else if (const auto* argument = std::get_if<Argument>(step->index)) {
      result = take(draft, result, *argument, step->axis);
    } else if (std::holds_alternative<NewAxis>(*step->index)) {
      result = draft("Unsqueeze", {result, step->axis});
    }
  }
  return draft.keep(order_as_numpy(draft, result, steps));
}

}  // namespace tensorgraft::ops
