#pragma once

#include <array>
#include <cstdint>

#include "kernels/gemm/gemm_panel.h"

// The leaf loops of the products that paired_weights.h describes. Of every four terms, the columns of a
// panel's even vectors pair the first two, and those of its odd vectors the last two. Every other four take
// (a0 - b1) (b0 - a1), which has the opposite surplus: so that stays small even if all the numbers are
// positive.

namespace tensorgraft {

/// The rows of a tile. Only AVX2 and AVX-512 have one.
int64_t paired_tile_rows();

/// Between these sums of squares, no step of a paired product overflows or loses anything that counts.
inline constexpr float kLeastEnergy = 0x1p-60F;
inline constexpr float kMostEnergy = 0x1p60F;

/// Sums down each column of a panel.
struct ColumnSurvey {
  using Sums = std::array<float, 64>;

  Sums energy;
  Sums faintest;  ///< The least energy of 16 weights in a row.
  Sums surplus;
  /// Of the distances to a grid: one of about 1/256 of the root mean square, but no coarser than whole
  /// numbers.
  Sums fractions;
  Sums small;  ///< How many weights are under 1/16 of the root mean square,
  Sums tiny;   ///< and how many under 1/4096.
};

/// Also adds to `magnitudes[k]` those of row k, each over its column's root mean square.
void survey_panel(const float* panel, int64_t depth, ColumnSurvey& survey, float* magnitudes);

/// Sums along a row.
struct RowSurvey {
  float energy;
  float presence;                ///< Of its magnitudes, each times its position's presence.
  std::array<float, 2> surplus;  ///< For even and for odd vectors of columns.
};

/// The `next` row is fetched meanwhile.
RowSurvey survey_row(const float* row, const float* next, const float* presence, int64_t depth);

/// Copies a row, times `factor`, into a tile. A tile holds 16 floats of each of its rows in turn.
void pack_tile_row(const float* row, float factor, int64_t depth, float* to);

/// What a tile's sums need to become results.
struct PairedRow {
  int64_t index = 0;  ///< In the result. A tile is filled up with copies of its last row.
  float factor = 1;   ///< Undoes the scaling.
  std::array<float, 2> surplus = {};
};

/// Tiles of rows times a slice of one whole panel.
struct PairedProduct {
  /// Its `a` is the slice of the first tile, and `a_stride` is the whole depth. `rows` counts the copies.
  PanelProduct panel;
  const PairedRow* rows;
  int64_t paired_rows;  ///< The tiles after these rows are multiplied in the ordinary way.
  /// The columns' sums of pairs. Null in all but the last slice, as those store their sums as they are.
  const float* surplus;
};

void multiply_paired(const PairedProduct& product);

}  // namespace tensorgraft
