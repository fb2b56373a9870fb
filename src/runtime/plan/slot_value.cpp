#include "runtime/plan/slot_value.h"

namespace tensorgraft {

SlotValue SlotValue::upload(const Tensor& tensor, const MemorySpace& memory) {
  const std::shared_ptr<std::byte> bytes = memory.allocate(tensor.byte_size());
  if (tensor.size() > 0) memory.upload(tensor.bytes(), bytes.get(), tensor.byte_size());
  return {Tensor::borrow(tensor.dtype(), tensor.shape(), bytes.get(), bytes), {}, &memory};
}

Datum SlotValue::dense(const Threads& threads) const {
  if (strides.empty() && device == nullptr) return datum;
  const Tensor& tensor = datum.tensor();
  Tensor copy(tensor.dtype(), tensor.shape());
  if (copy.size() == 0) return copy;
  const auto gather = [&](const MemorySpace& space, std::byte* to) {
    space.plan_copy(copy.dtype(), copy.shape(), strides, dense_strides(copy.shape()))(tensor.bytes(), to,
                                                                                      threads);
  };
  if (device == nullptr) {
    gather(MemorySpace::host(), copy.bytes());
  } else if (strides.empty()) {
    device->download(tensor.bytes(), copy.bytes(), copy.byte_size());
  } else {
    const std::shared_ptr<std::byte> gathered = device->allocate(copy.byte_size());
    gather(*device, gathered.get());
    device->download(gathered.get(), copy.bytes(), copy.byte_size());
  }
  return copy;
}

}  // namespace tensorgraft
