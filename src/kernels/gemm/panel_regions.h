#pragma once

#include <cstdint>

#include "core/threads/threads.h"

namespace tensorgraft {

/// The rows of a product that a micro-kernel of any precision holds in registers.
inline constexpr int64_t kTileRows = 6;

/// A rectangle of a product's result, of whole panels.
struct Region {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t column_end;
};

/// Is called once for each row of a result, in ranges from `first` up to `last`, when they are complete.
using RowFinisher = FunctionRef<void(int64_t first, int64_t last)>;

/// Cuts a product of any precision into bands of rows and strips of panels, and shares them out.
struct PanelRegions {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t most_rows;  ///< Of a region, so that they stay in the cache while the panels stream past.
  int64_t width;      ///< Of a panel.
  /// Whether threads divide the rows between them, and each reads the whole of the right operand.
  bool shares_rows = false;
  int64_t band_step = kTileRows;  ///< Regions start at multiples of so many rows.
  /// Whether each region decodes or copies an operand first, so that fewer and larger ones do less work.
  bool has_setup = true;

  void for_each(const Threads& threads, FunctionRef<void(const Region&)> visit,
                const RowFinisher* finisher = nullptr) const;
};

}  // namespace tensorgraft
