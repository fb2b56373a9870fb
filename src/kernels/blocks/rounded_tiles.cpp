#include "kernels/blocks/rounded_tiles.h"

#include <algorithm>

#include "kernels/low_precision/byte_dots.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/rounded_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/blocks/code_dots-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using namespace codes;

/// A tile's integer sums take half of the registers: 8 * 2 of AVX-512's 32, 4 * 4 of NEON's, and 4 * 2 of
/// 16. Higher is better than wider, as the rows share the unpacking of the codes. The float totals change
/// only once for each group, and stay in memory.
constexpr int kVectors = HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int kMostRows = HWY_TARGET == HWY_AVX3 ? 8 : 4;
constexpr int kLowRows = 2;
constexpr int kWidth = kVectors * kWords;
static_assert(kMostRows <= RoundedTiles::kMostRows && kWidth <= RoundedTiles::kMostWidth);

/// The hardware's own fetching does not run far enough ahead to keep the memory busy.
constexpr int kCodeBytesAhead = 8192;
constexpr int kBlocksAhead = 32;
constexpr int kLine = 64;

#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)
#define TENSORGRAFT_EACH_ROW _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i)

HWY_INLINE void read_scales(const CodePanel& p, int64_t block, Reals (&scales)[kVectors]) {
  if (p.has_short_scales) {
    const std::byte* from = p.scales + block * kWidth * 2;
    __builtin_prefetch(from + kBlocksAhead * kWidth * 2);
    TENSORGRAFT_EACH_VECTOR {
      const auto both = read<Words>(from + j / 2 * kBytes);
      scales[j] = Reals(j % 2 == 0 ? both << 16 : both & 0xFFFF0000);
    }
    return;
  }
  TENSORGRAFT_EACH_VECTOR {
    const std::byte* from = p.scales + block * kWidth * 4 + j * kBytes;
    if (j * kBytes % kLine == 0) __builtin_prefetch(from + kBlocksAhead * kWidth * 4);
    scales[j] = read<Reals>(from);
  }
}

template <class Dot, int kRows>
HWY_INLINE void start_sums(const RoundedGroup* a, const CodePanel& p, int64_t block,
                           Words (&sums)[kRows][kVectors]) {
  if (p.zero_points == nullptr) {
    TENSORGRAFT_EACH_ROW TENSORGRAFT_EACH_VECTOR sums[i][j] = Dot::start(a[i]);
    return;
  }
  __builtin_prefetch(p.zero_points + (block + kBlocksAhead) * kWidth);
  TENSORGRAFT_EACH_VECTOR {
    const Words zero_points = read_bytes(p.zero_points + block * kWidth + j * kWords);
    TENSORGRAFT_EACH_ROW sums[i][j] = Dot::start(a[i], zero_points);
  }
}

/// Adds the products of one word of each column. The first four codes go to `sums`, and any others to
/// `other_sums`, which may be the same.
template <class Dot, int kRows>
HWY_INLINE void add_words(const std::byte* from, const int8_t* x, Words (&sums)[kRows][kVectors],
                          Words (&other_sums)[kRows][kVectors]) {
  Words words[kVectors];
  TENSORGRAFT_EACH_VECTOR {
    if (j * kBytes % kLine == 0) __builtin_prefetch(from + kCodeBytesAhead + j * kBytes);
    words[j] = read<Words>(from + j * kBytes);
    // A low tile is short of loads, and has the registers to read a word only once.
    if (kRows <= kLowRows) hide(words[j]);
  }
#pragma GCC unroll 2
  for (int field = 0; field < 8 / Dot::kBits; ++field) {
    Words weights[kVectors];
    TENSORGRAFT_EACH_VECTOR weights[j] =
        Dot::prepare(Dot::kBits == 8 ? words[j] : (words[j] >> 4 * field) & 0x0F0F0F0F);
    TENSORGRAFT_EACH_ROW {
      const Words four = repeat_word(x + 4 * field + i * sizeof(RoundedGroup));
      TENSORGRAFT_EACH_VECTOR Dot::add((field == 0 ? sums : other_sums)[i][j], weights[j], four);
    }
  }
}

