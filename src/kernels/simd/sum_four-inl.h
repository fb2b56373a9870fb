// Sums across four vectors at once. Included once for each SIMD target.

#if defined(TENSORGRAFT_KERNELS_SUM_FOUR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_SUM_FOUR_INL
#undef TENSORGRAFT_KERNELS_SUM_FOUR_INL
#else
#define TENSORGRAFT_KERNELS_SUM_FOUR_INL
#endif

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

/// Adds the upper half of a vector to the lower until four lanes are left.
template <class Tag>
HWY_INLINE auto fold_to_four(Tag /*tag*/, hn::Vec<Tag> v) {
  if constexpr (hn::MaxLanes(Tag()) <= 4) {
    return v;
  } else {
    const hn::Half<Tag> half;
    return fold_to_four(half, hn::Add(hn::LowerHalf(half, v), UpperHalf(half, v)));
  }
}

/// Writes the sums of four vectors' lanes, times `scale`. They share their shuffles.
HWY_INLINE void sum_four(const Vector (&v)[4], float scale, float* sums) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 4; ++i) sums[i] = scale * sum_of(v[i]);
#else
  const auto fold = [](auto tag, auto a, auto b) HWY_ATTR {
    const auto x = hn::BitCast(tag, a);
    const auto y = hn::BitCast(tag, b);
    return hn::Add(hn::BitCast(Floats(), hn::InterleaveLower(tag, x, y)),
                   hn::BitCast(Floats(), hn::InterleaveUpper(tag, x, y)));
  };
  const Vector blocks =
      fold(hn::Repartition<uint64_t, Floats>(), fold(Floats(), v[0], v[1]), fold(Floats(), v[2], v[3]));
  const hn::FixedTag<float, 4> four;
  hn::StoreU(hn::Mul(fold_to_four(Floats(), blocks), hn::Set(four, scale)), four, sums);
#endif
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
