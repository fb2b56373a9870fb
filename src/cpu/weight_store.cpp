#include "cpu/weight_store.h"

#include <algorithm>

#include "core/arrays/shape.h"
#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"
#include "kernels/gemm/paired_weights.h"

namespace tensorgraft {

void WeightStore::Packing::unpack(std::byte* to) const {
  const int64_t depth = matrix.depth();
  const int64_t columns = matrix.columns();
  const int64_t width = matrix.panel(0, 1) - matrix.panel(0);
  const Ints from_strides = {depth / taps * width, width, 1};
  const Ints to_strides = is_transposed ? Ints{1, taps, depth} : Ints{0, columns, 1};
  for (int64_t column = 0; column < columns; column += width) {
    const Ints shape = {taps, depth / taps, std::min(width, columns - column)};
    StridedCopy(DType::kFloat32, shape, from_strides, to_strides)(
        reinterpret_cast<const std::byte*>(matrix.panel(column)),
        to + column * to_strides[2] * sizeof(float));
  }
}

const WeightStore::Packing* WeightStore::packing_at(const void* source) const {
  const auto found = packings_.find(source);
  return found != packings_.end() ? &found->second : nullptr;
}

std::byte* WeightStore::reserve(size_t bytes, const Threads& threads) {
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
  std::byte* start = slabs_.back().get() + used_bytes_ - bytes;
  fault_in(start, threads);
  return start;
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
  std::byte* memory =
      reserve(PackedMatrix::floats_needed(matrix.rows, matrix.columns) * sizeof(float), threads);
  PackedMatrix packed(matrix, reinterpret_cast<float*>(memory), threads);
  if (gains_from_pairs()) packed.allow_pairs(threads);
  const bool is_plain = matrix.column_stride == 1 && matrix.row_stride == matrix.columns;
  const bool is_transposed = matrix.row_stride == 1 && matrix.column_stride == matrix.rows;
  if (is_plain || is_transposed) note_packing(matrix.data, {packed, is_transposed});
  return packed;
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
