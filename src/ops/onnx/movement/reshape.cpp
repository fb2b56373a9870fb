// Operators that read a shape, or give the same elements another one.

#include <algorithm>

#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/registry.h"
#include "ops/size_assumptions.h"
#include "ops/size_operands.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

/// The part of a shape that Shape's attributes select.
template <class T>
std::vector<T> selected_sizes(const Call& call, const std::vector<T>& shape) {
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = call.has("start") ? bound(call.get_int("start")) : 0;
  const int64_t end = call.has("end") ? bound(call.get_int("end")) : rank;
  return {shape.begin() + start, shape.begin() + std::max(start, end)};
}

void infer_shape(Inference& in) {
  in.set_output(0, DType::kInt64,
                {in.type(0).shape ? Dim(std::ssize(selected_sizes(in, in.shape(0)))) : Dim::unknown()});
}

void run_shape(KernelCall& k) {
  const Ints sizes = selected_sizes(k, k.input().shape());
  std::copy(sizes.begin(), sizes.end(), k.output_as<int64_t>().begin());
}

/// Whether an expression in Reshape's target can be taken for the size of `axis`. A negative one or a zero
/// ("copy the input's size") means something else. It is assumed not to be zero only where the input would
/// then be empty, as elsewhere a zero is nothing unusual.
bool is_plain_size(const Dim& entry, size_t axis, const std::optional<Dims>& input, bool allow_zero) {
  if (input && axis < input->size() && (*input)[axis] == entry) return true;
  const bool is_input_size = input && std::find(input->begin(), input->end(), entry) != input->end();
  if (!is_input_size && !entry.is_non_negative()) return false;
  if (allow_zero || differ(entry, 0)) return true;
  // If it is a factor of the size that it would copy, that is zero too.
  if (input && axis < input->size() && exact_div((*input)[axis], entry)) return true;
  return input && (is_input_size || axis >= input->size() || exact_div(product(*input), entry).has_value()) &&
         assume_within(entry, 1, INT64_MAX);
}

[[noreturn]] void refuse_reshape(const Inference& in, const Dims& target, std::string_view reason) {
  fail("cannot reshape {} to {}: {}", in.describe(0), to_string(target), reason);
}

/// The size for which -1 stands at `axis`. Axes that keep their size cancel, so it is found even when one
/// of them is empty.
Dim remaining_size(const Inference& in, const Dims& target, Dims output, size_t axis) {
  Dims input = in.shape(0);
  output[axis] = 1;
  for (size_t i = 0; i < std::min(input.size(), output.size()); ++i) {
    if (input[i] == output[i]) input[i] = output[i] = 1;
  }
  const Dim divisor = product(output);
  if (divisor == 0) refuse_reshape(in, target, "-1 has no meaning beside a size of 0");
  if (!divisor.is_constant() && !assume_within(divisor, 1, INT64_MAX)) return Dim::unknown();
  return floor_div(product(input), divisor);
}

void infer_reshape(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims target = in.dims(1);
  const std::optional<Dims>& input = in.type(0).shape;
  const bool allow_zero = in.version() >= 14 && in.get_bool("allowzero");
  Dims output = target;
  std::optional<size_t> open_axis;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const Dim& entry = target[axis];
    if (!entry.is_constant()) {
      if (!is_plain_size(entry, axis, input, allow_zero)) output[axis] = Dim::unknown();
    } else if (entry == -1) {
      if (open_axis) refuse_reshape(in, target, "only one size may be -1");
      open_axis = axis;
    } else if (entry == 0 && !allow_zero) {
      if (input && axis >= input->size())
        refuse_reshape(in, target, "a 0 copies an axis that the input lacks");
      output[axis] = input ? (*input)[axis] : Dim::unknown();
    } else if (entry.value() < 0) {
      refuse_reshape(in, target, "a size cannot be below -1");
    }
  }
  if (open_axis) output[*open_axis] = input ? remaining_size(in, target, output, *open_axis) : Dim::unknown();
  if (input && all_constant(*input) && all_constant(target) &&
      (!all_constant(output) || product(*input) != product(output))) {
    refuse_reshape(in, target, "the counts of elements differ");
  }
  in.output().shape = std::move(output);
}

