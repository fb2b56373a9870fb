// ONNX Runtime's operators that pick or move elements. Most are forerunners of a standard one.

#include <algorithm>
#include <numeric>

#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// An input of one element as a scalar, or null.
Value* as_scalar(Expansion& e, size_t input) {
  return e.has_input(input) ? e("Reshape", {e.input(input), e.ints({})}) : nullptr;
}

Value* as_list(Expansion& e, size_t input) {
  return e("Reshape", {e.cast(e.input(input), DType::kInt64), e.ints({-1})});
}

void expand_gather_nd(Expansion& e) {
  e.set_output(0, e("GatherND", {e.input(0), e.cast(e.input(1), DType::kInt64)}));
}

void expand_grid_sample(Expansion& e) {
  e.set_output(0, e("GridSample", {e.input(0), e.input(1)}, e.node().attributes));
}

void expand_trilu(Expansion& e) {
  e.set_output(0, e("Trilu", {e.input(), as_scalar(e, 1)}, e.node().attributes));
}

void expand_pad(Expansion& e) {
  e.set_output(0, e("Pad", {e.input(), as_list(e, 1), as_scalar(e, 2)}, e.node().attributes));
}

void expand_range(Expansion& e) {
  Value* step = e.has_input(2) ? as_scalar(e, 2) : e.scalar(1, e.input());
  e.set_output(0, e("Range", {as_scalar(e, 0), as_scalar(e, 1), step}));
}

void expand_expand_dims(Expansion& e) {
  e.set_output(0, e("Unsqueeze", {e.input(), unsqueeze(e, e.cast(as_scalar(e, 1), DType::kInt64), {0})}));
}

void expand_unique(Expansion& e) {
  shape_of_rank(e.input(), 1, "the input");
  const Values results = e.multiple("Unique", {e.input()}, 4, {{"sorted", 0}});
  e.set_output(0, results[0]);
  e.set_output(1, results[2]);
  e.set_output(2, results[3]);
}

void expand_unfold(Expansion& e) {
  const int axis = normalize_axis(e.get_int("dim"), e.rank(0));
  const int64_t size = positive_attribute(e, "size");
  Value* step = e.integer(positive_attribute(e, "step"));
  Value* length = checked_lengths(e, size_along(e, e.input(), axis), e.integer(size), e.integer(INT64_MAX),
                                  "the size of the axis that is unfolded");
  Value* starts = e("Range", {e.integer(0), e("Sub", {length, e.integer(size - 1)}), step});
  Value* positions = e("Add", {unsqueeze(e, starts, {1}), count_to(e, e.integer(size))});
  Ints order(e.rank(0) + 1);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
  e.set_output(0, e("Transpose", {e("Gather", {e.input(), positions}, {{"axis", axis}})}, {{"perm", order}}));
}

void expand_channels_last_pool(Expansion& e) {
  if (e.rank(0) < 3) fail("the input must have at least rank 3 but is {}", e.input()->type.text());
  Ints forth(e.rank(0));
  std::iota(forth.begin(), forth.end(), 0);
  Ints back = forth;
  std::rotate(forth.begin() + 1, forth.end() - 1, forth.end());
  std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  Value* pooled = e("MaxPool", {e("Transpose", {e.input()}, {{"perm", forth}})}, window_attributes(e));
  e.set_output(0, e("Transpose", {pooled}, {{"perm", back}}));
}

}  // namespace

void add_microsoft_movement(Registry& registry) {
  const auto op = [](const char* type) { return Op(type, kMicrosoftDomain); };
  registry.add(op("GatherND").inputs("data indices").outputs("output").expand(expand_gather_nd));
  registry.add(op("GridSample")
                   .inputs("x grid")
                   .attribute("mode", "bilinear")
                   .attribute("padding_mode", "zeros")
                   .attribute("align_corners", 0)
                   .expand(expand_grid_sample));
  registry.add(op("Trilu").inputs("x k?").attribute("upper", 1).expand(expand_trilu));
  registry.add(op("Pad")
                   .inputs("data pads value?")
                   .outputs("output")
                   .attribute("mode", "constant")
                   .expand(expand_pad));
  registry.add(op("Range").inputs("start limit delta?").expand(expand_range));
  registry.add(op("ExpandDims").inputs("x axis").expand(expand_expand_dims));
  registry.add(op("Unique").inputs("x").outputs("y idx counts").expand(expand_unique));
  registry.add(op("UnfoldTensor")
                   .inputs("input")
                   .outputs("output")
                   .attribute("dim", -1)
                   .required("size", Op::kInt)
                   .attribute("step", 1)
                   .expand(expand_unfold));
  registry.add(sliding_op("NhwcMaxPool", kMicrosoftDomain)
                   .inputs("x")
                   .required("kernel_shape", Op::kInts)
                   .attribute("ceil_mode", 0)
                   .expand(expand_channels_last_pool));
}

}  // namespace tensorgraft
