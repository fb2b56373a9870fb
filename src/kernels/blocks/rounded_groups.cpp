#include "kernels/blocks/rounded_groups.h"

#include <algorithm>
#include <bit>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/rounded_groups.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;

/// Between these, a step times a scale and a sum neither overflows nor loses bits that a product would keep.
constexpr float kLeastPeak = 0x1p-80F;
constexpr float kGreatestPeak = 0x1p80F;

/// With these factors, one sum across a vector gives a 16-bit sum in each half of the word.
constexpr int32_t kLow = -1;
constexpr int32_t kHigh = -(1 << 16);
constexpr int32_t kHalves[16] = {kLow, kLow, kHigh, kHigh, kLow, kLow, kHigh, kHigh,
                                 kLow, kLow, kHigh, kHigh, kLow, kLow, kHigh, kHigh};

template <int kSize>
HWY_INLINE float peak_of(const float* values) {
  // Without their signs, floats sort as their bits do, with NaN above all.
  auto largest = hn::BitCast(Integers(), hn::Abs(load(values)));
#pragma GCC unroll 8
  for (int k = kLanes; k < kSize; k += kLanes)
    largest = hn::Max(largest, hn::BitCast(Integers(), hn::Abs(load(values + k))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Integers(), largest)));
}

template <int kSize>
HWY_INLINE void round_group(const float* values, float factor, RoundedGroup& group) {
  const hn::Rebind<int8_t, Floats> bytes;
  constexpr float kShift = 12582912;  // Adding it leaves the nearest integer in the low bits.
  auto sums = hn::Zero(Integers());
#pragma GCC unroll 8
  for (int k = 0; k < kSize; k += kLanes) {
    const auto codes =
        hn::Sub(hn::BitCast(Integers(), hn::MulAdd(load(values + k), splat(factor), splat(kShift))),
                hn::BitCast(Integers(), splat(kShift)));
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, group.codes + k);
    sums = hn::Add(sums, kLanes < 4 ? hn::Mul(codes, hn::LoadU(Integers(), kHalves + k % 4)) : codes);
  }
  if (kLanes >= 4) sums = hn::Mul(sums, hn::LoadU(Integers(), kHalves));
  const int32_t both = hn::GetLane(hn::SumOfLanes(Integers(), sums));
  const auto low = static_cast<int16_t>(both);
  const auto high = static_cast<int16_t>((both - low) >> 16);
  group.sum = low + high;
  group.half_sums[0] = low;
  group.half_sums[1] = high;
}

template <int kSize>
bool round_groups(const float* values, int64_t count, RoundedGroup* to, int64_t to_stride) {
  // A group is one long chain of dependent operations, so several go through each stage together.
  constexpr int64_t kTogether = 16;
  for (; count > 0; count -= kTogether) {
    const int64_t some = std::min(count, kTogether);
    float factors[kTogether];
    for (int64_t i = 0; i < some; ++i) {
      const float peak = peak_of<kSize>(values + i * kSize);
      if (!(peak >= kLeastPeak && peak <= kGreatestPeak) && peak != 0) return false;
      to[i * to_stride].step = peak / 127;
      factors[i] = peak != 0 ? 127 / peak : 0;
    }
    for (int64_t i = 0; i < some; ++i, values += kSize, to += to_stride)
      round_group<kSize>(values, factors[i], *to);
  }
  return true;
}

}  // namespace

bool round_row_leaf(const float* row, int64_t depth, int64_t group_size, RoundedGroup* to,
                    int64_t to_stride) {
  const bool is_short = group_size == 16;
  const auto round = is_short ? round_groups<16> : round_groups<32>;
  const int64_t whole = is_short ? depth / 16 : depth / 32;
  if (!round(row, whole, to, to_stride)) return false;
  if (whole * group_size == depth) return true;
  float padded[RoundedGroup::kMostCodes] = {};
  std::copy(row + whole * group_size, row + depth, padded);
  return round(padded, 1, to + whole * to_stride, 0);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

bool round_row(const float* row, int64_t depth, int64_t group_size, RoundedGroup* to, int64_t to_stride) {
  return TENSORGRAFT_DISPATCH(round_row_leaf)(row, depth, group_size, to, to_stride);
}

}  // namespace tensorgraft
#endif
