// What the rows of a quantised table go through once they are gathered: Unpack, and DequantizeLinear by
// blocks or of codes narrower than a byte.

#include "core/arrays/dtypes.h"
#include "gpu/lowering.h"
#include "gpu/steps/elementwise.h"

namespace tensorgraft::gpu {
namespace {

bool bind_unpack(Binding& b) {
  const Inference& call = b.call();
  const int64_t bits = call.has("bits") ? call.get_int("bits") : 0;
  const int axis = normalize_axis(call.get_int("axis"), call.rank(0));
  const int64_t words = call.shape(0)[axis].value();
  if (call.dtype(0) != DType::kUInt8 || bits == 0 || 8 % bits != 0) return false;
  // The last byte may hold fewer codes than the others.
  const int64_t each = 8 / bits;
  const int64_t count = b->output_shape()[axis];
  const Array& x = b->input(0);
  const Array y = b->dense_output();
  for (const auto& [first, bytes, codes] :
       {std::tuple(int64_t{0}, count / each, each), {words - 1, 1, count % each}}) {
    if (bytes * codes == 0) continue;
    const Array part = split_axis(sliced(y, axis, first * each, bytes * codes), axis, bytes);
    emit_map(b, Launch("map").size("bits", bits), {split_axis(sliced(x, axis, first, bytes), axis, bytes)},
             part, "x0 >> code_element * bits & ((1 << bits) - 1)",
             {{"code", position_along(axis + 1, part.shape.size())}});
  }
  return true;
}

bool bind_dequantize(Binding& b) {
  const Inference& call = b.call();
  const DType codes = call.dtype(0);
  if (!is_integer(codes) || bits_of(codes) > 8) return false;
  const bool has_one_scale = element_count(to_ints(call.shape(1))) == 1;
  const int axis = has_one_scale ? 0 : normalize_axis(call.get_int("axis"), call.rank(0));
  const int64_t block = has_one_scale ? 0 : call.get_int("block_size");
  if (block > 0 && b->output_shape()[axis] % block != 0) return false;

  std::vector<Array> arrays = {as_bits(b->input(0)), b->input(1)};
  if (call.has_input(2)) {
    arrays.push_back(
        {{DType::kUInt8, arrays[1].shape, dense_strides(arrays[1].shape)}, b->dense_input(2).place});
  }
  Array y = b->narrow_output(0, arrays[0].order());
  const int64_t blocks = block > 0 ? y.shape[axis] / block : 0;
  for (size_t i = block > 0 ? 0 : 1; i < arrays.size(); ++i)
    arrays[i] = block > 0 ? split_axis(arrays[i], axis, blocks) : along_axis(arrays[i], axis, y.shape.size());
  if (block > 0) y = split_axis(y, axis, blocks);
  // With its sign bit flipped, a signed code is an unsigned one, moved by as much as its zero point.
  emit_map(
      b, Launch("map").size("flip", is_signed_integer(codes) ? 1 << (bits_of(codes) - 1) : 0), arrays, y,
      call.has_input(2) ? "((x0 ^ flip) - (x2 ^ flip)) * (float)x1" : "((x0 ^ flip) - flip) * (float)x1");
  return true;
}

}  // namespace

void add_codes_steps(StepTable& table) {
  table.add<bind_unpack>("Unpack", StepTable::kNumbers);
  table.add<bind_dequantize>("DequantizeLinear", StepTable::kAnyOfEightBytes);
}

}  // namespace tensorgraft::gpu
