#include "kernels/low_precision/depthwise_sums.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "kernels/low_precision/byte_dots.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/depthwise_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/byte_dots-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockWidth = 4 * kLanes;

HWY_INLINE int32_t* place_of_sum(const TapBlock& block, int64_t row, int64_t channel) {
  return block.sums + (channel / kCodeWidth * SumBlock::kMostRows + row) * kCodeWidth + channel % kCodeWidth;
}

#if HWY_TARGET != HWY_SCALAR
#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < 4; ++j)

/// Puts the channels back in their order.
HWY_INLINE void restore_order([[maybe_unused]] SumVector (&v)[4]) {
#if HWY_TARGET == HWY_AVX3
  const __m512i low01 = _mm512_shuffle_i32x4(v[0].raw, v[1].raw, 0x44);
  const __m512i high01 = _mm512_shuffle_i32x4(v[0].raw, v[1].raw, 0xEE);
  const __m512i low23 = _mm512_shuffle_i32x4(v[2].raw, v[3].raw, 0x44);
  const __m512i high23 = _mm512_shuffle_i32x4(v[2].raw, v[3].raw, 0xEE);
  v[0].raw = _mm512_shuffle_i32x4(low01, low23, 0x88);
  v[1].raw = _mm512_shuffle_i32x4(low01, low23, 0xDD);
  v[2].raw = _mm512_shuffle_i32x4(high01, high23, 0x88);
  v[3].raw = _mm512_shuffle_i32x4(high01, high23, 0xDD);
#elif HWY_TARGET == HWY_AVX2
  const SumVector third = hn::ConcatUpperUpper(Sums(), v[1], v[0]);
  v[0] = hn::ConcatLowerLower(Sums(), v[1], v[0]);
  v[1] = hn::ConcatLowerLower(Sums(), v[3], v[2]);
  v[3] = hn::ConcatUpperUpper(Sums(), v[3], v[2]);
  v[2] = third;
#endif
}

template <class Lanes>
HWY_INLINE void interleave(ByteVector a, ByteVector b, ByteVector& lower, ByteVector& upper) {
  const auto x = hn::BitCast(Lanes(), a);
  const auto y = hn::BitCast(Lanes(), b);
  lower = hn::BitCast(Bytes(), hn::InterleaveLower(Lanes(), x, y));
  upper = hn::BitCast(Bytes(), hn::InterleaveUpper(Lanes(), x, y));
}

/// The sums of one pixel, two taps at a time.
struct TwoTaps {
  static constexpr int kTaps = 2;

  HWY_INLINE TwoTaps() { TENSORGRAFT_EACH_VECTOR sums[j].clear(); }

  HWY_INLINE void add(const uint8_t* start, const int64_t (&offsets)[kTaps], const int32_t* words) {
    ByteVector lower, upper, pairs[4];
    interleave<Bytes>(hn::LoadU(Bytes(), start + offsets[0]), hn::LoadU(Bytes(), start + offsets[1]), lower,
                      upper);
    interleave<Bytes>(lower, hn::Zero(Bytes()), pairs[0], pairs[1]);
    interleave<Bytes>(upper, hn::Zero(Bytes()), pairs[2], pairs[3]);
    const PairSums::Halves halves;
    TENSORGRAFT_EACH_VECTOR sums[j].add(hn::BitCast(halves, pairs[j]),
                                        hn::BitCast(halves, hn::LoadU(Sums(), words + j * kLanes)));
  }
  HWY_INLINE SumVector total(int j) const { return sums[j].total(); }

  PairSums sums[4];
};

#if TENSORGRAFT_HAS_FOURS
/// Gives each lane a byte of each vector.
HWY_INLINE void interleave_four(ByteVector a, ByteVector b, ByteVector c, ByteVector d,
                                ByteVector (&fours)[4]) {
  using Halves = hn::Repartition<uint16_t, Bytes>;
  ByteVector lower01, upper01, lower23, upper23;
  interleave<Bytes>(a, b, lower01, upper01);
  interleave<Bytes>(c, d, lower23, upper23);
  interleave<Halves>(lower01, lower23, fours[0], fours[1]);
  interleave<Halves>(upper01, upper23, fours[2], fours[3]);
}

struct FourTaps {
  static constexpr int kTaps = 4;

  HWY_INLINE FourTaps() { TENSORGRAFT_EACH_VECTOR sums[j] = hn::Zero(Sums()); }

