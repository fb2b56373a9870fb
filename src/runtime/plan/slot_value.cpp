#include "runtime/plan/slot_value.h"

namespace tensorgraft {

SlotValue SlotValue::in(const MemorySpace& memory, Tensor tensor, Ints strides) {
  return {std::move(tensor), std::move(strides), memory.is_host() ? nullptr : &memory};
}

SlotValue SlotValue::allocate(const MemorySpace& memory, DType dtype, Shape shape) {
  if (memory.is_host()) return {Tensor(dtype, std::move(shape))};
  const std::shared_ptr<std::byte> bytes = memory.allocate(element_count(shape) * size_of(dtype));
  return in(memory, Tensor::borrow(dtype, std::move(shape), bytes.get(), bytes));
}

SlotValue SlotValue::upload(const Tensor& tensor, const MemorySpace& memory) {
  return SlotValue{tensor}.copied_to(memory);
}

SlotValue SlotValue::copied_to(const MemorySpace& target, const Threads& threads) const {
  const Tensor& tensor = datum.tensor();
  const bool moves = &memory() != &target;
  if (moves && !strides.empty()) return copied_to(memory(), threads).copied_to(target);
  if (moves && device != nullptr && !target.is_host()) return upload(dense().tensor(), target);
  SlotValue copy = allocate(target, tensor.dtype(), tensor.shape());
  if (tensor.size() == 0) return copy;
  if (!moves) {
    const Ints dense = dense_strides(tensor.shape());
    target.plan_copy(tensor.dtype(), tensor.shape(), strides.empty() ? dense : strides, dense)(
        address(), copy.address(), threads);
  } else if (device == nullptr) {
    target.upload(address(), copy.address(), tensor.byte_size());
  } else {
    const MemorySpace::Transfer transfer = {address(), copy.address(), tensor.byte_size()};
    device->download({&transfer, 1});
  }
  return copy;
}

}  // namespace tensorgraft
