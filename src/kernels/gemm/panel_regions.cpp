#include "kernels/gemm/panel_regions.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/arrays/shape.h"

namespace tensorgraft {

void PanelRegions::for_each(const Threads& threads, FunctionRef<void(const Region&)> visit,
                            const RowFinisher* finisher) const {
  if (rows == 0 || columns == 0) return;
  const int64_t tiles = divide_up(rows, band_step);
  const int64_t panels = divide_up(columns, width);
  // Few rows cost as much as a whole tile: loads bound them.
  const double multiplies =
      static_cast<double>(round_up(rows, kTileRows) * columns) * static_cast<double>(depth);
  // A task should be a microsecond or two at least.
  const auto affordable = static_cast<int64_t>(multiplies / (has_setup ? 1 << 18 : 1 << 17));
  const int count = affordable < 2 ? 1 : threads.count();
  const int64_t most_tasks = count == 1 ? 1 : count * (has_setup ? 4 : 8);

  int64_t bands = divide_up(tiles, std::max<int64_t>(1, most_rows / band_step));
  int64_t strips = 1;
  if (has_setup) {
    // The fewest regions that come out even among the threads.
    if (shares_rows) bands = std::max(bands, most_tasks);
    if (shares_rows || (panels % count != 0 && panels < most_tasks)) bands = round_up(bands, count);
    bands = std::min(bands, tiles);
    if (bands < most_tasks || bands % count != 0) strips = round_up(divide_up(most_tasks, bands), count);
    // Such a product can be stopped only between tasks, so none is much over five milliseconds.
    constexpr double kMostMultiplies = 1 << 29;
    strips = std::max(strips, static_cast<int64_t>(multiplies / kMostMultiplies) / bands);
  } else {
    const int64_t wanted = std::clamp<int64_t>(affordable, 1, most_tasks);
    if (shares_rows || bands > 1) bands = round_up(bands, count);
    // Each band reads the right operand again, so a low one is cut only to give every thread something to do.
    constexpr int64_t kLowestBand = 6;
    const int64_t needed = divide_up(std::min<int64_t>(wanted, count), panels);
    bands =
        std::min(tiles, std::max({bands, needed, std::min(divide_up(wanted, panels), tiles / kLowestBand)}));
    // A narrower strip reads nothing again, and the last task of a thread is what the others wait for.
    strips = divide_up(count > 1 && wanted == most_tasks ? 4 * wanted : wanted, bands);
  }
  strips = std::min(strips, panels);

  // Whoever completes a band finishes its rows, unless that would leave threads idle.
  std::array<int, 256> strips_done;
  const bool by_band = finisher != nullptr && bands <= std::ssize(strips_done) && bands >= threads.count();
  if (by_band) std::fill_n(strips_done.begin(), bands, 0);
  Threads(count).for_each(bands * strips, [&](int64_t task) {
    const int64_t band = task / strips;
    const int64_t strip = task % strips;
    const int64_t row = tiles * band / bands * band_step;
    const int64_t row_end = std::min(rows, tiles * (band + 1) / bands * band_step);
    visit({row, row_end - row, panels * strip / strips * width,
           std::min(columns, panels * (strip + 1) / strips * width)});
    if (by_band && ++std::atomic_ref(strips_done[band]) == strips) (*finisher)(row, row_end);
  });
  if (finisher != nullptr && !by_band) threads.for_ranges(rows, 2 * columns, *finisher);
}

}  // namespace tensorgraft
