#include "tensorgraft/tensor.h"

#include <cstring>

#include "core/arrays/shape.h"
#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"

namespace tensorgraft {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  if (dtype == DType::kUndefined) fail("a tensor needs an element type");
  if (dtype == DType::kString) {
    Charge charge(byte_size());
    auto strings = std::make_shared<std::pair<Charge, std::vector<std::string>>>(
        std::move(charge), paced_vector<std::string>(size_));
    data_ = reinterpret_cast<std::byte*>(strings->second.data());
    owner_ = std::move(strings);
  } else {
    std::shared_ptr<std::byte> block = allocate(byte_size());
    data_ = block.get();
    owner_ = std::move(block);
  }
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  if (dtype == DType::kString) return tensor;
  in_paced_ranges(static_cast<int64_t>(tensor.byte_size()),
                  [&](int64_t begin, int64_t end) { std::memset(tensor.data_ + begin, 0, end - begin); });
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) fail("cannot reshape {} to {}", describe(*this), to_string(shape));
  return borrow(dtype_, std::move(shape), data_, owner_);
}

Tensor Tensor::clone() const {
  if (!defined()) return {};
  Tensor copy(dtype_, shape_);
  copy_elements(dtype_, data_, copy.data_, size_);
  return copy;
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != dtype_) fail("expected a {} tensor but got {}", name_of(dtype), describe(*this));
}

void Tensor::expect_size(size_t size) const {
  if (size != static_cast<size_t>(size_)) fail("{} values cannot fill {}", size, describe(*this));
}

}  // namespace tensorgraft
