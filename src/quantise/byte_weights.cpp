#include "quantise/byte_weights.h"

#include <algorithm>
#include <cfloat>

#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"

namespace tensorgraft::quantise {
namespace {

constexpr float kLargestCode = 127;

/// The magnitude that becomes the largest code. Two codes that are both rounded up then sum to 128 at most.
float reach_of(std::span<const float> row, const Layer& layer, std::vector<float>& sums) {
  const float largest = largest_magnitude(row);
  const WeightRows& rows = layer.rows;
  const int64_t channels = rows.group_channels();
  // Kernels widen the weights of a depthwise convolution, and a table has no sums.
  const bool is_depthwise =
      layer.kind == Layer::kConv && channels == 1 && rows.groups == rows.outputs() && rows.groups > 1;
  if (is_depthwise || (layer.kind == Layer::kTable && !layer.shares_weight)) return largest;
  // Images are multiplied with the channels last. An odd count of them pairs up across the taps.
  if (rows.taps > 1 && channels % 2 != 0) return 2 * largest;
  sums.resize(channels / 2 * rows.taps);
  for (int64_t pair = 0; pair < channels / 2; ++pair) {
    for (int64_t tap = 0; tap < rows.taps; ++tap) {
      const int64_t first = 2 * pair * rows.taps + tap;
      sums[pair * rows.taps + tap] = row[first] + row[first + rows.taps];
    }
  }
  return std::max(largest, largest_magnitude(sums));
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
    std::vector<float> sums;
    const float least = std::max(inputs.least_scales.empty() ? 0 : inputs.least_scales[n], FLT_MIN);
    const float scale = std::clamp(reach_of(row, layer, sums) / kLargestCode, least, FLT_MAX / 64);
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
