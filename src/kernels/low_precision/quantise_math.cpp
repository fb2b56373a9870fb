#include "kernels/low_precision/quantise_math.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/quantise_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/codes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

// Each keeps `bound` if `x` is NaN.
HWY_INLINE Vector lower(Vector bound, Vector x) { return at_most(bound, x); }
HWY_INLINE Vector higher(Vector bound, Vector x) { return at_least(bound, x); }

/// `quotient` gives x / scale, and is within the codes' range or nearly so.
template <class Quotient>
HWY_INLINE void quantise_with(ByteCoding coding, const float* in, uint8_t* out, int64_t count,
                              Quotient quotient) {
  convert_all<kCodeWidth>(in, out, count, [&](const float* from, uint8_t* to) HWY_ATTR {
    Vector values[kCodeVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kCodeVectors; ++j) values[j] = quotient(load(from + j * kLanes));
    store_codes(values, coding.unsigned_zero(), coding.flip(), to);
  });
}

}  // namespace

FloatRange range_with_zero_leaf(const float* values, int64_t count) {
  Vector low = splat(0);
  Vector high = splat(0);
  Vector other_low = low;
  Vector other_high = high;
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    low = lower(low, load(values + i));
    high = higher(high, load(values + i));
    other_low = lower(other_low, load(values + i + kLanes));
    other_high = higher(other_high, load(values + i + kLanes));
  }
  FloatRange range = {-max_of(hn::Neg(lower(low, other_low))), max_of(higher(high, other_high))};
  for (; i < count; ++i) range = {std::min(range.lowest, values[i]), std::max(range.highest, values[i])};
  return range;
}

float largest_magnitude_leaf(const float* values, int64_t count) {
  // Without their signs floats are ordered as their bits are, with NaN above infinity.
  const auto bits = [](Vector x) HWY_ATTR { return hn::BitCast(Sums(), hn::Abs(x)); };
  SumVector largest = hn::Zero(Sums());
  SumVector other = largest;
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    largest = hn::Max(largest, bits(load(values + i)));
    other = hn::Max(other, bits(load(values + i + kLanes)));
  }
  for (; i < count; i += kLanes)
    largest = hn::Max(largest, bits(load_first(values + i, std::min(kLanes, count - i))));
  return hn::GetLane(hn::BitCast(Floats(), hn::MaxOfLanes(Sums(), hn::Max(largest, other))));
}

void quantise_bytes_leaf(ByteCoding coding, const float* in, uint8_t* out, int64_t count) {
  constexpr float kPastCodes = 256;
  const Vector scale = splat(coding.scale);
  if (!HWY_NATIVE_FMA || !(coding.scale > 0x1p-64F && coding.scale < 0x1p64F)) {
    return quantise_with(coding, in, out, count, [&](Vector x) HWY_ATTR {
      return clamp_to_codes(hn::Div(x, scale), splat(-kPastCodes), splat(kPastCodes));
    });
  }
  // The reciprocal alone would round some values to the neighbouring code. Two fused multiply-adds correct
  // its product to the quotient, and together cost a third of a division.
  const Vector reciprocal = splat(1 / coding.scale);
  const Vector high = splat(kPastCodes * coding.scale);
  const Vector low = hn::Neg(high);
  quantise_with(coding, in, out, count, [&](Vector x) HWY_ATTR {
    x = clamp_to_codes(x, low, high);
    const Vector near = hn::Mul(x, reciprocal);
    return hn::MulAdd(hn::NegMulAdd(near, scale, x), reciprocal, near);
  });
}

void dequantise_bytes_leaf(ByteCoding coding, const uint8_t* in, float* out, int64_t count) {
  const auto zero = hn::Set(Sums(), coding.unsigned_zero());
  const Vector scale = splat(coding.scale);
  convert_all<kLanes>(in, out, count, [&](const uint8_t* from, float* to) HWY_ATTR {
    store(hn::Mul(hn::ConvertTo(Floats(), hn::Sub(load_codes(from, coding.flip()), zero)), scale), to);
  });
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

FloatRange range_with_zero(const float* values, int64_t count) {
  return TENSORGRAFT_DISPATCH(range_with_zero_leaf)(values, count);
}

float largest_magnitude(const float* values, int64_t count) {
  return TENSORGRAFT_DISPATCH(largest_magnitude_leaf)(values, count);
}

void quantise_bytes(ByteCoding coding, const float* in, uint8_t* out, int64_t count) {
  TENSORGRAFT_DISPATCH(quantise_bytes_leaf)(coding, in, out, count);
}

void dequantise_bytes(ByteCoding coding, const uint8_t* in, float* out, int64_t count) {
  TENSORGRAFT_DISPATCH(dequantise_bytes_leaf)(coding, in, out, count);
}

}  // namespace tensorgraft
#endif
