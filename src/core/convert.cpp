#include "core/convert.h"

#include "core/fail.h"

namespace tensorgraft {
namespace {

template <class Visit>
void with_native_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kUInt8:
      return visit(uint8_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
      return visit(bool{});
    default:
      fail(ErrorKind::kUnsupported, "cannot convert {}", name_of(dtype));
  }
}

}  // namespace

void convert_into(const Tensor& from, Tensor& to, const ConvertOptions& /*options*/) {
  with_native_type(from.dtype(), [&]<class From>(From) {
    with_native_type(to.dtype(), [&]<class To>(To) {
      const auto in = from.data<From>();
      const auto out = to.data<To>();
      for (size_t i = 0; i < in.size(); ++i) out[i] = static_cast<To>(in[i]);
    });
  });
}

Tensor convert(const Tensor& from, DType dtype, const ConvertOptions& options) {
  if (from.dtype() == dtype) return from;
  Tensor to(dtype, from.shape());
  convert_into(from, to, options);
  return to;
}

}  // namespace tensorgraft
