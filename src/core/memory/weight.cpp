#include "core/memory/weight.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/fail.h"

namespace tensorgraft {
namespace {

/// Spreads a little-endian stream of `bits`-wide elements to one a byte.
void unpack(std::span<const std::byte> packed, int bits, Tensor& out) {
  for (int64_t i = 0; i < out.size(); ++i) {
    const auto byte = static_cast<size_t>(i * bits / 8);
    auto window = static_cast<unsigned>(packed[byte]);
    if (byte + 1 < packed.size()) window |= static_cast<unsigned>(packed[byte + 1]) << 8;
    out.bytes()[i] = static_cast<std::byte>((window >> (i * bits % 8)) & ((1U << bits) - 1));
  }
}

}  // namespace

Weight::Weight(Tensor tensor)
    : dtype_(tensor.dtype()), shape_(tensor.shape()), size_(tensor.size()), tensor_(std::move(tensor)) {}

Weight::Weight(DType dtype, Shape shape, Stored stored)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), stored_(std::move(stored)) {
  if (dtype == DType::kString) fail(ErrorKind::kInvalidModel, "strings cannot be stored as raw bytes");
  const int bits = bits_of(dtype);
  const int64_t needed = bits < 8 ? divide_up(size_ * bits, 8) : size_ * (bits / 8);
  if (static_cast<size_t>(needed) != stored_.bytes.size()) {
    fail(ErrorKind::kInvalidModel, "{} needs {} bytes but has {}", describe(dtype, shape_), needed,
         stored_.bytes.size());
  }
}

Tensor Weight::tensor() const {
  if (tensor_.defined()) return tensor_;
  const int bits = bits_of(dtype_);
  const size_t alignment = std::min<size_t>(size_of(dtype_), 8);
  if (bits >= 8 && size_ > 0 && reinterpret_cast<uintptr_t>(stored_.bytes.data()) % alignment == 0) {
    return Tensor::borrow(dtype_, shape_, stored_.bytes.data(), stored_.owner);
  }
  Tensor copy(dtype_, shape_);
  if (bits < 8) {
    unpack(stored_.bytes, bits, copy);
  } else if (size_ > 0) {
    std::memcpy(copy.bytes(), stored_.bytes.data(), stored_.bytes.size());
  }
  release();
  return copy;
}

void Weight::release() const {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (!stored_.is_mapped_file || stored_.bytes.size() < page) return;
  // The mapping is read-only, so dropping a page that a neighbour shares costs at most a fault.
  const size_t lead = reinterpret_cast<uintptr_t>(stored_.bytes.data()) % page;
  madvise(const_cast<std::byte*>(stored_.bytes.data() - lead), stored_.bytes.size() + lead, MADV_DONTNEED);
}

}  // namespace tensorgraft
