#include "ops/onnx/quantised/block_quantisation.h"

#include <bit>

#include "core/arrays/convert.h"

namespace tensorgraft {

BlockQuantisation::BlockQuantisation(const Call& call)
    : depth(call.get_int("K")),
      columns(call.get_int("N")),
      bits(call.get_int("bits")),
      block_size(call.get_int("block_size")) {
  // Keeps every product of two sizes and a bit count within 63 bits.
  constexpr int64_t kLargest = 1 << 28;
  if (depth <= 0 || depth > kLargest || columns <= 0 || columns > kLargest) {
    fail("K and N must be from 1 to {} but are {} and {}", kLargest, depth, columns);
  }
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorKind::kUnsupported, "bits must be 2, 4 or 8 but is {}", bits);
  if (block_size < 16 || block_size > kLargest || !std::has_single_bit(static_cast<uint64_t>(block_size))) {
    fail("block_size must be a power of two from 16 to {} but is {}", kLargest, block_size);
  }
  if (call.get_int("weight_prepacked") != 0) {
    fail(ErrorKind::kUnsupported, "MatMulNBits with weight_prepacked is not supported");
  }
  blocks = divide_up(depth, block_size);
}

Tensor BlockQuantisation::zero_points(const Tensor& given) const {
  if (given.defined() && given.dtype() != DType::kUInt8) return convert(given, DType::kFloat32);
  Tensor result(DType::kFloat32, {columns, blocks});
  float* out = result.data<float>().data();
  for (int64_t column = 0; column < columns; ++column) {
    const uint8_t* packed = given.defined() ? &given.data<uint8_t>()[column * zero_point_bytes()] : nullptr;
    for (int64_t block = 0; block < blocks; ++block) {
      *out++ = static_cast<float>(packed != nullptr ? code(packed, block) : 1 << (bits - 1));
    }
  }
  return result;
}

}  // namespace tensorgraft
