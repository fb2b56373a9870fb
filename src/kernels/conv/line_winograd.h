#pragma once

#include <array>
#include <cstdint>

#include "kernels/gemm/epilogue.h"

// Winograd's method along one axis: four neighbouring outputs from six to eight products for each pair of
// channels. A long kernel is cut into chunks that start four taps apart, as tiles do, so that one transform
// of the input serves every chunk. A transformed tile is a run of channels for each point.

namespace tensorgraft {

/// How a kernel of three or more taps is cut up.
struct LineScheme {
  static constexpr int64_t kTile = 4;
  static constexpr int64_t kMostChunkTaps = 5;

  explicit LineScheme(int64_t taps);

  /// The pixels that a tile's results are made from. Beyond the last window they cancel out.
  int64_t span() const { return kTile * (chunks - 1) + points; }
  int64_t taps_of(int64_t chunk) const { return chunk + 1 < chunks ? kTile : taps - kTile * chunk; }
  /// What each tap of a chunk contributes to the transformed filter at a point.
  std::array<float, kMostChunkTaps> filter_weights(int64_t point) const;

  int64_t taps;
  int64_t chunks;
  int64_t points;
};

/// Tiles of a channels-last line, which has at least `kWinogradLeastChannels`. Strides are in floats.
struct LineInput {
  /// Pixel i of the tiles, or `zeros` if that lies outside the line.
  const float* pixel(int64_t i) const {
    const int64_t position = first + i * step;
    return static_cast<uint64_t>(position) < static_cast<uint64_t>(length) ? line + position * stride : zeros;
  }

  /// Transforms `tiles` tiles, and gives the `pixel_energy` of each pixel that they read.
  void transform(int64_t points, int64_t tiles, float* to, int64_t tile_stride, float* energies) const;

  const float* line = nullptr;
  int64_t stride = 0;
  int64_t length = 0;
  int64_t first = 0;  ///< Negative in the padding.
  int64_t step = 1;   ///< The dilation.
  int64_t channels = 0;
  const float* zeros = nullptr;
  const float* gains = nullptr;
};

/// Where the results of a line's tiles go.
struct LineOutput {
  /// Turns the products back into pixels. The epilogue has no scale.
  void transform(int64_t points, const float* products, int64_t tile_stride, const Epilogue& epilogue) const;

  float* out = nullptr;
  int64_t stride = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
};

}  // namespace tensorgraft
