#include "quantise/byte_weights.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"

namespace tensorgraft::quantise {
namespace {

constexpr float kLargestCode = 127;
/// Four codes that are all rounded up then sum to 128 at most.
constexpr float kLargestSum = 126;

/// The largest magnitude that the positive or the negative weights of any four neighbours sum to.
float largest_sum(std::span<const float> row, int64_t channels, int64_t taps) {
  float largest = 0;
  const auto add = [&](float a, float b, float c, float d) {
    // The larger of the two sums is half the total of the magnitudes, and half the magnitude of the total.
    const float sum =
        (std::abs(a) + std::abs(b) + std::abs(c) + std::abs(d)) / 2 + std::abs(a + b + c + d) / 2;
    largest = std::max(largest, sum);
  };
  for (int64_t first = 0; first < channels; first += 8) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const auto at = [&](int64_t i) { return first + i < channels ? row[(first + i) * taps + tap] : 0; };
      add(at(0), at(1), at(4), at(5));
      add(at(2), at(3), at(6), at(7));
    }
  }
  return largest;
}

float scale_of(std::span<const float> row, const Layer& layer) {
  const float plain = largest_magnitude(row) / kLargestCode;
  const WeightRows& rows = layer.rows;
  const int64_t channels = rows.group_channels();
  // Kernels widen the weights of a depthwise convolution, and a table has no sums.
  const bool is_depthwise =
      layer.kind == Layer::kConv && channels == 1 && rows.groups == rows.outputs() && rows.groups > 1;
  if (is_depthwise || (layer.kind == Layer::kTable && !layer.shares_weight)) return plain;
  // Images are multiplied with the channels last. An odd count of them pairs up across the taps.
  if (rows.taps > 1 && channels % 2 != 0) return 2 * plain;
  return largest_sum(row, channels, rows.taps) / kLargestSum;
}

/// Calls `body(position, channel)` for each element of a row.
template <class Body>
void for_each_element(const WeightRows& rows, int64_t row, Body body) {
  const int64_t first = rows.first_channel(row);
  const int64_t channels = rows.group_channels();
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < rows.taps; ++tap) body(channel * rows.taps + tap, first + channel);
  }
}

ByteWeight round_weight(const Layer& layer, const ByteInputs& inputs, const Threads& threads) {
  const WeightRows& rows = layer.rows;
  const int64_t depth = rows.depth();
  ByteWeight result = {.scales = std::vector<float>(rows.outputs())};
  if (!inputs.means.empty()) result.drifts.resize(rows.outputs());
  Tensor codes(DType::kInt8, rows.is_transposed ? Shape{rows.outputs(), depth} : rows.weight->shape());
  const auto factor = [&](int64_t channel) { return inputs.factors.empty() ? 1 : inputs.factors[channel]; };

  rows.for_each_row(threads, [&](int64_t n, std::span<float> row) {
    if (!inputs.factors.empty())
      for_each_element(rows, n, [&](int64_t k, int64_t channel) { row[k] /= inputs.factors[channel]; });
    const float least = std::max(inputs.least_scales.empty() ? 0 : inputs.least_scales[n], FLT_MIN);
    const float scale = std::clamp(scale_of(row, layer), least, FLT_MAX / 64);
    int8_t* to = &codes.data<int8_t>()[n * depth];
    vector_loop(depth, [to, from = row.data(), scale](int64_t k) {
      to[k] = static_cast<int8_t>(static_cast<int32_t>(rounded(from[k] / scale)));
    });
    result.scales[n] = scale;
    if (inputs.means.empty()) return;
    double drift = 0;
    for_each_element(rows, n, [&](int64_t k, int64_t channel) {
      drift += (static_cast<float>(to[k]) * scale - row[k]) * inputs.means[channel] * factor(channel);
    });
    result.drifts[n] = static_cast<float>(drift);
  });

  // A matrix that a table may share stays in rows.
  result.is_transposed = layer.kind == Layer::kProduct && (rows.is_transposed || !layer.shares_weight);
  if (result.is_transposed) {
    Tensor columns(DType::kInt8, {depth, rows.outputs()});
    StridedCopy(DType::kInt8, columns.shape(), Ints{1, depth}, Ints{rows.outputs(), 1})(
        codes.bytes(), columns.bytes(), threads);
    codes = std::move(columns);
  }
  result.codes = make_weight(std::move(codes));
  return result;
}

}  // namespace

const ByteWeight& ByteWeights::of(const Layer& layer, const ByteInputs& inputs) {
  const auto found = rounded_.find(layer.rows.key());
  if (found != rounded_.end()) return found->second;
  return rounded_[layer.rows.key()] = round_weight(layer, inputs, threads_);
}

void write_byte_table(LayerWriter& w, const ByteWeight& table) {
  Value* indices = w.layer().input();
  Value* rows = w.product("Gather", {w.weight(table.codes, "int8"), indices});
  Value* scales = w("Gather", {w.constant(Tensor::of({std::ssize(table.scales), 1}, table.scales)), indices});
  w.finish(w("Mul", {w("Cast", {rows}, {{"to", DType::kFloat32}}), scales}));
}

}  // namespace tensorgraft::quantise
