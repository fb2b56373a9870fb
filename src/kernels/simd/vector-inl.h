// Float vectors and the arithmetic that several leaf loops share. Included once for each SIMD target.

#if defined(TENSORGRAFT_KERNELS_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_VECTOR_INL
#undef TENSORGRAFT_KERNELS_VECTOR_INL
#else
#define TENSORGRAFT_KERNELS_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

/// The vectors across a packed panel. Six rows of sums, one row of the panel and one broadcast must fit the
/// registers: 6 * 2 + 2 + 1 of AVX2's 16, and 6 * 4 + 4 + 1 of the 32 that AVX-512 and NEON have.
inline constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, Floats(), to); }

/// Reads only `count` floats. The other lanes get `fill`.
HWY_INLINE Vector load_first(const float* from, int64_t count, float fill = 0) {
#if HWY_MEM_OPS_MIGHT_FAULT
  Vector v = splat(fill);
  const Vector lane = hn::Iota(Floats(), 0);
  for (int64_t i = 0; i < count; ++i)
    v = hn::IfThenElse(hn::Eq(lane, splat(static_cast<float>(i))), splat(from[i]), v);
  return v;
#else
  const auto mask = hn::FirstN(Floats(), count);
  return hn::IfThenElse(mask, hn::MaskedLoad(mask, Floats(), from), splat(fill));
#endif
}

HWY_INLINE void store_first(Vector v, float* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN float lanes[kLanes];
  store(v, lanes);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
#else
  hn::BlendedStore(v, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

HWY_INLINE float sum_of(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }
HWY_INLINE float max_of(Vector v) { return hn::GetLane(hn::MaxOfLanes(Floats(), v)); }

// These three compare and select, so that a NaN stays a NaN on every target.
HWY_INLINE Vector relu(Vector x) { return hn::IfThenZeroElse(hn::Lt(x, splat(0)), x); }
HWY_INLINE Vector at_least(Vector x, Vector low) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Max(low, x);  // x86 returns the second operand if either is NaN.
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}
HWY_INLINE Vector at_most(Vector x, Vector high) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

/// c0 + x * (c1 + x * (...))
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

/// Adding this rounds a small float to an integer n, and leaves n + 127 in the low bits of the sum.
inline constexpr float kRoundingShift = 12582912.0F + 127;
inline constexpr float kLog2E = 1.44269504F;

/// 2^n from n + kRoundingShift, for n in [-126, 127]; 0 for n = -127.
HWY_INLINE Vector power_of_two(Vector shifted) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
}

/// 2^x for x up to 127, within 2 ULP; 0 below about -126. The polynomial is a minimax fit on [-1/2, 1/2].
HWY_INLINE Vector exp2_bounded(Vector x) {
  x = at_least(x, splat(-127));
  const Vector shifted = hn::Add(x, splat(kRoundingShift));
  const Vector rest = hn::Sub(x, hn::Sub(shifted, splat(kRoundingShift)));
  return hn::Mul(
      polynomial(rest, 1, 0.693146978F, 0.24022242F, 0.0555073377F, 0.00967152039F, 0.00132647461F),
      power_of_two(shifted));
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
