#include "kernels/simd/simd.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/fail.h"
#include "core/nearest.h"

namespace tensorgraft {
namespace {

std::atomic<SimdTarget>& chosen_target() {
  static std::atomic<SimdTarget> chosen = [] {
    const std::string_view limit = simd_limit();
    const std::vector<SimdTarget> targets = supported_simd_targets();
    for (const SimdTarget target : targets) {
      if (name_of(target) == (limit == "avx_vnni" ? "avx2" : limit)) return target;
    }
    return targets.back();
  }();
  return chosen;
}

}  // namespace

std::string_view simd_limit() {
  const char* variable = std::getenv("TENSORGRAFT_SIMD");
  if (variable == nullptr || *variable == '\0') return {};
  const std::vector<std::string> words = {
      "baseline", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_emulated_bf16", "avx512_bf16"};
  if (std::find(words.begin(), words.end(), variable) != words.end()) return variable;
  fail("TENSORGRAFT_SIMD cannot be '{}'{}", variable, nearest_names(variable, words));
}

std::string_view name_of(SimdTarget target) {
  return target == SimdTarget::kAvx512 ? "avx512" : target == SimdTarget::kAvx2 ? "avx2" : "baseline";
}

std::vector<SimdTarget> supported_simd_targets() {
  std::vector<SimdTarget> targets = {SimdTarget::kBaseline};
#ifdef __x86_64__
  // These also check that the system saves the wide registers. Every CPU with AVX2 and FMA has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return targets;
  }
  targets.push_back(SimdTarget::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    targets.push_back(SimdTarget::kAvx512);
  }
#endif
  return targets;
}

SimdTarget simd_target() { return chosen_target().load(std::memory_order_relaxed); }

void set_simd_target(SimdTarget target) { chosen_target() = target; }

int64_t level2_cache_bytes() {
  static const int64_t bytes = [] {
    int64_t reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, 2 << 20) : int64_t{512} << 10;
  }();
  return bytes;
}

}  // namespace tensorgraft
