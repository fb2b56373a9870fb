#include "kernels/blocks/block_gemm_panel.h"

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/block_gemm_panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;

/// The lowest code of each word less its zero point. The next codes move down.
template <int kBits>
HWY_INLINE Vector take_code(hn::Vec<Words>& words, Vector zero) {
  const auto code = hn::And(words, hn::Set(Words(), (1U << kBits) - 1));
  words = hn::ShiftRight<kBits>(words);
  return hn::Sub(hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), code)), zero);
}

HWY_INLINE Vector zero_points(const BlockPanel& p, int64_t offset) {
  return p.zero_points != nullptr ? load(p.zero_points + offset)
                                  : splat(static_cast<float>(1 << (p.bits - 1)));
}

template <int kBits>
void decode(const BlockPanel& panel, int64_t first, int64_t count, float* to) {
  constexpr int kCodes = 32 / kBits;
  const BlockPanel p = panel;
  int64_t block = first / p.block_size;
  for (int64_t k = first; k < first + count; k += kCodes, to += kCodes * p.width) {
    if (k == (block + 1) * p.block_size) ++block;
    for (int64_t j = 0; j < p.width; j += kLanes) {
      const Vector scale = load(p.scales + block * p.width + j);
      const Vector zero = zero_points(p, block * p.width + j);
      auto words = hn::LoadU(Words(), p.words + k / kCodes * p.width + j);
#pragma GCC unroll 16
      for (int i = 0; i < kCodes; ++i)
        store(hn::Mul(take_code<kBits>(words, zero), scale), to + i * p.width + j);
    }
  }
}

#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < kPanelVectors; ++j)

/// A code is masked where it lies in its half of a word, and the prepared row makes up for its place. The
/// zero point comes out once for each block. That leaves three instructions for a vector of codes.
template <int kBits>
void multiply_row(const PreparedRow& row, const BlockPanel& p, float* sums) {
  constexpr int kCodes = 32 / kBits;
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  // The hardware's own fetching stops at each page, and does not run far enough ahead of so slow a reader.
  constexpr int64_t kWordsAhead = 1024;
  const float* a = row.values;
  const uint32_t* next = p.words;
  Vector totals[kPanelVectors];
  TENSORGRAFT_EACH_VECTOR totals[j] = splat(0);
  for (int64_t block = 0; block < p.blocks; ++block) {
    // Even and odd codes have their own sums, to hide the latency of the additions.
    Vector parts[2][kPanelVectors];
    TENSORGRAFT_EACH_VECTOR {
      parts[0][j] = splat(0);
      parts[1][j] = hn::Mul(zero_points(p, block * kWidth + j * kLanes), splat(-row.block_sums[block]));
      if (j * kLanes % 16 == 0) __builtin_prefetch(p.scales + (block + 8) * kWidth + j * kLanes);
    }
    for (const float* end = a + p.block_size; a < end; a += kCodes, next += kWidth) {
      hn::Vec<Words> words[kPanelVectors];
      TENSORGRAFT_EACH_VECTOR {
        words[j] = hn::LoadU(Words(), next + j * kLanes);
        if (j * kLanes % 16 == 0) __builtin_prefetch(next + kWordsAhead + j * kLanes);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kCodes; ++i) {
        const auto mask = hn::Set(Words(), ((1U << kBits) - 1) << (i * kBits % 16));
        TENSORGRAFT_EACH_VECTOR {
          if (i == kCodes / 2) words[j] = hn::ShiftRight<16>(words[j]);
          const auto code = hn::BitCast(hn::RebindToSigned<Floats>(), hn::And(words[j], mask));
          parts[i % 2][j] = hn::MulAdd(hn::ConvertTo(Floats(), code), splat(a[i]), parts[i % 2][j]);
        }
      }
    }
    TENSORGRAFT_EACH_VECTOR totals[j] = hn::MulAdd(hn::Add(parts[0][j], parts[1][j]),
                                                   load(p.scales + block * kWidth + j * kLanes), totals[j]);
  }
  TENSORGRAFT_EACH_VECTOR store(totals[j], sums + j * kLanes);
}

