#include "kernels/low_precision/dot_unit.h"

#include <algorithm>

#include "kernels/low_precision/amx_tiles.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/low_precision/sum_epilogue.h"

namespace tensorgraft {
namespace {

constexpr int64_t kCacheLine = 64;
/// Lower tiles lose more in loading the weights than copying the rows costs.
constexpr int64_t kLowestInPlace = 10;

static_assert(2 * kAmxRows <= SumBlock::kMostRows);

}  // namespace

bool DotUnit::is_matrix_unit() { return dot_instructions() == DotInstructions::kAmx; }

int64_t DotUnit::step_bytes() { return is_matrix_unit() ? kAmxBytes : kDotBytes; }

DotUnit::Tiling DotUnit::tiling(const RowGrid& grid, int64_t piece_bytes) {
  const bool is_whole = piece_bytes % step_bytes() == 0;
  if (!is_matrix_unit()) return {kDotTileRows, is_whole};
  const int64_t line = grid.sizes.back();
  if (!is_whole || line == grid.rows()) return {2 * kAmxRows, is_whole};
  for (int64_t height = kAmxRows; height >= kLowestInPlace; --height) {
    if (line % height == 0) return {2 * height, true, height};
  }
  return {2 * kAmxRows, false};
}

int64_t DotUnit::copy_stride(int64_t row_bytes) {
  return (divide_up(row_bytes, kCacheLine) | 1) * kCacheLine;
}

DotUnit::DotUnit(int64_t rows, std::optional<int64_t> height) : rows_(rows) {
  if (!is_matrix_unit()) return;
  amx_height_ = height.value_or(divide_up(rows, divide_up(rows, kAmxRows)));
  configure_amx(amx_height_);
}

DotUnit::~DotUnit() {
  if (amx_height_ != 0) release_amx();
}

int64_t DotUnit::next_rows(int64_t left) const {
  // The last block must hold a whole tile of the matrix unit's, or a dot tile of more than two rows.
  const int64_t most = amx_height_ != 0 ? 2 * amx_height_ : 4 * kDotTileRows;
  const int64_t least = amx_height_ != 0 ? amx_height_ : 3;
  return left <= most ? left : left < most + least ? most / 2 : most;
}

void DotUnit::fetch_next(DotPanel& panel) const {
  const int64_t width = integer_panel_width();
  panel.ahead = panel.b + std::ssize(panel.offsets) * panel.piece_bytes * width;
  if (amx_height_ != 0) {
    const int64_t squares = 2 * divide_up(rows_, 2 * amx_height_);
    panel.ahead_step = round_up(divide_up(kAmxBytes * kDotPanelWidth, squares), kCacheLine);
  } else {
    panel.ahead_step = std::min(kCacheLine, divide_up(kDotBytes * width, divide_up(rows_, kDotTileRows)));
  }
}

void DotUnit::multiply_bytes(DotPanel& panel, ByteTiles tiles) const {
  amx_height_ != 0 ? multiply_amx_bytes(panel, amx_height_) : multiply_byte_dots(panel, tiles);
}

void DotUnit::multiply_bfloat16(DotPanel& panel) const {
  amx_height_ != 0 ? multiply_amx_bfloat16(panel, amx_height_) : multiply_bfloat16_dots(panel);
}

}  // namespace tensorgraft
