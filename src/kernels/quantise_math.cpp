#include "kernels/quantise_math.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantise_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

// Each keeps `bound` if `x` is NaN.
HWY_INLINE Vector lower(Vector bound, Vector x) { return at_most(bound, x); }
HWY_INLINE Vector higher(Vector bound, Vector x) { return at_least(bound, x); }

/// Signed codes are worked on as unsigned ones, which differ from them by 128 and so in the top bit.
uint8_t flip_of(ByteCoding coding) { return coding.is_signed ? 0x80 : 0; }

/// Applies `convert` to each whole vector, and to a padded copy of what is left.
template <class From, class To, class Convert>
HWY_INLINE void convert_all(const From* in, To* out, int64_t count, Convert convert) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) convert(in + i, out + i);
  if (i == count) return;
  From last_in[kLanes] = {};
  To last_out[kLanes];
  std::memcpy(last_in, in + i, (count - i) * sizeof(From));
  convert(last_in, last_out);
  std::memcpy(out + i, last_out, (count - i) * sizeof(To));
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

void quantise_bytes_leaf(ByteCoding coding, const float* in, uint8_t* out, int64_t count) {
  const uint8_t flip = flip_of(coding);
  const int zero = coding.zero_point ^ flip;
  const Vector scale = splat(coding.scale);
  const Vector lowest = splat(static_cast<float>(-zero));
  const Vector highest = splat(static_cast<float>(255 - zero));
  convert_all(in, out, count, [&](const float* from, uint8_t* to) HWY_ATTR {
    // Multiplying by the reciprocal would round some values to the neighbouring code.
    const Vector clamped = lower(highest, higher(lowest, hn::Div(load(from), scale)));
    const auto codes = hn::Add(hn::NearestInt(clamped), hn::Set(Words(), zero));
    hn::StoreU(hn::Xor(hn::DemoteTo(Bytes(), codes), hn::Set(Bytes(), flip)), Bytes(), to);
  });
}

void dequantise_bytes_leaf(ByteCoding coding, const uint8_t* in, float* out, int64_t count) {
  const uint8_t flip = flip_of(coding);
  const auto zero = hn::Set(Words(), coding.zero_point ^ flip);
  const Vector scale = splat(coding.scale);
  convert_all(in, out, count, [&](const uint8_t* from, float* to) HWY_ATTR {
    const auto codes = hn::PromoteTo(Words(), hn::Xor(hn::LoadU(Bytes(), from), hn::Set(Bytes(), flip)));
    store(hn::Mul(hn::ConvertTo(Floats(), hn::Sub(codes, zero)), scale), to);
  });
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

FloatRange range_with_zero(const float* values, int64_t count) {
  return TENSORGRAFT_DISPATCH(range_with_zero_leaf)(values, count);
}

void quantise_bytes(ByteCoding coding, const float* in, uint8_t* out, int64_t count) {
  TENSORGRAFT_DISPATCH(quantise_bytes_leaf)(coding, in, out, count);
}

void dequantise_bytes(ByteCoding coding, const uint8_t* in, float* out, int64_t count) {
  TENSORGRAFT_DISPATCH(dequantise_bytes_leaf)(coding, in, out, count);
}

}  // namespace tensorgraft
#endif
