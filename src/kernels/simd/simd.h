#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tensorgraft {

/// The instruction sets for which leaf loops are compiled. The baseline is NEON on 64-bit Arm.
enum class SimdTarget { kBaseline, kAvx2, kAvx512 };

std::string_view name_of(SimdTarget target);

/// The targets that this CPU can run, best last.
std::vector<SimdTarget> supported_simd_targets();

/// The environment variable TENSORGRAFT_SIMD; empty if it is not set. Throws at a word that it does not have.
std::string_view simd_limit();

/// The best target, or the best up to the one that `simd_limit` names.
SimdTarget simd_target();

/// For tests. A matrix packed under one target must not be used under another.
void set_simd_target(SimdTarget target);

/// The size of one core's second-level cache, from which block sizes are derived.
int64_t level2_cache_bytes();

template <class Function>
Function choose_for_target(Function baseline, Function avx2, Function avx512) {
  const SimdTarget target = simd_target();
  if (target == SimdTarget::kAvx512 && avx512 != nullptr) return avx512;
  return target != SimdTarget::kBaseline && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace tensorgraft

/// In a file that Highway's foreach_target.h compiles, the copy of `function` for the target in use.
/// Highway's own dispatch is not used, as it lives in a library that Debian ships only in shared form.
#define TENSORGRAFT_DISPATCH(function)                                        \
  ::tensorgraft::choose_for_target<decltype(&HWY_STATIC_DISPATCH(function))>( \
      &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))
