#include "gpu/weights.h"

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "runtime/plan/layout.h"

namespace tensorgraft::gpu {
namespace {

/// Folding a norm into a layer can take its weights out of float16's range, or among its subnormal numbers.
bool fits(const Tensor& weight, DType narrow) {
  float peak = 0;
  for (const float value : weight.data<float>()) peak = std::max(peak, std::abs(value));
  return narrow == DType::kFloat16 ? peak <= 65504 && peak >= 0x1p-10F : peak <= 0x1p127F;
}

}  // namespace

SlotValue Weights::upload(const WeightPtr& weight, const Ints& order, DType narrow, const Threads& threads) {
  SlotValue& sent = sent_[{order, narrow}][weight];
  if (sent.device != nullptr) return sent;
  const Tensor given = weight->tensor();
  const Shape shape = permuted(given.shape(), order);
  const Ints strides = permuted(dense_strides(given.shape()), order);
  Tensor laid_out =
      SlotValue{given.reshaped(shape), is_dense(shape, strides) ? Ints() : strides}.dense(threads).tensor();
  if (narrow != DType::kUndefined && given.dtype() == DType::kFloat32 && fits(laid_out, narrow))
    laid_out = convert(laid_out, narrow);
  const std::shared_ptr<std::byte> memory = device_->allocate_arena(laid_out.byte_size());
  device_->upload(laid_out.bytes(), memory.get(), laid_out.byte_size());
  bytes_ += laid_out.byte_size();
  weight->release();
  return sent = SlotValue::in(*device_, Tensor::borrow(laid_out.dtype(), given.shape(), memory.get(), memory),
                              strides_in_order(given.shape(), order));
}

}  // namespace tensorgraft::gpu
