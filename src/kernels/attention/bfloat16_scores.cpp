#include "kernels/attention/bfloat16_scores.h"

#include <algorithm>
#include <cstring>

#include "kernels/low_precision/amx_tiles.h"
#include "kernels/low_precision/dot_operands.h"
#include "kernels/simd/transpose.h"

namespace tensorgraft {
namespace {

constexpr int64_t kWidth = kDotPanelWidth;
constexpr int64_t kNarrow = sizeof(uint16_t);
constexpr int64_t kRowStep = BFloat16Scores::kRowStep;
static_assert(kRowStep * kNarrow == kAmxBytes);

int64_t padded(int64_t size) { return round_up(size, kRowStep); }

int64_t padded_depth(int64_t depth) { return round_up(depth, DotUnit::step_bytes() / kNarrow); }

/// A part of the block that starts anywhere may be read up to a whole step beyond its end.
int64_t keys_with_slack(int64_t most_keys) { return most_keys + kRowStep; }

}  // namespace

int64_t BFloat16Scores::bytes_needed(int64_t most_keys, int64_t head_size, int64_t value_size) {
  return keys_with_slack(most_keys) * (kWidth + padded(head_size) + padded(value_size)) * kNarrow;
}

BFloat16Scores::BFloat16Scores(int64_t most_keys, int64_t head_size, int64_t value_size, std::byte* memory)
    : unit_(kAmxRows, kAmxRows),
      head_size_(head_size),
      value_size_(value_size),
      value_stride_(keys_with_slack(most_keys)),
      pairs_(reinterpret_cast<float*>(memory)),
      keys_(reinterpret_cast<uint16_t*>(memory) + keys_with_slack(most_keys) * kWidth),
      values_(keys_ + keys_with_slack(most_keys) * padded(head_size)) {
  if (head_size != padded(head_size)) std::fill(keys_, values_, 0);
}

void BFloat16Scores::prepare_queries(float* queries, int64_t count) const {
  narrow_to_panel(queries, kWidth, head_size_, padded_depth(head_size_), count, queries);
}

void BFloat16Scores::load(const float* keys, int64_t key_stride, const float* values, int64_t value_stride,
                          int64_t count) {
  narrow_rows(keys, key_stride, count, head_size_, keys_, padded(head_size_));
  const int64_t readable = keys_with_slack(padded(count));
  for (int64_t column = 0; column < value_size_; column += kWidth) {
    const int64_t columns = std::min(kWidth, value_size_ - column);
    narrow_to_panel(values + column, value_stride, count, readable, columns, pairs_);
    transpose_words(pairs_, kWidth * sizeof(float), readable / 2, columns,
                    reinterpret_cast<float*>(values_ + column * value_stride_), value_stride_ / 2);
  }
}

void BFloat16Scores::score(int64_t first, int64_t keys, const float* queries, int64_t count,
                           float* scores) const {
  multiply(keys_ + first * padded(head_size_), padded(head_size_), keys, head_size_,
           {.b = reinterpret_cast<const std::byte*>(queries), .columns = count, .sums = scores});
}

void BFloat16Scores::weigh(int64_t first, int64_t keys, float* weights, int64_t count, float* sums,
                           bool accumulates) const {
  narrow_to_panel(weights, kWidth, keys, padded_depth(keys), count, weights);
  multiply(values_ + first, value_stride_, value_size_, keys,
           {.b = reinterpret_cast<const std::byte*>(weights),
            .columns = count,
            .initial = accumulates ? sums : nullptr,
            .sums = sums});
}

void BFloat16Scores::multiply(const uint16_t* a, int64_t stride, int64_t rows, int64_t depth,
                              DotPanel panel) const {
  static constexpr int64_t kOnePiece[] = {0};
  constexpr int64_t kMostRows = 96;
  const uint8_t* starts[kMostRows];
  panel.starts = starts;
  panel.offsets = kOnePiece;
  panel.piece_bytes = padded_depth(depth) * kNarrow;
  panel.ahead = panel.b;
  for (int64_t row = 0; row < rows; row += kMostRows) {
    panel.rows = unit_.whole_rows(std::min(kMostRows, rows - row));
    for (int64_t i = 0; i < panel.rows; ++i)
      starts[i] = reinterpret_cast<const uint8_t*>(a + (row + i) * stride);
    unit_.multiply_bfloat16(panel);
    panel.sums = static_cast<float*>(panel.sums) + kMostRows * kWidth;
    if (panel.initial != nullptr) panel.initial = panel.sums;
  }
}

}  // namespace tensorgraft
