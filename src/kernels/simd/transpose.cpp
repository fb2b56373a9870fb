#include "kernels/simd/transpose.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int64_t kWord = sizeof(float);

#if HWY_TARGET != HWY_SCALAR
/// Four words from every fourth row. Loads put them in place, which leaves only the cheap shuffles to do.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const uint8_t* from, int64_t from_bytes) {
  constexpr int64_t kCount = hn::MaxLanes(D());
  if constexpr (kCount == 4) {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + kCount / 2 * from_bytes, from_bytes),
                       load_blocks(half, from, from_bytes));
  }
}

/// Four columns of as many rows as `d` has lanes.
template <class D>
HWY_INLINE void transpose_strip(D d, const uint8_t* from, int64_t from_bytes, float* to, int64_t to_stride) {
  const hn::Repartition<uint64_t, D> pairs;
  const auto row0 = load_blocks(d, from, from_bytes);
  const auto row1 = load_blocks(d, from + from_bytes, from_bytes);
  const auto row2 = load_blocks(d, from + 2 * from_bytes, from_bytes);
  const auto row3 = load_blocks(d, from + 3 * from_bytes, from_bytes);
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(d, row0, row1));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(d, row0, row1));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(d, row2, row3));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(d, row2, row3));
  hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, low01, low23)), d, to);
  hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, low01, low23)), d, to + to_stride);
  hn::StoreU(hn::BitCast(d, hn::InterleaveLower(pairs, high01, high23)), d, to + 2 * to_stride);
  hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(pairs, high01, high23)), d, to + 3 * to_stride);
}

/// There are at least four rows and four columns. A last strip overlaps the one before it.
template <class D>
void transpose_in_strips(D d, const uint8_t* from, int64_t from_bytes, int64_t rows, int64_t columns,
                         float* to, int64_t to_stride) {
  constexpr int64_t kCount = hn::MaxLanes(D());
  if constexpr (kCount > 4) {
    if (rows < kCount)
      return transpose_in_strips(hn::Half<D>(), from, from_bytes, rows, columns, to, to_stride);
  }
  // So many columns at a time that the lines written stay in the first-level cache until they are full.
  constexpr int64_t kPart = 64;
  for (int64_t first = 0; first < columns; first += kPart) {
    for (int64_t row = 0; row < rows; row += kCount) {
      const int64_t i = std::min(row, rows - kCount);
      for (int64_t column = first; column < std::min(first + kPart, columns); column += 4) {
        const int64_t j = std::min(column, columns - 4);
        transpose_strip(d, from + i * from_bytes + j * kWord, from_bytes, to + j * to_stride + i, to_stride);
      }
    }
  }
}
#endif

}  // namespace

void transpose_leaf(const uint8_t* from, int64_t from_bytes, int64_t rows, int64_t columns, float* to,
                    int64_t to_stride) {
#if HWY_TARGET != HWY_SCALAR
  if (rows >= 4 && columns >= 4)
    return transpose_in_strips(Floats(), from, from_bytes, rows, columns, to, to_stride);
#endif
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i)
      std::memcpy(to + j * to_stride + i, from + i * from_bytes + j * kWord, kWord);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void transpose_words(const void* from, int64_t from_bytes, int64_t rows, int64_t columns, float* to,
                     int64_t to_stride) {
  TENSORGRAFT_DISPATCH(transpose_leaf)
  (static_cast<const uint8_t*>(from), from_bytes, rows, columns, to, to_stride);
}

}  // namespace tensorgraft
#endif
