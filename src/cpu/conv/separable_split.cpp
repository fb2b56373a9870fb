#include "cpu/conv/separable_split.h"

#include <algorithm>
#include <cmath>

#include "kernels/conv/depthwise.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

// What moving a float costs, in the multiplications that a core could have done meanwhile.
constexpr double kFilterCost = 8;   // From the shared cache, partly hidden by prefetching.
constexpr double kImageCost = 128;  // Written by one core and read by another.

/// One thread's work up to the depthwise result, if it has one of so many bands and so many channels.
double front_cost(const SeparableSizes& s, int64_t bands, int64_t channels) {
  const int64_t lines = divide_up(s.lines(), bands);
  const int64_t made = s.most_read(lines) * s.window.input[1];
  const int64_t taps = lines * s.window.output[1] * element_count(s.window.kernel);
  return (static_cast<double>(s.widening_depth) * (static_cast<double>(made) + kFilterCost) +
          static_cast<double>(taps)) *
         static_cast<double>(channels);
}

/// The work of the last convolution on so many lines and channels.
double narrowing_cost(const SeparableSizes& s, double lines, int64_t channels) {
  return static_cast<double>(s.outputs * channels) *
         (lines * static_cast<double>(s.window.output[1]) + kFilterCost);
}

}  // namespace

int64_t SeparableSizes::first_read(int64_t line) const {
  const int64_t y = line % window.output[0] * window.strides[0] - window.pads_begin[0];
  return line / window.output[0] * window.input[0] + std::clamp<int64_t>(y, 0, window.input[0]);
}

int64_t SeparableSizes::end_read(int64_t line) const {
  const int64_t y = line % window.output[0] * window.strides[0] - window.pads_begin[0] + window.kernel[0];
  return line / window.output[0] * window.input[0] + std::clamp<int64_t>(y, 0, window.input[0]);
}

int64_t SeparableSizes::most_read(int64_t count) const {
  int64_t most = 0;
  for (int64_t line = 0; line < window.output[0]; ++line)
    most = std::max(most, end_read(std::min(lines(), line + count) - 1) - first_read(line));
  return most;
}

int64_t SeparableSplit::first_channel(int64_t slice) const {
  return slice < slices ? panels * slice / slices * panel_width() : channels;
}

// The last panel takes in a remainder that is too narrow for the depthwise kernel.
SeparableSplit::SeparableSplit(const SeparableSizes& s, int threads)
    : channels(s.channels),
      panels(s.can_slice ? (channels - DepthwiseLine::kLeastChannels) / panel_width() + 1 : 1) {
  const double lines_each = static_cast<double>(s.lines()) / threads;
  const double cost_of_moving_a_channel = lines_each * static_cast<double>(s.window.output[1]) * kImageCost;
  double least = INFINITY;
  const auto consider = [&](double cost, int64_t down, int64_t across, bool within) {
    if (cost >= least) return;
    least = cost;
    bands = down;
    slices = across;
    narrows = within;
  };
  for (int64_t across = 1; across <= std::min<int64_t>(threads, panels); ++across) {
    const int64_t down = std::min(threads / across, s.lines());
    const int64_t slice =
        across == 1 ? channels : std::min(channels, divide_up(panels, across) * panel_width());
    const double front = front_cost(s, down, slice);
    if (s.outputs > 0 && (across == 1 || s.can_sum)) {
      const double sums = across > 1 ? static_cast<double>(across * s.outputs) * cost_of_moving_a_channel : 0;
      consider(front + narrowing_cost(s, static_cast<double>(divide_up(s.lines(), down)), slice) + sums, down,
               across, true);
    }
    const double moves = s.outputs > 0 ? static_cast<double>(channels) * cost_of_moving_a_channel : 0;
    // Slices that share nothing may as well be single panels.
    consider(front + narrowing_cost(s, lines_each, channels) + moves, down, across > 1 ? panels : 1, false);
  }
  // Finer bands let one thread help another that was held up, and are taken if they cost next to nothing.
  constexpr double kNextToNothing = 1.03;
  if (threads > 1 && s.lines() >= 4 * bands &&
      2 * front_cost(s, 2 * bands, channels) < kNextToNothing * front_cost(s, bands, channels)) {
    bands *= 2;
  }
  for (int64_t slice = 0; slice < slices; ++slice)
    widest_slice = std::max(widest_slice, first_channel(slice + 1) - first_channel(slice));

  // The lines in hand take a quarter of the second-level cache, unless they would then be too few rows to
  // repay reading the filters.
  constexpr int64_t kLeastRows = 16 * kTileRows;
  const int64_t line_floats =
      (std::min(s.window.strides[0], s.window.input[0]) * s.window.input[1] + s.window.output[1]) *
      widest_slice;
  const int64_t fitting = level2_cache_bytes() / 4 / static_cast<int64_t>(sizeof(float)) / line_floats;
  const int64_t band = divide_up(s.lines(), bands);
  step = divide_up(band, divide_up(band, std::max(fitting, divide_up(kLeastRows, s.window.output[1]))));
  if (s.widening_depth > 0) ring_lines = std::max<int64_t>(1, s.most_read(step));
}

}  // namespace tensorgraft
