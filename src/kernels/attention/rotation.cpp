#include "kernels/attention/rotation.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/rotation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

void rotate_leaf(const Rotation& r, const float* from, const float* cos, const float* sin, float* to) {
  const int64_t whole = r.pairs / kLanes * kLanes;
  // Where the first of pair i lies, over i, and how far on the second does.
  const int64_t step = r.is_interleaved ? 2 : 1;
  const int64_t apart = r.is_interleaved ? 1 : r.pairs;
  for (int64_t head = 0; head < r.heads; ++head, from += r.from_stride, to += r.to_stride) {
    for (int64_t i = 0; i < whole; i += kLanes) {
      Vector a = load(from + i);
      Vector b = load(from + i + r.pairs);
      if (r.is_interleaved) hn::LoadInterleaved2(Floats(), from + 2 * i, a, b);
      const Vector first = hn::NegMulAdd(load(sin + i), b, hn::Mul(load(cos + i), a));
      const Vector second = hn::MulAdd(load(sin + i), a, hn::Mul(load(cos + i), b));
      if (r.is_interleaved) {
        hn::StoreInterleaved2(first, second, Floats(), to + 2 * i);
      } else {
        store(first, to + i);
        store(second, to + i + r.pairs);
      }
    }
    for (int64_t i = whole; i < r.pairs; ++i) {
      const float a = from[i * step];
      const float b = from[i * step + apart];
      to[i * step] = cos[i] * a - sin[i] * b;
      to[i * step + apart] = sin[i] * a + cos[i] * b;
    }
    std::copy(from + 2 * r.pairs, from + r.head_size, to + 2 * r.pairs);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void Rotation::apply(const float* from, const float* cos, const float* sin, float* to) const {
  TENSORGRAFT_DISPATCH(rotate_leaf)(*this, from, cos, sin, to);
}

}  // namespace tensorgraft
#endif