  HWY_INLINE void add(const uint8_t* start, const int64_t (&offsets)[kTaps], const int32_t* words) {
    const auto tap = [&](int t) HWY_ATTR { return hn::LoadU(Bytes(), start + offsets[t]); };
    ByteVector fours[4];
    interleave_four(tap(0), tap(1), tap(2), tap(3), fours);
    TENSORGRAFT_EACH_VECTOR add_fours(sums[j], shifted_for_fours(hn::BitCast(Sums(), fours[j])),
                                      hn::LoadU(Sums(), words + j * kLanes));
  }
  HWY_INLINE SumVector total(int j) const { return sums[j]; }

  SumVector sums[4];
};
#endif

/// `kCount` is the count of taps, or 0 for any.
template <class Taps, int kCount>
HWY_NOINLINE void multiply_pixels(const TapBlock block) {
  const int64_t count = kCount != 0 ? kCount : std::ssize(block.offsets);
  for (int64_t i = 0; i < std::ssize(block.starts); ++i) {
    Taps taps;
    const uint8_t* start = block.starts[i] + block.column;
    const int32_t* words = block.words;
#pragma GCC unroll 5
    for (int64_t first = 0; first < count; first += Taps::kTaps, words += kBlockWidth) {
      int64_t offsets[Taps::kTaps];
#pragma GCC unroll 4
      for (int t = 0; t < Taps::kTaps; ++t) offsets[t] = block.offsets[std::min(first + t, count - 1)];
      taps.add(start, offsets, words);
    }
    SumVector sums[4];
    TENSORGRAFT_EACH_VECTOR sums[j] = taps.total(j);
    restore_order(sums);
    TENSORGRAFT_EACH_VECTOR hn::Store(hn::Add(sums[j], hn::Load(Sums(), block.initial + j * kLanes)), Sums(),
                                      place_of_sum(block, i, j * kLanes));
  }
}

#if TENSORGRAFT_HAS_PAIRS
/// Reads and writes the channels of a block that may be ragged.
struct BlockEdge {
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE explicit BlockEdge(int64_t channels) : mask(first_bits(channels)) {}
  HWY_INLINE ByteVector load(const uint8_t* from) const { return {_mm512_maskz_loadu_epi8(mask, from)}; }
  HWY_INLINE void store(ByteVector codes, uint8_t* to) const { _mm512_mask_storeu_epi8(to, mask, codes.raw); }

  uint64_t mask;
#else
  HWY_INLINE explicit BlockEdge(int64_t channels) : is_whole(channels == kByteLanes) {}
  HWY_INLINE ByteVector load(const uint8_t* from) const {
    return HWY_LIKELY(is_whole) ? hn::LoadU(Bytes(), from) : hn::LoadDup128(Bytes(), from);
  }
  HWY_INLINE void store(ByteVector codes, uint8_t* to) const {
    const hn::Half<Bytes> half;
    HWY_LIKELY(is_whole) ? hn::StoreU(codes, Bytes(), to) : hn::StoreU(hn::LowerHalf(half, codes), half, to);
  }

  bool is_whole;
#endif
};

/// The taps stay in memory, as the columns of pixels take the registers.
template <bool kInFours>
HWY_INLINE void add_column(SumVector& sum, ByteVector pixels, const int32_t* words) {
  const auto& taps = *reinterpret_cast<const int32_t(*)[kLanes]>(words);
  if constexpr (!kInFours) {
    SumVector product;
    asm("vpmaddubsw %[b], %[a], %[p]\n\tvpmaddwd %[ones], %[p], %[p]\n\tvpaddd %[p], %[sum], %[sum]"
        : [sum] "+v"(sum.raw), [p] "=&v"(product.raw)
        : [a] "v"(pixels.raw), [b] "m"(taps), [ones] "v"(pairs_of_ones().raw));
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(pixels.raw), "m"(taps));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(pixels.raw), "m"(taps));
  }
}

