#include "dlpack.h"

#include "core/fail.h"

namespace tensorgraft::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// DLPack gives the width separately.
constexpr std::pair<DType, Code> kCodes[] = {
    {DType::kFloat32, Code::Float},
    {DType::kFloat16, Code::Float},
    {DType::kFloat64, Code::Float},
    {DType::kBFloat16, Code::Bfloat},
    {DType::kInt8, Code::Int},
    {DType::kInt16, Code::Int},
    {DType::kInt32, Code::Int},
    {DType::kInt64, Code::Int},
    {DType::kUInt8, Code::UInt},
    {DType::kUInt16, Code::UInt},
    {DType::kUInt32, Code::UInt},
    {DType::kUInt64, Code::UInt},
    {DType::kBool, Code::Bool},
    {DType::kComplex64, Code::Complex},
    {DType::kComplex128, Code::Complex},
    {DType::kFloat8E4M3FN, Code::Float8_E4M3FN},
    {DType::kFloat8E4M3FNUZ, Code::Float8_E4M3FNUZ},
    {DType::kFloat8E5M2, Code::Float8_E5M2},
    {DType::kFloat8E5M2FNUZ, Code::Float8_E5M2FNUZ},
    {DType::kFloat8E8M0, Code::Float8_E8M0FNU},
};

nb::dlpack::dtype described(DType dtype, Code code) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace

DType dtype_from_dlpack(nb::dlpack::dtype type) {
  for (const auto& [dtype, code] : kCodes) {
    if (described(dtype, code) == type) return dtype;
  }
  fail("DLPack's type {} of {} bits is not supported; pass a NumPy array", type.code, type.bits);
}

std::optional<nb::dlpack::dtype> dlpack_type_of(DType dtype) {
  for (const auto& [known, code] : kCodes) {
    if (known == dtype) return described(dtype, code);
  }
  return std::nullopt;
}

nb::object without_lazy_flags(nb::handle tensor) {
  nb::object value = nb::borrow(tensor);
  for (const char* resolve : {"resolve_conj", "resolve_neg"}) {
    if (nb::hasattr(value, resolve)) value = value.attr(resolve)();
  }
  return value;
}

}  // namespace tensorgraft::python
