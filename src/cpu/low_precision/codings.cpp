#include "cpu/low_precision/codings.h"

#include <cmath>

#include "core/arrays/convert.h"

namespace tensorgraft {

bool has_plain_coding(const Lowering& l, size_t scale) {
  if (!l.has_input(scale)) return true;
  const WeightPtr value = l.constant(scale);
  if (!value || value->size() != 1 || !l.has_input(scale + 1)) return false;
  const DType codes = l.node().input(scale + 1)->type.dtype;
  return is_bytes(codes) && l.constant(scale + 1, codes) && std::isnormal(value->tensor().data<float>()[0]) &&
         value->tensor().data<float>()[0] > 0;
}

std::optional<ByteCoding> coding_at(const Lowering& l, size_t scale) {
  if (!l.has_input(scale)) return std::nullopt;
  const Weight& zero = *l.node().input(scale + 1)->constant();
  return ByteCoding{to_vector<float>(l.constant(scale)->tensor())[0],
                    static_cast<uint8_t>(*zero.unaligned_bytes()), zero.dtype() == DType::kInt8};
}

}  // namespace tensorgraft