template <int kStride, bool kInFours>
HWY_NOINLINE void slide_lines(const SlidingBlock block) {
  // The sums stay interleaved, as narrowing them to bytes undoes that.
  HWY_ALIGN float scales[kBlockWidth];
  HWY_ALIGN float biases[kBlockWidth];
  HWY_ALIGN int32_t initial[kBlockWidth];
#pragma GCC unroll 16
  for (int64_t j = 0; j < kBlockWidth; j += 4) {
    const int64_t place = place_in_tap_block(j, kBlockWidth);
    std::memcpy(scales + place, block.codes.scales + j, 4 * sizeof(float));
    std::memcpy(biases + place, block.codes.biases + j, 4 * sizeof(float));
    std::memcpy(initial + place, block.initial + j, 4 * sizeof(int32_t));
  }
  PlainCodes codes = block.codes;
  codes.scales = scales;
  codes.biases = biases;
  const PlainCoder<4, Bytes> coder(codes);
  const BlockEdge edge(block.channels);
  const ByteVector padding = hn::Set(Bytes(), block.padding);
  HWY_ALIGN uint8_t padding_pixel[kByteLanes];
  hn::Store(padding, Bytes(), padding_pixel);
  // Writing bytes could change anything that is read through a pointer, so these are copied.
  const uint64_t width = block.input_width;
  const int32_t* words = block.words;
  const int64_t out_stride = block.codes.stride;
  uint8_t* out = block.codes.out;
  for (size_t line = 0; line < block.lines.size(); line += 3) {
    struct Cursor {
      const uint8_t* pixel;
      int64_t step;
    };
    const auto start = [&](const uint8_t* first) {
      return first != nullptr ? Cursor{first, block.pixel_stride} : Cursor{padding_pixel, 0};
    };
    Cursor top = start(block.lines[line]);
    Cursor middle = start(block.lines[line + 1]);
    Cursor bottom = start(block.lines[line + 2]);
    const auto next = [edge](Cursor & at) HWY_ATTR __attribute__((always_inline)) {
      return edge.load(std::exchange(at.pixel, at.pixel + at.step));
    };
    int64_t x = -block.left_padding;
    using Column = ByteVector[4];
    const auto read = [&](Column & column) HWY_ATTR __attribute__((always_inline)) {
      if (HWY_LIKELY(static_cast<uint64_t>(x++) < width)) {
        const ByteVector centre = next(middle);
        interleave_four(next(top), centre, next(bottom), centre, column);
      } else {
        TENSORGRAFT_EACH_VECTOR column[j] = padding;
      }
    };
    int64_t left = block.output_width;
    // Reads the columns that are new, writes a pixel, and says whether the line goes on.
    const auto write = [&](const Column& first, Column& second, Column& third) HWY_ATTR
        __attribute__((always_inline)) {
      if (kStride == 2) read(second);
      read(third);
      SumVector sums[4];
      TENSORGRAFT_EACH_VECTOR {
        sums[j] = hn::Load(Sums(), initial + j * kLanes);
        add_column<kInFours>(sums[j], first[j], words + j * kLanes);
        add_column<kInFours>(sums[j], second[j], words + kBlockWidth + j * kLanes);
        add_column<kInFours>(sums[j], third[j], words + 2 * kBlockWidth + j * kLanes);
      }
      edge.store(coder.clamped(coder.interleaved(sums)), out);
      out += out_stride;
      return --left > 0;
    };
    Column a, b, c;
    read(a);
    if constexpr (kStride == 1) {
      read(b);
      while (write(a, b, c) && write(b, c, a) && write(c, a, b)) continue;
    } else {
      while (write(a, b, c) && write(c, b, a)) continue;
    }
  }
}
#endif

#undef TENSORGRAFT_EACH_VECTOR

template <class Taps>
void multiply_by_count(const TapBlock& block) {
  block.offsets.size() == 9 ? multiply_pixels<Taps, 9>(block) : multiply_pixels<Taps, 0>(block);
}
#endif

}  // namespace

int64_t tap_block_width_leaf() { return kBlockWidth; }

void multiply_taps_leaf(const TapBlock& block) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < std::ssize(block.starts); ++i) {
    for (int64_t j = 0; j < kBlockWidth; ++j) {
      auto sum = static_cast<uint32_t>(block.initial[j]);
      for (size_t t = 0; t < block.offsets.size(); ++t) {
        const auto tap = static_cast<int16_t>(block.words[t / 2 * kBlockWidth + j] >> t % 2 * 16);
        sum += block.starts[i][block.offsets[t] + block.column + j] * tap;
      }
      *place_of_sum(block, i, j) = static_cast<int32_t>(sum);
    }
  }
#else
#if TENSORGRAFT_HAS_FOURS
  if (block.in_fours) return multiply_by_count<FourTaps>(block);
#endif
  multiply_by_count<TwoTaps>(block);
#endif
}

void slide_taps_leaf([[maybe_unused]] const SlidingBlock& block) {
#if TENSORGRAFT_HAS_PAIRS
  if (byte_dots() == ByteDots::kFours)
    return block.stride == 1 ? slide_lines<1, true>(block) : slide_lines<2, true>(block);
  block.stride == 1 ? slide_lines<1, false>(block) : slide_lines<2, false>(block);
#else
  fail("this CPU has no AVX2");
#endif
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t tap_block_width() { return TENSORGRAFT_DISPATCH(tap_block_width_leaf)(); }

void multiply_taps(const TapBlock& block) { TENSORGRAFT_DISPATCH(multiply_taps_leaf)(block); }

void slide_taps(const SlidingBlock& block) { TENSORGRAFT_DISPATCH(slide_taps_leaf)(block); }

}  // namespace tensorgraft
#endif
