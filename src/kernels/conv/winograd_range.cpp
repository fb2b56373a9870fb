#include "kernels/conv/winograd_range.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/arrays/vector_loop.h"
#include "kernels/gemm/gemm_panel.h"

namespace tensorgraft {
namespace {

/// Such weights, as whole numbers and box filters are, give exact sums with whole inputs.
bool is_fixed_point(float w) { return w * 4096 == std::trunc(w * 4096); }

constexpr int64_t kTaps = 9;

/// A number for each filter of the widest panel.
using Lanes = std::array<float, 64>;

/// Between the energies of a filter's taps, of which the strongest may lie on the padding.
constexpr float kMostTapSpread = 16384;

/// A tile has four times a window's energy where it is even. At this many times, its errors are eight times
/// the usual ones.
constexpr float kMostSpread = 256;

/// Between these, squares neither vanish nor overflow, and nor do the transforms.
constexpr float kLeastEnergy = 1e-30F;
constexpr float kMostEnergy = 1e30F;

bool is_zeros(const float* pixel, int64_t channels) {
  const auto* bytes = reinterpret_cast<const std::byte*>(pixel);
  return *pixel == 0 && std::memcmp(bytes, bytes + sizeof(float), (channels - 1) * sizeof(float)) == 0;
}

}  // namespace

bool survey_filters(const PackedMatrix& filters, int64_t taps, float* gains) {
  const int64_t inputs = filters.depth() / taps;
  const int64_t width = panel_width();
  std::fill_n(gains, inputs, 0.0F);
  bool are_fixed_point = true;
  for (int64_t column = 0; column < filters.columns(); column += width) {
    Lanes zeros{};
    std::vector<Lanes> by_tap(taps);
    for (int64_t input = 0; input < inputs; ++input) {
      Lanes squares{};
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float* row = filters.panel(column, tap * inputs + input);
        vector_loop(width, [&, row, of_tap = by_tap[tap].data()](int64_t i) {
          squares[i] += row[i] * row[i];
          of_tap[i] += row[i] * row[i];
          zeros[i] += row[i] == 0 ? 1.0F : 0.0F;
        });
        are_fixed_point = are_fixed_point && std::all_of(row, row + width, is_fixed_point);
      }
      for (int64_t half = width / 2; half > 0; half /= 2)
        vector_loop(half, [&, half](int64_t i) { squares[i] += squares[half + i]; });
      gains[input] += squares[0];
    }
    for (int64_t i = 0; i < width; ++i) {
      float least = INFINITY;
      float most = 0;
      for (const Lanes& energies : by_tap) {
        least = std::min(least, energies[i]);
        most = std::max(most, energies[i]);
      }
      const bool is_sparse = 4 * zeros[i] > static_cast<float>(filters.depth());
      // A filter that has died in training gives next to nothing either way.
      if (most > kLeastEnergy && (is_sparse || least < most / kMostTapSpread)) return false;
    }
  }
  const float total = std::accumulate(gains, gains + inputs, 0.0F);
  if (are_fixed_point || !(total > kLeastEnergy && total < kMostEnergy)) return false;
  for (int64_t input = 0; input < inputs; ++input) gains[input] /= total;
  return true;
}

bool is_even_tile(const WinogradPixels& pixels, int64_t channels, const float* gains, float energy,
                  int64_t rows, int64_t columns) {
  if (!(energy < kMostEnergy)) return false;
  if (energy < kLeastEnergy)
    return std::all_of(pixels.begin(), pixels.end(), [&](const float* p) { return is_zeros(p, channels); });
  const auto energy_at = [&](int64_t y, int64_t x) {
    return pixel_energy(pixels[y * kWinogradInput + x], channels, gains);
  };
  const float least = energy / kMostSpread;

  // Every window holds one of the central pixels, which nearly always settle it.
  bool centre_suffices = true;
  const auto first = [](int64_t windows) { return std::min<int64_t>(windows, 2); };
  const auto last = [&](int64_t windows) { return windows == kWinogradOutput ? 3 : first(windows); };
  for (int64_t y = first(rows); y <= last(rows); ++y) {
    for (int64_t x = first(columns); x <= last(columns); ++x)
      centre_suffices = centre_suffices && energy_at(y, x) >= least;
  }
  if (centre_suffices) return true;

  std::array<float, kWinogradPlanes> energies;
  for (int64_t i = 0; i < kWinogradPlanes; ++i)
    energies[i] = energy_at(i / kWinogradInput, i % kWinogradInput);
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      float window = 0;
      for (int64_t tap = 0; tap < kTaps; ++tap)
        window += energies[(y + tap / 3) * kWinogradInput + x + tap % 3];
      if (window < least) return false;
    }
  }
  return true;
}

void find_uneven_tiles(const LineInput& input, const LineScheme& scheme, int64_t tiles, int64_t windows,
                       float* energies, bool* is_uneven) {
  constexpr int64_t kTile = LineScheme::kTile;
  float* sums = energies + kTile * (tiles + scheme.chunks);
  std::copy_n(energies, kTile * tiles, sums);
  for (int64_t tap = 1; tap < scheme.taps; ++tap)
    vector_loop(kTile * tiles, [sums, from = energies + tap](int64_t i) { sums[i] += from[i]; });
  for (int64_t first = 0; first < kTile * tiles; first += kTile) {
    // The first and last windows cover all that is summed, in twice a window's energy where it is even.
    float energy = sums[first] + sums[first + kTile - 1];
    for (int64_t i = scheme.taps + kTile - 1; i < scheme.span(); ++i) energy += energies[first + i];
    float least = INFINITY;
    for (int64_t i = first; i < std::min(first + kTile, windows); ++i) least = std::min(least, sums[i]);
    bool is_even = energy < kMostEnergy && least * (kMostSpread / 2) >= energy;
    if (energy < kLeastEnergy) {
      is_even = true;
      for (int64_t i = first; is_even && i < first + scheme.span(); ++i)
        is_even = is_zeros(input.pixel(i), input.channels);
    }
    is_uneven[first / kTile] = !is_even;
  }
}

}  // namespace tensorgraft
