#include "quantise/block_weights.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "core/arrays/shape.h"
#include "core/arrays/vector_loop.h"
#include "kernels/gemm/gemm.h"

namespace tensorgraft::quantise {
namespace {

using BlockValues = std::array<float, kBlockSize>;
constexpr float kLargestNibble = 15;

/// The sixteen values `scale * (code - zero)`.
struct Grid {
  float scale = 0;
  float zero = 8;
};

/// `x`, which is in steps, as the nearest code less the zero point.
float on_grid(float x, float zero) {
  const float low = -zero;
  const float high = kLargestNibble - zero;
  const float raised = x > low ? x : low;
  return rounded(raised < high ? raised : high);
}

/// Folds the halves of an array together, which compilers vectorise where they would not a running total.
template <size_t kCount, class Combine>
float reduced(const std::array<float, kCount>& values, Combine combine) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    std::array<float, kCount / 2> half;
    for (size_t i = 0; i < half.size(); ++i) half[i] = combine(values[i], values[i + half.size()]);
    return reduced(half, combine);
  }
}

/// Tries a few grids around the one that just spans the values. Each is then given the scale that suits its
/// codes best, by least squares.
Grid fit_grid(BlockValues values, const BlockValues& importance) {
  const float low = std::min(reduced(values, [](float a, float b) { return a < b ? a : b; }), 0.0F);
  const float high = std::max(reduced(values, [](float a, float b) { return a > b ? a : b; }), 0.0F);
  const float half_span = high / 2 - low / 2;
  if (half_span < 16 * FLT_MIN) return {};
  // From here on the span is 1, so no square overflows.
  const float inverse = 0.5F / half_span;
  for (float& value : values) value *= inverse;
  const float middle = (high + low) * inverse / 2;

  Grid best;
  float best_gain = -1;
  for (const float steps : {14.0F, 14.4F, 14.8F, 15.0F, 15.2F, 15.5F, 15.8F, 16.2F, 16.6F, 17.2F}) {
    const float zero = on_grid(kLargestNibble / 2 - middle * steps, 0);
    BlockValues products;
    BlockValues squares;
    for (int64_t i = 0; i < kBlockSize; ++i) {
      const float code = on_grid(values[i] * steps, zero);
      products[i] = importance[i] * code * values[i];
      squares[i] = importance[i] * code * code;
    }
    const float product = reduced(products, std::plus<>());
    const float scale = product / std::max(reduced(squares, std::plus<>()), FLT_MIN);
    // The loss is the values' own sum of squares less this.
    if (const float gain = scale * product; gain > best_gain) {
      best_gain = gain;
      best = {scale * 2 * half_span, zero};
    }
  }
  return best;
}

/// The weights of one block of a row, with zeros past the row's end.
BlockValues block_at(const float* row, int64_t start, int64_t depth) {
  BlockValues values{};
  std::copy_n(row + start, std::min(kBlockSize, depth - start), values.begin());
  return values;
}

class NibbleWriter {
 public:
  explicit NibbleWriter(const WeightRows& rows)
      : blocks_(divide_up(rows.depth(), kBlockSize)),
        codes_(DType::kUInt8, {rows.outputs(), blocks_, kBlockSize / 2}),
        scales_(DType::kFloat32, {rows.outputs(), blocks_}),
        zeros_(Tensor::zeros(DType::kUInt8, {rows.outputs(), divide_up(blocks_, 2)})) {}

  /// `steps` are the codes less the zero point.
  void put(int64_t row, int64_t block, const Grid& grid, const BlockValues& steps) {
    uint8_t* codes = &codes_.data<uint8_t>()[(row * blocks_ + block) * kBlockSize / 2];
    std::array<uint8_t, kBlockSize / 2> bytes;
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] =
          static_cast<uint8_t>(static_cast<int32_t>(steps[2 * i] + 16 * steps[2 * i + 1] + 17 * grid.zero));
    std::ranges::copy(bytes, codes);
    scales_.data<float>()[row * blocks_ + block] = grid.scale;
    zeros_.data<uint8_t>()[row * divide_up(blocks_, 2) + block / 2] |= static_cast<int>(grid.zero)
                                                                       << (block % 2 * 4);
  }

  BlockWeight weight() const { return {4, make_weight(codes_), make_weight(scales_), make_weight(zeros_)}; }

 private:
  int64_t blocks_;
  Tensor codes_;
  Tensor scales_;
  Tensor zeros_;
};

