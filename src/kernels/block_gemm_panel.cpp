#include "kernels/block_gemm_panel.h"

#include "kernels/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_gemm_panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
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

template <int kBits>
void multiply_row(const float* row, const BlockPanel& p, float* sums) {
  constexpr int kCodes = 32 / kBits;
  // Every target's panel is an even number of vectors. Two at a time share each broadcast of the row.
  for (int64_t j = 0; j < p.width; j += 2 * kLanes) {
    const float* a = row;
    const uint32_t* next = p.words + j;
    Vector totals[2] = {splat(0), splat(0)};
    for (int64_t offset = j; offset < p.blocks * p.width; offset += p.width) {
      const Vector zeros[2] = {zero_points(p, offset), zero_points(p, offset + kLanes)};
      // Even and odd codes have their own sums, to hide the latency of the additions.
      Vector parts[2][2] = {{splat(0), splat(0)}, {splat(0), splat(0)}};
      for (const float* end = a + p.block_size; a < end; a += kCodes, next += p.width) {
        hn::Vec<Words> words[2] = {hn::LoadU(Words(), next), hn::LoadU(Words(), next + kLanes)};
#pragma GCC unroll 32
        for (int n = 0; n < 2 * kCodes; ++n) {
          const int i = n / 2;
          const int v = n % 2;
          parts[v][i % 2] = hn::MulAdd(take_code<kBits>(words[v], zeros[v]), splat(a[i]), parts[v][i % 2]);
        }
      }
#pragma GCC unroll 2
      for (int v = 0; v < 2; ++v) {
        totals[v] =
            hn::MulAdd(hn::Add(parts[v][0], parts[v][1]), load(p.scales + offset + v * kLanes), totals[v]);
      }
    }
    store(totals[0], sums + j);
    store(totals[1], sums + j + kLanes);
  }
}

}  // namespace

void decode_block_panel_leaf(const BlockPanel& p, int64_t first, int64_t count, float* to) {
  (p.bits == 2 ? decode<2> : p.bits == 4 ? decode<4> : decode<8>)(p, first, count, to);
}

void multiply_block_panel_leaf(const float* a, const BlockPanel& p, float* sums) {
  (p.bits == 2 ? multiply_row<2> : p.bits == 4 ? multiply_row<4> : multiply_row<8>)(a, p, sums);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void decode_block_panel(const BlockPanel& panel, int64_t first, int64_t count, float* to) {
  TENSORGRAFT_DISPATCH(decode_block_panel_leaf)(panel, first, count, to);
}

void multiply_block_panel(const float* a, const BlockPanel& panel, float* sums) {
  TENSORGRAFT_DISPATCH(multiply_block_panel_leaf)(a, panel, sums);
}

}  // namespace tensorgraft
#endif