void infer_flatten(Inference& in) {
  if (!in.type(0).shape) return in.set_output(0, in.type(0).dtype, unknown_dims(2));
  const std::span<const Dim> shape = in.shape(0);
  const int64_t given = in.get_int("axis");
  const int axis = given == in.rank(0) ? in.rank(0) : normalize_axis(given, in.rank(0));
  in.set_output(0, in.type(0).dtype, {product(shape.first(axis)), product(shape.subspan(axis))});
}

void infer_squeeze(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& shape = in.shape(0);
  const std::optional<Dims> axes = list_operand(in, "axes", 1, 13);
  if (axes && !all_constant(*axes)) {
    if (axes->size() <= shape.size()) in.output().shape = unknown_dims(shape.size() - axes->size());
    return;
  }
  const std::vector<bool> listed = axis_mask(axes ? to_ints(*axes) : Ints(), in.rank(0));
  Dims output;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (listed[axis] && differ(shape[axis], 1))
      fail("cannot squeeze axis {} of {}: its size is not 1", axis, in.describe(0));
    const bool dropped = axes ? listed[axis] : !differ(shape[axis], 1) && shape[axis].value() == 1;
    if (!dropped) output.push_back(shape[axis]);
  }
  in.output().shape = std::move(output);
}

void infer_unsqueeze(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims axes = list_operand(in, "axes", 1, 13).value();
  const int rank = in.rank(0) + static_cast<int>(axes.size());
  if (!all_constant(axes)) return in.set_output(0, in.type(0).dtype, unknown_dims(rank));
  Dims output;
  auto next = in.shape(0).begin();
  for (const bool is_new : axis_mask(to_ints(axes), rank)) output.push_back(is_new ? Dim(1) : *next++);
  in.output().shape = std::move(output);
}

Op reshaping_op(std::string_view type, void (*infer)(Inference&)) {
  return Op(type)
      .traits(kReshape | kMovement)
      .infer(infer)
      .track(track_same_elements)
      .reference([](KernelCall& k) { k.set_output(0, k.input().reshaped(k.output_shape())); });
}

}  // namespace

void add_reshape(Registry& registry) {
  registry.add(Op("Shape")
                   .optional("start")
                   .optional("end")
                   .traits(kShapeOnly)
                   .infer(infer_shape)
                   .track([](Inference& in) { in.output().contents = selected_sizes(in, in.shape(0)); })
                   .reference(run_shape));
  registry.add(Op("Size")
                   .traits(kShapeOnly)
                   .infer([](Inference& in) { in.set_output(0, DType::kInt64, {}); })
                   .track([](Inference& in) { in.output().contents = Dims{product(in.shape(0))}; })
                   .reference([](KernelCall& k) { k.output_as<int64_t>()[0] = k.input().size(); }));
  registry.add(reshaping_op("Identity", [](Inference& in) {
                 in.output() = in.type(0);
               }).reference([](KernelCall& k) { k.set_output(0, k.datum(0)); }));
  registry.add(reshaping_op("Reshape", infer_reshape).since(5).inputs(2).attribute("allowzero", 0));
  registry.add(reshaping_op("Flatten", infer_flatten).attribute("axis", 1));
  registry.add(reshaping_op("Squeeze", infer_squeeze).optional("axes"));
  registry.add(reshaping_op("Squeeze", infer_squeeze).since(13).inputs(1, 2));
  registry.add(reshaping_op("Unsqueeze", infer_unsqueeze).required("axes"));
  registry.add(reshaping_op("Unsqueeze", infer_unsqueeze).since(13).inputs(2));
}

}  // namespace tensorgraft