float inverse_of(const Grid& grid) { return grid.scale >= FLT_MIN ? 1 / grid.scale : 0; }

void round_nearest(std::span<const float> row, std::span<const float> importance, int64_t n,
                   NibbleWriter& writer) {
  BlockValues alike;
  alike.fill(1);
  for (int64_t start = 0; start < std::ssize(row); start += kBlockSize) {
    BlockValues values = block_at(row.data(), start, std::ssize(row));
    const Grid grid =
        fit_grid(values, importance.empty() ? alike : block_at(importance.data(), start, std::ssize(row)));
    const float inverse = inverse_of(grid);
    for (float& value : values) value = on_grid(value * inverse, grid.zero);
    writer.put(n, start / kBlockSize, grid, values);
  }
}

/// Rounds the columns that `feedback` covers, in some rows, and leaves in their place what each lost.
void round_with_feedback(const Feedback& feedback, int64_t first, int64_t count, float* rows, int64_t depth,
                         NibbleWriter& writer) {
  const int64_t size = feedback.size();
  rows += feedback.start;
  std::vector<float> owed(count * kBlockSize);
  for (int64_t start = 0; start < size; start += kBlockSize) {
    const int64_t length = std::min(kBlockSize, size - start);
    std::ranges::fill(owed, 0.0F);
    if (start > 0)
      gemm(rows, depth, count, MatrixView{&feedback.shares[start], start, length, size}, owed.data(),
           kBlockSize);
    BlockValues importance = block_at(feedback.importance.data(), start, size);
    for (int64_t i = 0; i < count; ++i) {
      float* row = rows + i * depth;
      BlockValues wanted = block_at(row, start, size);
      for (int64_t k = 0; k < kBlockSize; ++k) wanted[k] += owed[i * kBlockSize + k];
      const Grid grid = fit_grid(wanted, importance);
      const float inverse = inverse_of(grid);
      BlockValues steps{};
      for (int64_t k = 0; k < length; ++k) {
        steps[k] = on_grid(wanted[k] * inverse, grid.zero);
        const float lost = row[start + k] -= steps[k] * grid.scale;
        const float* shares = &feedback.shares[(start + k) * size + start];
        vector_loop(length, [to = wanted.data(), shares, lost](int64_t j) { to[j] += lost * shares[j]; });
      }
      writer.put(first + i, (feedback.start + start) / kBlockSize, grid, steps);
    }
  }
}

}  // namespace

BlockWeight round_to_nibbles(const WeightRows& rows, std::span<const Feedback> feedback,
                             std::span<const float> importance, const Threads& threads) {
  NibbleWriter writer(rows);
  if (feedback.empty()) {
    rows.for_each_row(threads,
                      [&](int64_t n, std::span<float> row) { round_nearest(row, importance, n, writer); });
  } else {
    rows.for_each_batch(threads, [&](int64_t first, int64_t count, float* batch) {
      for (const Feedback& part : feedback)
        round_with_feedback(part, first, count, batch, rows.depth(), writer);
    });
  }
  return writer.weight();
}

BlockWeight round_to_bytes(const WeightRows& rows, const Threads& threads) {
  const int64_t blocks = divide_up(rows.depth(), kBlockSize);
  Tensor codes(DType::kUInt8, {rows.outputs(), blocks, kBlockSize});
  Tensor scales(DType::kFloat32, {rows.outputs(), blocks});
  rows.for_each_row(threads, [&](int64_t n, std::span<float> row) {
    for (int64_t block = 0; block < blocks; ++block) {
      const BlockValues values = block_at(row.data(), block * kBlockSize, std::ssize(row));
      const float scale = std::max(largest_magnitude(values) / 127, FLT_MIN);
      scales.data<float>()[n * blocks + block] = scale;
      vector_loop(kBlockSize, [&, to = &codes.data<uint8_t>()[(n * blocks + block) * kBlockSize]](int64_t k) {
        to[k] = static_cast<uint8_t>(static_cast<int32_t>(rounded(values[k] / scale)) + 128);
      });
    }
  });
  return {8, make_weight(codes), make_weight(scales)};
}

}  // namespace tensorgraft::quantise
