#pragma once

#include <algorithm>
#include <cstdint>

#include "core/shape.h"
#include "core/threads.h"

namespace tensorgraft {

/// How a product in lower precision is cut up. Its tasks each decode or locate their operands first, so
/// fewer and larger tasks do less work.
struct PanelRegions {
  /// The rows of sums that every tile of these products keeps in registers.
  static constexpr int64_t kTileHeight = 6;

  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t most_rows;  ///< Of a region.
  int64_t width;      ///< Of a panel.
  /// Whether threads divide the rows between them, and each reads the whole of the right operand.
  bool shares_rows = false;
  int64_t band_step = kTileHeight;  ///< Regions start at multiples of so many rows.

  /// Calls `visit(row, rows, column, column_end)` on regions of whole panels.
  template <class Visit>
  void for_each(const Threads& threads, Visit visit) const {
    if (rows == 0 || columns == 0) return;
    // About two microseconds of work.
    constexpr double kLeastMultiplies = 1 << 18;
    constexpr int64_t kTasksPerThread = 4;
    const int64_t tiles = divide_up(rows, band_step);
    const int64_t panels = divide_up(columns, width);
    const double multiplies =
        static_cast<double>(round_up(rows, kTileHeight) * columns) * static_cast<double>(depth);
    const int count = multiplies < 2 * kLeastMultiplies ? 1 : threads.count();
    const int64_t wanted = count == 1 ? 1 : count * kTasksPerThread;
    int64_t bands = divide_up(tiles, std::max<int64_t>(1, most_rows / band_step));
    if (shares_rows) bands = round_up(std::max(bands, wanted), count);
    if (panels % count != 0 && panels < wanted) bands = round_up(bands, count);
    bands = std::min(bands, tiles);
    int64_t strips = bands >= wanted && bands % count == 0 ? 1 : round_up(divide_up(wanted, bands), count);
    // A run can be stopped only between tasks, so none is much over five milliseconds.
    constexpr double kMostMultiplies = 1 << 29;
    const auto needed = static_cast<int64_t>(multiplies / kMostMultiplies) / bands;
    strips = std::min(panels, std::max(strips, needed));
    Threads(count).for_each(bands * strips, [&](int64_t task) {
      const int64_t band = task / strips;
      const int64_t strip = task % strips;
      const int64_t row = tiles * band / bands * band_step;
      const int64_t row_end = std::min(rows, tiles * (band + 1) / bands * band_step);
      visit(row, row_end - row, panels * strip / strips * width,
            std::min(columns, panels * (strip + 1) / strips * width));
    });
  }
};

}  // namespace tensorgraft
