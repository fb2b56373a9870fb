#include "quantise/weight_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/arrays/narrow_floats.h"
#include "core/arrays/shape.h"
#include "core/arrays/vector_loop.h"

namespace tensorgraft::quantise {
namespace {

/// Stored floats may be unaligned. Those of 16 bits are first copied to where they are not.
void read_floats(const Weight& weight, int64_t first, int64_t count, float* to) {
  const std::byte* from = weight.unaligned_bytes() + first * size_of(weight.dtype());
  if (weight.dtype() == DType::kFloat32) return void(std::memcpy(to, from, count * sizeof(float)));
  std::array<uint16_t, 256> halves;
  for (int64_t done = 0; done < count; done += halves.size()) {
    const int64_t length = std::min<int64_t>(halves.size(), count - done);
    std::memcpy(halves.data(), from + 2 * done, 2 * length);
    widen_floats(weight.dtype(), reinterpret_cast<const std::byte*>(halves.data()), to + done, length);
  }
}

void read_columns(const Weight& weight, int64_t first, int64_t count, float* rows) {
  constexpr int64_t kTile = 16;
  const int64_t depth = weight.shape()[0];
  std::array<std::array<float, WeightRows::kBatch>, kTile> tile;
  for (int64_t k = 0; k < depth; k += kTile) {
    const int64_t length = std::min(kTile, depth - k);
    for (int64_t i = 0; i < length; ++i)
      read_floats(weight, (k + i) * weight.shape()[1] + first, count, tile[i].data());
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t i = 0; i < length; ++i) rows[row * depth + k + i] = tile[i][row];
    }
  }
}

constexpr int64_t kPiece = 1 << 14;

void for_each_piece(const Weight& weight, const Threads& threads,
                    FunctionRef<void(int64_t, std::span<const float>)> visit) {
  threads.for_ranges(divide_up(weight.size(), kPiece), kPiece, [&](int64_t begin, int64_t end) {
    std::vector<float> values;
    for (int64_t piece = begin; piece < end; ++piece) {
      values.resize(std::min(kPiece, weight.size() - piece * kPiece));
      read_floats(weight, piece * kPiece, std::ssize(values), values.data());
      visit(piece, values);
    }
  });
  weight.release();
}

}  // namespace

void WeightRows::for_each_batch(const Threads& threads,
                                FunctionRef<void(int64_t, int64_t, float*)> visit) const {
  threads.for_ranges(divide_up(outputs(), kBatch), kBatch * depth(), [&](int64_t begin, int64_t end) {
    std::vector<float> rows(std::min(kBatch, outputs()) * depth());
    for (int64_t first = begin * kBatch; first < std::min(end * kBatch, outputs()); first += kBatch) {
      const int64_t count = std::min(kBatch, outputs() - first);
      is_transposed ? read_columns(*weight, first, count, rows.data())
                    : read_floats(*weight, first * depth(), count * depth(), rows.data());
      visit(first, count, rows.data());
    }
  });
  weight->release();
}

void WeightRows::for_each_row(const Threads& threads,
                              FunctionRef<void(int64_t, std::span<float>)> visit) const {
  const int64_t length = depth();
  for_each_batch(threads, [&](int64_t first, int64_t count, float* rows) {
    for (int64_t i = 0; i < count; ++i) visit(first + i, {rows + i * length, static_cast<size_t>(length)});
  });
}

float largest_magnitude(std::span<const float> values) {
  // Without their signs, floats are in the order of their bits, with NaN last.
  constexpr int64_t kLanes = 64;
  std::array<int32_t, kLanes> lanes{};
  for (int64_t start = 0; start < std::ssize(values); start += kLanes) {
    vector_loop(std::min(kLanes, std::ssize(values) - start), [&, x = &values[start]](int64_t i) {
      const int32_t bits = std::bit_cast<int32_t>(x[i]) & INT32_MAX;
      lanes[i] = bits > lanes[i] ? bits : lanes[i];
    });
  }
  return std::bit_cast<float>(*std::ranges::max_element(lanes));
}

float largest_magnitude(const Weight& weight, const Threads& threads) {
  std::vector<float> largest(divide_up(weight.size(), kPiece));
  for_each_piece(weight, threads, [&](int64_t piece, std::span<const float> values) {
    largest[piece] = largest_magnitude(values);
  });
  return largest_magnitude(largest);
}

Tensor converted(const Weight& weight, DType dtype, const Threads& threads) {
  Tensor copy(dtype, weight.shape());
  for_each_piece(weight, threads, [&](int64_t piece, std::span<const float> values) {
    const Shape shape = {std::ssize(values)};
    Tensor window = Tensor::borrow(dtype, shape, copy.bytes() + piece * kPiece * size_of(dtype));
    convert_into(Tensor::borrow(DType::kFloat32, shape, values.data()), window);
  });
  return copy;
}

}  // namespace tensorgraft::quantise
