#pragma once

#include <array>
#include <cstdint>

#include "kernels/gemm/epilogue.h"

// Winograd's F(4x4, 3x3): a 4x4 tile of a 3x3 convolution from 36 products for each pair of channels in place
// of 144. Inputs, filters and results are each transformed between a tile and 36 "planes".

namespace tensorgraft {

inline constexpr int64_t kWinogradOutput = 4;
inline constexpr int64_t kWinogradInput = 6;
inline constexpr int64_t kWinogradPlanes = kWinogradInput * kWinogradInput;

/// The fewest channels that the transforms accept: the widest vector.
inline constexpr int64_t kWinogradLeastChannels = 16;

/// Transforms `count` filters, whose tap t is the run at `taps + t * tap_stride`, to runs `stride` apart.
void winograd_filters(const float* taps, int64_t tap_stride, int64_t count, float* planes, int64_t stride);

/// The 6x6 channels-last pixels of one tile.
using WinogradPixels = std::array<const float*, kWinogradPlanes>;

/// Transforms a tile to runs `stride` apart. Returns the sum of its pixels' energies.
float winograd_input(const WinogradPixels& pixels, int64_t channels, const float* gains, float* planes,
                     int64_t stride);

/// The sum over the channels of `gains * pixel * pixel`, in which a few channels may count twice.
float pixel_energy(const float* pixel, int64_t channels, const float* gains);

/// Where a tile's results go. The residual lies as the output does.
struct WinogradTile {
  float* out;
  int64_t pixel_stride;
  int64_t line_stride;
  int64_t rows;  ///< Fewer than 4 at the image's edge.
  int64_t columns;
  int64_t channels;
};

/// Turns the products' planes back into pixels. The epilogue has no scale.
void winograd_output(const float* planes, int64_t stride, const WinogradTile& tile, const Epilogue& epilogue);

}  // namespace tensorgraft
