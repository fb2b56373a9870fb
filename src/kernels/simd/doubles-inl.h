// Vectors of doubles, in which floats are summed. Included once for each SIMD target.

#if defined(TENSORGRAFT_KERNELS_DOUBLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_DOUBLES_INL
#undef TENSORGRAFT_KERNELS_DOUBLES_INL
#else
#define TENSORGRAFT_KERNELS_DOUBLES_INL
#endif

#include <type_traits>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

using Doubles = hn::ScalableTag<double>;

/// A float for each lane of `d`, whose own are floats or doubles. `from` may be unaligned.
template <class D>
HWY_INLINE hn::Vec<D> load_floats_as(D d, const float* from) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), from));
  }
}

/// A value beyond the range of floats becomes an infinity.
template <class D>
HWY_INLINE auto rounded_to_floats([[maybe_unused]] D d, hn::Vec<D> x) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Where Highway emulates vectors, it saturates at the largest float.
  HWY_ALIGN double wide[hn::MaxLanes(D())];
  HWY_ALIGN float lanes[hn::MaxLanes(D())];
  hn::Store(x, d, wide);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) lanes[i] = static_cast<float>(wide[i]);
  return hn::LoadU(hn::Rebind<float, D>(), lanes);
#else
  return hn::DemoteTo(hn::Rebind<float, D>(), x);
#endif
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