/// The same for a row that is not even, with each weight decoded as the formula has it.
template <int kBits>
void multiply_uneven_row(const PreparedRow& row, const BlockPanel& p, float* sums) {
  constexpr int kCodes = 32 / kBits;
  const float* a = row.values;
  const uint32_t* next = p.words;
  Vector totals[kPanelVectors];
  TENSORGRAFT_EACH_VECTOR totals[j] = splat(0);
  for (int64_t block = 0; block < p.blocks; ++block) {
    for (const float* end = a + p.block_size; a < end; a += kCodes, next += p.width) {
      TENSORGRAFT_EACH_VECTOR {
        const Vector zero = zero_points(p, block * p.width + j * kLanes);
        auto words = hn::LoadU(Words(), next + j * kLanes);
        Vector part = splat(0);
#pragma GCC unroll 16
        for (int i = 0; i < kCodes; ++i) part = hn::MulAdd(take_code<kBits>(words, zero), splat(a[i]), part);
        totals[j] = hn::MulAdd(part, load(p.scales + block * p.width + j * kLanes), totals[j]);
      }
    }
  }
  TENSORGRAFT_EACH_VECTOR store(totals[j], sums + j * kLanes);
}

#undef TENSORGRAFT_EACH_VECTOR

/// Whether a quarter of the values are within a factor of 1024 of the largest, and none is near overflowing.
HWY_INLINE bool is_even(const float* values, int64_t count) {
  Vector largest = splat(0);
  for (int64_t i = 0; i < count; i += kLanes) largest = hn::Max(largest, hn::Abs(load(values + i)));
  const Vector least = splat(max_of(largest) / 1024);
  size_t large = 0;
  for (int64_t i = 0; i < count; i += kLanes)
    large += hn::CountTrue(Floats(), hn::Gt(hn::Abs(load(values + i)), least));
  return 4 * large >= count && max_of(largest) < 1e30F;
}

}  // namespace

void decode_block_panel_leaf(const BlockPanel& p, int64_t first, int64_t count, float* to) {
  (p.bits == 2 ? decode<2> : p.bits == 4 ? decode<4> : decode<8>)(p, first, count, to);
}

void prepare_row_leaf(const BlockPanel& p, PreparedRow& row) {
  row.is_even = is_even(row.values, p.blocks * p.block_size);
  if (!row.is_even) return;
  constexpr int64_t kPeriod = 16;
  float factors[kPeriod];
  for (int i = 0; i < kPeriod; ++i) factors[i] = 1.F / static_cast<float>(1 << (i * p.bits % 16));
  float* values = row.values;
  for (int64_t block = 0; block < p.blocks; ++block) {
    Vector sum = splat(0);
    for (int64_t k = 0; k < p.block_size; k += kLanes, values += kLanes) {
      sum = hn::Add(sum, load(values));
      store(hn::Mul(load(values), load(factors + k % kPeriod)), values);
    }
    row.block_sums[block] = sum_of(sum);
  }
}

void multiply_block_panel_leaf(const PreparedRow& a, const BlockPanel& p, float* sums) {
  if (!a.is_even) {
    return (p.bits == 2   ? multiply_uneven_row<2>
            : p.bits == 4 ? multiply_uneven_row<4>
                          : multiply_uneven_row<8>)(a, p, sums);
  }
  (p.bits == 2 ? multiply_row<2> : p.bits == 4 ? multiply_row<4> : multiply_row<8>)(a, p, sums);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void decode_block_panel(const BlockPanel& panel, int64_t first, int64_t count, float* to) {
  TENSORGRAFT_DISPATCH(decode_block_panel_leaf)(panel, first, count, to);
}

void prepare_row(const BlockPanel& panel, PreparedRow& row) {
  TENSORGRAFT_DISPATCH(prepare_row_leaf)(panel, row);
}

void multiply_block_panel(const PreparedRow& a, const BlockPanel& panel, float* sums) {
  TENSORGRAFT_DISPATCH(multiply_block_panel_leaf)(a, panel, sums);
}

}  // namespace tensorgraft
#endif
