#pragma once

#include <algorithm>
#include <cstdint>

#include "core/shape.h"
#include "core/threads.h"
#include "kernels/gemm_panel.h"

namespace tensorgraft {

/// Shares out a product whose tasks each decode their operands first, so that fewer and larger tasks do less
/// work. `visit(row, rows, column, column_end)` gets at most `most_rows` rows and whole panels of `width`.
template <class Visit>
void for_each_panel_region(int64_t rows, int64_t columns, int64_t depth, int64_t most_rows, int64_t width,
                           const Threads& threads, Visit visit) {
  if (rows == 0 || columns == 0) return;
  // About two microseconds of work.
  constexpr double kLeastMultiplies = 1 << 18;
  constexpr int kTasksPerThread = 4;
  const int64_t tiles = divide_up(rows, kTileRows);
  const int64_t panels = divide_up(columns, width);
  const double multiplies = static_cast<double>(tiles * kTileRows * columns) * static_cast<double>(depth);
  const int count = multiplies < 2 * kLeastMultiplies ? 1 : threads.count();
  const int64_t bands = divide_up(tiles, std::max<int64_t>(1, most_rows / kTileRows));
  const int64_t strips =
      count == 1 ? 1 : std::min(panels, round_up(divide_up(count * kTasksPerThread, bands), count));
  Threads(count).for_each(bands * strips, [&](int64_t task) {
    const int64_t band = task / strips;
    const int64_t strip = task % strips;
    const int64_t row = tiles * band / bands * kTileRows;
    const int64_t row_end = std::min(rows, tiles * (band + 1) / bands * kTileRows);
    visit(row, row_end - row, panels * strip / strips * width,
          std::min(columns, panels * (strip + 1) / strips * width));
  });
}

}  // namespace tensorgraft