template <class Dot, int kRows>
void multiply_tile(const RoundedGroup* a, const CodePanel& panel, float* totals) {
  constexpr int kWordCodes = 32 / Dot::kBits;
  // A low tile has so little to do for a word that it would wait for the loop, and for its own sums.
  constexpr bool kIsLow = kRows <= kLowRows;
  constexpr int kUnrolledWords = kIsLow ? 16 / kWordCodes : 1;
  constexpr bool kSplitsSums = kIsLow && Dot::kBits == 4 && Dot::kHasLatency;
  const CodePanel p = panel;
  const std::byte* next = p.codes;
  TENSORGRAFT_EACH_ROW TENSORGRAFT_EACH_VECTOR write(read<Reals>(p.bias + j * kWords),
                                                     totals + i * kWidth + j * kWords);
  for (int64_t group = 0; group < p.groups; ++group, a += kRows) {
    const int64_t block = group >> p.groups_per_block_log2;
    Words sums[kRows][kVectors];
    Words other_sums[kRows][kVectors] = {};
    start_sums<Dot>(a, p, block, sums);
    const int8_t* x = a->codes;
    const int8_t* end = x + p.group_size;
    do {
#pragma GCC unroll 4
      for (int n = 0; n < kUnrolledWords; ++n, x += kWordCodes, next += kVectors * kBytes)
        add_words<Dot>(next, x, sums, kSplitsSums ? other_sums : sums);
    } while (x != end);
    // Else GCC keeps a second copy of each sum and total, and runs out of registers.
    if (!kIsLow) asm("" : "+r"(totals));
    TENSORGRAFT_EACH_ROW TENSORGRAFT_EACH_VECTOR {
      if (kSplitsSums) sums[i][j] += other_sums[i][j];
      hide(sums[i][j]);
    }
    Reals scales[kVectors];
    read_scales(p, block, scales);
    TENSORGRAFT_EACH_ROW {
      const auto step = Reals(repeat_word(&a[i].step));
      TENSORGRAFT_EACH_VECTOR {
        float* total = totals + i * kWidth + j * kWords;
        write(multiply_add(to_reals(Dot::finish(sums[i][j])), scales[j] * step, read<Reals>(total)), total);
      }
    }
  }
}

template <class Dot, int kRows = kMostRows>
HWY_INLINE void multiply_rows(const RoundedGroup* a, int64_t rows, const CodePanel& p, float* sums) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<Dot, kRows - 1>(a, rows, p, sums);
  }
  multiply_tile<Dot, kRows>(a, p, sums);
}

template <class NibbleDot, class ByteDot>
void multiply(const RoundedGroup* a, int64_t rows, const CodePanel& p, float* sums) {
  p.bits == 4 ? multiply_rows<NibbleDot>(a, rows, p, sums) : multiply_rows<ByteDot>(a, rows, p, sums);
}

void multiply_plainly(const float* a, int64_t depth, const CodePanel& p, float* sums) {
  const int word_codes = 32 / p.bits;
  const std::byte* next = p.codes;
  std::copy_n(p.bias, kWidth, sums);
  for (int64_t group = 0; group < p.groups; ++group) {
    const int64_t block = group >> p.groups_per_block_log2;
    Reals scales[kVectors];
    read_scales(p, block, scales);
    for (int64_t k = group * p.group_size; k < (group + 1) * p.group_size; k += word_codes) {
      for (int j = 0; j < kVectors; ++j, next += kBytes) {
        const Words zero_points = p.zero_points != nullptr
                                      ? read_bytes(p.zero_points + block * kWidth + j * kWords)
                                      : Words{} + (1U << (p.bits - 1));
        Reals part = {};
        for (int i = 0; i < word_codes && k + i < depth; ++i) {
          const Words code = (read<Words>(next) >> (i % 4 * 8 + i / 4 * 4)) & ((1U << p.bits) - 1);
          part += to_reals(code - zero_points) * scales[j] * a[k + i];
        }
        write(read<Reals>(sums + j * kWords) + part, sums + j * kWords);
      }
    }
  }
}

HWY_NOINLINE void store_whole_rows(const float* sums, const TileStore to) {
  for (int64_t i = 0; i < to.rows; ++i) {
    TENSORGRAFT_EACH_VECTOR {
      auto y = read<Reals>(sums + i * kWidth + j * kWords);
      if (to.factors != nullptr) y *= read<Reals>(to.factors + i * kWidth + j * kWords);
      if (to.residual != nullptr) y += read<Reals>(to.residual + i * to.stride + j * kWords);
      write(y, to.out + i * to.stride + j * kWords);
    }
  }
}

void store_rows(const float* sums, const TileStore& to) {
  if (to.columns == kWidth) return store_whole_rows(sums, to);
  for (int64_t i = 0; i < to.rows; ++i) {
    float row[kWidth] = {};
    if (to.residual != nullptr) std::copy_n(to.residual + i * to.stride, to.columns, row);
    store_whole_rows(sums + i * kWidth,
                     {1, kWidth, 0, to.factors != nullptr ? to.factors + i * kWidth : nullptr,
                      to.residual != nullptr ? row : nullptr, row});
    std::copy_n(row, to.columns, to.out + i * to.stride);
  }
}

#undef TENSORGRAFT_EACH_ROW
#undef TENSORGRAFT_EACH_VECTOR

}  // namespace

RoundedTiles rounded_tiles_leaf([[maybe_unused]] bool has_fours) {
  RoundedTiles tiles = {kWords, kWidth, kMostRows, nullptr, multiply_plainly, store_rows};
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  tiles.multiply = multiply<PairsDot, WidenedDot<8>>;
#else
  tiles.multiply = multiply<WidenedDot<4>, WidenedDot<8>>;
#endif
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
  if (has_fours) tiles.multiply = multiply<FoursDot<4>, FoursDot<8>>;
#endif
  return tiles;
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

RoundedTiles rounded_tiles() {
  return TENSORGRAFT_DISPATCH(rounded_tiles_leaf)(byte_dots() == ByteDots::kFours);
}

}  // namespace tensorgraft
#endif
