#pragma once

#include <cstdint>

namespace tensorgraft {

/// An image that is read between its pixels, as GridSample does in its linear mode.
struct SampledImage {
  struct Axis {
    int64_t size;    ///< Not zero.
    int64_t stride;  ///< Not negative.
  };

  const float* data;
  Axis rows;
  Axis columns;
  Axis channels;
  bool aligns_corners;
  bool repeats_border;  ///< Otherwise all is zero outside.
};

/// `grid` has an x and a y for each point, with the image between -1 and 1. A point's channels go to `out`,
/// `channel_stride` apart, and the points lie `point_stride` apart.
void sample_bilinearly(const SampledImage& image, const float* grid, int64_t points, float* out,
                       int64_t point_stride, int64_t channel_stride);

}  // namespace tensorgraft
