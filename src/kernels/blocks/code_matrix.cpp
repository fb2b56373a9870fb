#include "kernels/blocks/code_matrix.h"

#include <algorithm>
#include <bit>

#include "core/arrays/shape.h"
#include "core/arrays/vector_loop.h"
#include "kernels/simd/transpose.h"
#include "kernels/vector/row_math.h"

namespace tensorgraft {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr float kNoBias[RoundedTiles::kMostWidth] = {};

int64_t blocks_in(const BlockMatrix& m) { return m.columns * divide_up(m.depth, m.block_size); }

/// Those of a model that was trained in bfloat16 often are: the largest weight over a power of two.
bool are_exact_in_bfloat16(const float* scales, int64_t count) {
  return std::all_of(scales, scales + count,
                     [](float scale) { return (std::bit_cast<uint32_t>(scale) & 0xFFFF) == 0; });
}

/// From eight codes in order to the first four in the lower halves of the bytes.
uint32_t deal_nibbles(uint32_t word) {
  const auto swap = [&](int distance, uint32_t mask) {
    const uint32_t difference = (word ^ (word >> distance)) & mask;
    word ^= difference ^ (difference << distance);
  };
  swap(8, 0x0000FF00);
  swap(4, 0x00F000F0);
  return word;
}

template <class T>
T* writable(const void* memory) {
  return static_cast<T*>(const_cast<void*>(memory));
}

}  // namespace

bool CodeMatrix::suits(const BlockMatrix& m) {
  constexpr float kLargestScale = 0x1p24F;
  if ((m.bits != 4 && m.bits != 8) || !are_within(kLargestScale, m.scales, 1, blocks_in(m), 0)) return false;
  const auto is_code = [highest = static_cast<float>((1 << m.bits) - 1)](float zero) {
    return zero >= 0 && zero <= highest && zero == static_cast<float>(static_cast<int>(zero));
  };
  return m.zero_points == nullptr || std::all_of(m.zero_points, m.zero_points + blocks_in(m), is_code);
}

CodeMatrix::CodeMatrix(const BlockMatrix& m, const float* bias, FunctionRef<std::byte*(size_t)> reserve,
                       const Threads& threads)
    : depth_(m.depth),
      columns_(m.columns),
      blocks_(divide_up(m.depth, m.block_size)),
      has_bias_(bias != nullptr) {
  const int64_t group_size = std::min(m.block_size, RoundedGroup::kMostCodes);
  first_ = {.bits = m.bits,
            .group_size = group_size,
            .groups = divide_up(depth_, group_size),
            .groups_per_block_log2 = std::countr_zero(static_cast<uint64_t>(m.block_size / group_size)),
            .has_short_scales = are_exact_in_bfloat16(m.scales, blocks_in(m)),
            .bias = kNoBias};
  code_bytes_ = first_.groups * group_size * m.bits / 8;
  scale_bytes_ = blocks_ * (first_.has_short_scales ? 2 : 4);
  const bool has_zeros =
      m.zero_points != nullptr && std::any_of(m.zero_points, m.zero_points + blocks_in(m), [&](float zero) {
        return zero != static_cast<float>(1 << (m.bits - 1));
      });
  const RoundedTiles tiles = rounded_tiles();
  const int64_t width = tiles.width;
  const int64_t padded = round_up(columns_, width);
  first_.codes = reserve(padded * code_bytes_);
  first_.scales = reserve(padded * scale_bytes_);
  if (has_zeros) first_.zero_points = reinterpret_cast<uint8_t*>(reserve(padded * blocks_));
  if (has_bias_) {
    first_.bias = reinterpret_cast<float*>(reserve(padded * sizeof(float)));
    std::copy_n(bias, columns_, writable<float>(first_.bias));
  }
  threads.for_ranges(padded / width, code_bytes_ * width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) pack_panel(m, i * width, tiles);
  });
}

void CodeMatrix::pack_panel(const BlockMatrix& m, int64_t column, const RoundedTiles& tiles) const {
  const int64_t width = tiles.width;
  const int64_t lanes = tiles.lanes;
  const CodePanel to = panel(column);
  const int64_t count = std::min(width, columns_ - column);
  const int64_t stored_bytes = blocks_ * m.block_size * m.bits / 8;
  const int64_t words = code_bytes_ / kWordBytes;
  transpose_words(m.codes + column * stored_bytes, stored_bytes, count, words, writable<float>(to.codes),
                  width);
  if (m.bits == 4) {
    vector_loop(words * width,
                [codes = writable<uint32_t>(to.codes)](int64_t i) { codes[i] = deal_nibbles(codes[i]); });
  }
  for (int64_t j = 0; j < count; ++j) {
    const int64_t vector = j / lanes;
    const int64_t short_place = (vector / 2 * lanes + j % lanes) * 2 + vector % 2;
    for (int64_t block = 0, from = (column + j) * blocks_; block < blocks_; ++block, ++from) {
      if (to.has_short_scales) {
        writable<uint16_t>(to.scales)[block * width + short_place] =
            std::bit_cast<uint32_t>(m.scales[from]) >> 16;
      } else {
        writable<float>(to.scales)[block * width + j] = m.scales[from];
      }
      if (to.zero_points != nullptr)
        writable<uint8_t>(to.zero_points)[block * width + j] = static_cast<uint8_t>(m.zero_points[from]);
    }
  }
}

}  // namespace tensorgraft
