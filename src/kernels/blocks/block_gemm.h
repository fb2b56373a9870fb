#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/threads/threads.h"
#include "kernels/blocks/block_gemm_panel.h"

namespace tensorgraft {

/// A matrix whose columns are each cut into blocks of 2-, 4- or 8-bit codes, low bits first. An element is
/// (code - zero point) * scale, with those of its block.
struct BlockMatrix {
  int64_t depth = 0;
  int64_t columns = 0;
  int bits = 0;
  int64_t block_size = 0;              ///< A multiple of 16.
  const uint8_t* codes = nullptr;      ///< Column after column, each of whole blocks.
  const float* scales = nullptr;       ///< [columns, blocks]
  const float* zero_points = nullptr;  ///< Likewise; null means the middle code.
};

/// A BlockMatrix cut into panels of `panel_width()` columns, with its codes still packed.
class PackedBlockMatrix {
 public:
  PackedBlockMatrix() = default;
  explicit PackedBlockMatrix(const BlockMatrix& matrix, const Threads& threads = Threads());

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  /// The panel that starts at `column`.
  BlockPanel panel(int64_t column) const;

 private:
  std::shared_ptr<std::byte> data_;
  BlockPanel first_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
};

/// c = a * b + bias in float32, for dense `a` and `c`. `bias` may be null. Uses `thread_scratch`.
void block_gemm(const float* a, int64_t rows, const PackedBlockMatrix& b, const float* bias, float* c,
                const Threads& threads = Threads());

}  // namespace tensorgraft
