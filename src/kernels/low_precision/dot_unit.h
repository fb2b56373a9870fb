#pragma once

#include <cstdint>
#include <optional>

#include "kernels/low_precision/byte_dots.h"
#include "kernels/low_precision/row_grid.h"

namespace tensorgraft {

/// A task's hold on what multiplies panels: the matrix unit, or else the dot-product instructions. A thread
/// has one at a time.
class DotUnit {
 public:
  /// That has to be set up for each band, and cannot write codes itself.
  static bool is_matrix_unit();

  /// What the pieces of a row must be multiples of.
  static int64_t step_bytes();

  /// How the rows of a left operand are shared out and read.
  struct Tiling {
    /// Bands start at multiples of this.
    int64_t band_step;
    /// Whether the rows can be read where they lie. If not, each band is copied to rows that lie evenly
    /// apart.
    bool is_in_place;
    /// The height of a tile, if the grid's lines fix it.
    std::optional<int64_t> height;
  };
  static Tiling tiling(const RowGrid& grid, int64_t piece_bytes);

  /// The distance between copied rows of this length, under which they fall in different sets of the cache.
  static int64_t copy_stride(int64_t row_bytes);

  /// For a band of `rows` rows.
  DotUnit(int64_t rows, std::optional<int64_t> height);
  DotUnit(const DotUnit&) = delete;
  DotUnit& operator=(const DotUnit&) = delete;
  ~DotUnit();

  /// How many of the `left` rows of the band the next block of sums takes.
  int64_t next_rows(int64_t left) const;

  /// `rows` rounded up so that no two tiles overlap, which sums that accumulate need.
  int64_t whole_rows(int64_t rows) const { return amx_height_ != 0 ? round_up(rows, amx_height_) : rows; }

  /// Spreads the fetching of the panel that lies after `panel` over the whole band's work on it.
  void fetch_next(DotPanel& panel) const;

  /// uint8 times int8, summed in int32 without saturating.
  void multiply_bytes(DotPanel& panel, ByteTiles tiles) const;
  /// bfloat16 times bfloat16, summed in float32.
  void multiply_bfloat16(DotPanel& panel) const;

 private:
  int64_t rows_;
  int64_t amx_height_ = 0;  ///< 0 without the matrix unit.
};

}  // namespace tensorgraft
