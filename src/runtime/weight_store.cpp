#include "runtime/weight_store.h"

#include <algorithm>

#include "core/memory.h"
#include "core/shape.h"

namespace tensorgraft {

std::byte* WeightStore::reserve(size_t bytes) {
  // What a slab has to spare is never touched, and so costs only addresses.
  constexpr size_t kFirstSlab = size_t{1} << 20;
  constexpr size_t kLaterSlab = size_t{128} << 20;
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  if (slabs_.empty() || used_bytes_ + bytes > slab_bytes_) {
    slab_bytes_ = std::max(bytes, slabs_.empty() ? kFirstSlab : kLaterSlab);
    used_bytes_ = faulted_bytes_ = 0;
    slabs_.push_back(allocate_pages(slab_bytes_));
  }
  used_bytes_ += bytes;
  total_bytes_ += bytes;
  return slabs_.back().get() + used_bytes_ - bytes;
}

void WeightStore::fault_in(const std::byte* start, const Threads& threads) {
  // Threads that first write to one huge page together each clear a copy of it. Here each has its own, and so
  // that all have one, this runs a little ahead.
  constexpr int64_t kHugePage = 2 << 20;
  constexpr int64_t kMostAhead = 4;
  std::byte* slab = slabs_.back().get();
  const int64_t first =
      divide_up(std::max<int64_t>(start - slab, static_cast<int64_t>(faulted_bytes_)), kHugePage);
  const int64_t needed = divide_up(static_cast<int64_t>(used_bytes_), kHugePage) - first;
  if (needed <= 0) return;
  const int64_t pages = std::min(round_up(needed, std::min<int64_t>(threads.count(), kMostAhead)),
                                 static_cast<int64_t>(slab_bytes_) / kHugePage - first);
  threads.for_each(pages, [&](int64_t i) { slab[(first + i) * kHugePage] = std::byte{0}; });
  faulted_bytes_ = (first + pages) * kHugePage;
}

PackedMatrix WeightStore::pack(const MatrixView& matrix, const Threads& threads) {
  std::byte* memory = reserve(PackedMatrix::floats_needed(matrix.rows, matrix.columns) * sizeof(float));
  fault_in(memory, threads);
  return {matrix, reinterpret_cast<float*>(memory), threads};
}

PackedMatrix WeightStore::pack(const WeightPtr& weight, bool transposed, const Threads& threads) {
  Packed& packed = packed_[{weight.get(), transposed}];
  if (packed.source.expired()) {
    const int64_t rows = weight->shape()[0];
    const int64_t columns = weight->shape()[1];
    const std::byte* data = weight->unaligned_bytes();
    packed = {weight, pack(transposed ? MatrixView{data, columns, rows, 1, columns}
                                      : MatrixView{data, rows, columns, columns, 1},
                           threads)};
    weight->release();
  }
  return packed.matrix;
}

}  // namespace tensorgraft
