#include "kernels/conv/pixel_runs.h"

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/pixel_runs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// Calls `visit(tag, at)` for whole vectors from `at` on, and then for ever narrower ones up to `length`.
template <size_t kWidth = kLanes, class Visit>
HWY_INLINE void in_narrowing_vectors(int64_t at, int64_t length, Visit visit) {
  for (; at + static_cast<int64_t>(kWidth) <= length; at += kWidth) visit(hn::CappedTag<float, kWidth>(), at);
  if constexpr (kWidth > 1) {
    if (at < length) in_narrowing_vectors<(kWidth > 4 ? kWidth / 2 : 1)>(at, length, visit);
  }
}

}  // namespace

void add_runs_leaf(const float* in, int64_t in_stride, int64_t runs, int64_t length, float* sums,
                   int64_t sum_stride) {
  if (length == 1) {
    for (int64_t i = 0; i < runs; ++i) sums[i * sum_stride] += in[i * in_stride];
    return;
  }
  for (; runs > 0; --runs, in += in_stride, sums += sum_stride) {
    in_narrowing_vectors(0, length, [=](auto d, int64_t at) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(d, sums + at), hn::LoadU(d, in + at)), d, sums + at);
    });
  }
}

void scale_runs_leaf(const float* in, const float* factors, int64_t runs, int64_t length, float* out) {
  for (; runs > 0; --runs, in += length, out += length) {
    in_narrowing_vectors(0, length, [=](auto d, int64_t at) HWY_ATTR {
      hn::StoreU(hn::Mul(hn::LoadU(d, in + at), hn::LoadU(d, factors + at)), d, out + at);
    });
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void add_runs(const float* in, int64_t in_stride, int64_t runs, int64_t length, float* sums,
              int64_t sum_stride) {
  TENSORGRAFT_DISPATCH(add_runs_leaf)(in, in_stride, runs, length, sums, sum_stride);
}

void scale_runs(const float* in, const float* factors, int64_t runs, int64_t length, float* out) {
  TENSORGRAFT_DISPATCH(scale_runs_leaf)(in, factors, runs, length, out);
}

}  // namespace tensorgraft
#endif
