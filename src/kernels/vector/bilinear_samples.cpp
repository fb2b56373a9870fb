#include "kernels/vector/bilinear_samples.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/bilinear_samples.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// The two pixels along an axis between which a point lies. One that is outside has a negative offset.
struct Neighbours {
  int64_t offsets[2];
  float weights[2];
};

HWY_INLINE Neighbours neighbours_of(float coordinate, const SampledImage::Axis& axis,
                                    const SampledImage& image) {
  const double share = (double{coordinate} + 1) / 2;
  const auto size = static_cast<double>(axis.size);
  const auto at = static_cast<float>(image.aligns_corners ? share * (size - 1) : share * size - 0.5);
  if (HWY_UNLIKELY(std::isnan(at))) return {{0, -1}, {at, 0}};
  const float bounded = std::clamp(at, -0x1p50F, 0x1p50F);
  const float floor = std::floor(bounded);
  Neighbours result = {{}, {1 - (bounded - floor), bounded - floor}};
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) {
    const int64_t index = static_cast<int64_t>(floor) + i;
    const int64_t inside = std::clamp<int64_t>(index, 0, axis.size - 1);
    result.offsets[i] = image.repeats_border || inside == index ? inside * axis.stride : -1;
  }
  return result;
}

}  // namespace

void sample_bilinearly_leaf(const SampledImage& image, const float* grid, int64_t points, float* out,
                            int64_t point_stride, int64_t channel_stride) {
  const int64_t channels = image.channels.size;
  const bool has_vectors = channels >= kLanes && image.channels.stride == 1 && channel_stride == 1;
  for (; points > 0; --points, grid += 2, out += point_stride) {
    const Neighbours x = neighbours_of(grid[0], image.columns, image);
    const Neighbours y = neighbours_of(grid[1], image.rows, image);
    // Pixels outside are left out, rather than given no weight, which an infinity would survive.
    const float* pixels[4];
    float weights[4];
    int taps = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const bool is_inside = (y.offsets[i / 2] | x.offsets[i % 2]) >= 0;
      pixels[taps] = image.data + (is_inside ? y.offsets[i / 2] + x.offsets[i % 2] : 0);
      weights[taps] = y.weights[i / 2] * x.weights[i % 2];
      taps += is_inside ? 1 : 0;
    }
    if (has_vectors) {
      for (int64_t next = 0; next < channels; next += kLanes) {
        const int64_t channel = std::min(next, channels - kLanes);
        Vector sum = splat(0);
        for (int i = 0; i < taps; ++i) sum = hn::MulAdd(splat(weights[i]), load(pixels[i] + channel), sum);
        store(sum, out + channel);
      }
      continue;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      float sum = 0;
      for (int i = 0; i < taps; ++i) sum += weights[i] * pixels[i][channel * image.channels.stride];
      out[channel * channel_stride] = sum;
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void sample_bilinearly(const SampledImage& image, const float* grid, int64_t points, float* out,
                       int64_t point_stride, int64_t channel_stride) {
  TENSORGRAFT_DISPATCH(sample_bilinearly_leaf)(image, grid, points, out, point_stride, channel_stride);
}

}  // namespace tensorgraft
#endif
