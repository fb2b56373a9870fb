// Operators that only move elements.

#include <algorithm>

#include "core/arrays/convert.h"
#include "gpu/lowering.h"
#include "gpu/steps/elementwise.h"
#include "ops/input_checks.h"
#include "ops/onnx/movement/index_positions.h"

namespace tensorgraft::gpu {
namespace {

bool bind_concat(Binding& b) {
  const size_t count = b.call().input_count();
  size_t largest = 0;
  for (size_t i = 1; i < count; ++i) {
    if (b->input(i).size() > b->input(largest).size()) largest = i;
  }
  const int axis = normalize_axis(b.call().get_int("axis"), b->input(largest).rank());
  const Array y = b->output_in_order(0, b->input(largest).order());
  int64_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    const Array& part = b->input(i);
    if (part.size() == 0) continue;
    b->copy(part, sliced(y, axis, first, part.shape[axis]));
    first += part.shape[axis];
  }
  return true;
}

/// `count` axes of the data, from `first` on, are addressed by the indices. The strides are along the
/// result's axes.
void emit_gather(Binding& b, int first, int64_t count, Ints x_strides, Ints index_strides) {
  const Array& x = b->input(0);
  const Array& indices = b->input(1);
  const Array y = b->dense_output();
  Launch launch("gather");
  std::string picked = "0";
  for (int64_t i = 0; i < count; ++i) {
    const int axis = first + static_cast<int>(i);
    b.check_integers(
        1, [axis, length = x.shape[axis]](int64_t index) { checked_position(index, axis, length); },
        count > 1 ? std::optional(i) : std::nullopt);
    launch.size(fmt::format("length{}", i), x.shape[axis]).size(fmt::format("x_step{}", i), x.strides[axis]);
    picked += fmt::format(" + ALONG({})", i);
  }
  index_strides.resize(y.rank());
  launch.reads("x", as_bits(x)).reads("indices", indices).writes("y", as_bits(y));
  launch.define("PICKED", picked).size("indices_step", count > 1 ? indices.strides.back() : 0);
  launch.nest("element", y.shape,
              {{"x", std::move(x_strides)}, {"indices", std::move(index_strides)}, {"y", y.strides}});
  b.emit_each(launch, y.size());
}

bool bind_gather(Binding& b) {
  const Inference& call = b.call();
  if (element_count(to_ints(call.shape(0))) == 0 || !is_computable(call.dtype(1))) return false;
  Ints x_strides = b->input(0).strides;
  Ints index_strides = b->input(1).strides;
  const bool has_tuples = call.node().is("GatherND");
  const int first = has_tuples ? static_cast<int>(call.get_int("batch_dims"))
                               : normalize_axis(call.get_int("axis"), call.rank(0));
  const int64_t count = has_tuples ? call.shape(1).back().value() : 1;
  // How many of the result's axes take the place of those that are addressed.
  int64_t replacing = 1;
  if (has_tuples) {
    index_strides.pop_back();
    replacing = std::ssize(index_strides) - first;
  } else if (call.node().is("Gather")) {
    replacing = std::ssize(index_strides);
    index_strides.insert(index_strides.begin(), first, 0);
  }
  x_strides.insert(x_strides.erase(x_strides.begin() + first, x_strides.begin() + first + count), replacing,
                   0);
  emit_gather(b, first, count, std::move(x_strides), std::move(index_strides));
  return true;
}

enum PadMode { kConstant, kReflect, kEdge, kWrap };

/// Fills the margins along one axis from the elements between them, which are `size` from `first` on.
void fill_margins(Binding& b, const Array& y, size_t axis, int64_t first, int64_t size, PadMode mode) {
  const int64_t end = first + size;
  for (const bool is_before : {true, false}) {
    const int64_t count = is_before ? first : y.shape[axis] - end;
    const int64_t source = mode == kEdge      ? (is_before ? first : end - 1)
                           : mode == kReflect ? (is_before ? first + count : end - 2)
                                              : (is_before ? end - count : first);
    Array from = sliced(y, axis, source, count);
    from.strides[axis] *= mode == kEdge ? 0 : mode == kReflect ? -1 : 1;
    b->copy(from, sliced(y, axis, is_before ? 0 : end, count));
  }
}

bool bind_pad(Binding& b) {
  const Inference& call = b.call();
  const Ints shape = to_ints(call.shape(0));
  const auto mode =
      static_cast<PadMode>(choice_attribute(call, "mode", {"constant", "reflect", "edge", "wrap"}));
  const Ints pads = call.version() < 11 ? call.get_ints("pads") : call.ints(1);
  const bool has_value = call.has_input(2) && element_count(to_ints(call.shape(2))) > 0;
  if (call.has_input(3) || element_count(shape) == 0 || (has_value && call.dtype(2) != call.dtype(0)))
    return false;
  for (size_t i = 0; i < pads.size(); ++i) {
    const bool goes_round_again = (mode == kReflect || mode == kWrap) && pads[i] >= shape[i % shape.size()];
    if (pads[i] < 0 || goes_round_again) return false;
  }
  const Array& x = b->input(0);
  const Array given = has_value ? b->input(2) : Array();
  const Array y = b->output_in_order(0, x.order());
  if (mode == kConstant) {
    b.fill(y, has_value || call.version() >= 11
                  ? given
                  : b.upload(convert(Tensor::of<float>({}, {call.get_float("value")}), y.dtype)));
  }
  // The part of the result that has been written grows by one axis at a time.
  std::vector<Array> parts = {y};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    parts.push_back(sliced(parts.back(), axis, pads[axis], shape[axis]));
  b->copy(x, parts.back());
  for (size_t axis = shape.size(); mode != kConstant && axis-- > 0;)
    fill_margins(b, parts[axis], axis, pads[axis], shape[axis], mode);
  return true;
}

bool bind_tile(Binding& b) {
  Array x = b->input(0);
  Array y = b->dense_output();
  for (size_t axis = x.shape.size(); axis-- > 0;) {
    const int64_t repeats = y.shape[axis] / x.shape[axis];
    y = split_axis(std::move(y), axis, repeats);
    x = split_axis(std::move(x), axis, 1);
    x.shape[axis] = repeats;
    x.strides[axis] = 0;
  }
  b->copy(x, y);
  return true;
}

bool bind_blocks(Binding& b) {
  const Inference& call = b.call();
  if (call.rank(0) != 4) return false;
  const bool to_space = call.node().is("DepthToSpace");
  const int64_t block = call.get_int("blocksize");
  const bool has_channels_first = call.has("mode") && choice_attribute(call, "mode", {"DCR", "CRD"}) == 1;
  const Array& x = b->input(0);
  const Array y = b->output_in_order(0, x.order());
  // Both become [images, channels, y, row of the block, x, column of the block].
  Array wide = to_space ? y : x;
  for (const size_t axis : {3, 2}) wide = split_axis(wide, axis, wide.shape[axis] / block);
  Array deep = to_space ? x : y;
  deep = has_channels_first
             ? transposed(split_axis(split_axis(deep, 1, wide.shape[1]), 2, block), Ints{0, 1, 4, 2, 5, 3})
             : transposed(split_axis(split_axis(deep, 1, block), 2, block), Ints{0, 3, 4, 1, 5, 2});
  to_space ? b->copy(deep, wide) : b->copy(wide, deep);
  return true;
}

bool bind_constant_of_shape(Binding& b) {
  const Array y = b->dense_output();
  b.fill(y, b.call().has("value") ? b.upload(b.call().get_tensor("value")->tensor()) : Array());
  return true;
}

bool bind_trilu(Binding& b) {
  const Inference& call = b.call();
  if (call.has_input(1) && call.dtype(1) != DType::kInt64) return false;
  std::vector<Array> inputs = {as_bits(b->input(0))};
  if (call.has_input(1)) inputs.push_back(b->input(1));
  const Array y = as_bits(b->dense_output());
  const size_t rank = y.shape.size();
  Ints diagonal = position_along(rank - 1, rank);
  diagonal[rank - 2] = -1;
  emit_map(b, Launch("map"), inputs, y,
           fmt::format("diagonal_element {} {} ? x0 : 0",
                       call.get_bool("upper") ? ">=" : "<=", call.has_input(1) ? "x1" : "0"),
           {{"diagonal", diagonal}});
  return true;
}

}  // namespace

void add_copies_steps(StepTable& table) {
  constexpr StepTable::Elements kAny = StepTable::kAnyOfEightBytes;
  table.add<bind_concat>("Concat", kAny);
  for (const char* type : {"Gather", "GatherElements", "GatherND"}) table.add<bind_gather>(type, kAny);
  table.add<bind_pad>("Pad", StepTable::kNumbers);
  table.add<bind_tile>("Tile", kAny);
  table.add<bind_blocks>("DepthToSpace", kAny);
  table.add<bind_blocks>("SpaceToDepth", kAny);
  table.add<bind_constant_of_shape>("ConstantOfShape", kAny);
  table.add<bind_trilu>("Trilu", kAny);
}

}  // namespace tensorgraft::gpu
