// Steps for quantised models: 8-bit products, and conversions to and from bytes.

#include <algorithm>
#include <array>
#include <mutex>

#include "core/arrays/loop_nest.h"
#include "cpu/low_precision/codings.h"
#include "ir/block.h"
#include "kernels/low_precision/integer_gemm.h"
#include "kernels/low_precision/quantise_math.h"
#include "ops/inference.h"
#include "ops/onnx/quantised/dynamic_range.h"

namespace tensorgraft {
namespace {

constexpr int64_t kConversionCost = 1;

void quantise(ByteCoding coding, const float* x, uint8_t* y, int64_t size, const Threads& threads) {
  threads.for_ranges(size, kConversionCost, [&](int64_t begin, int64_t end) {
    quantise_bytes(coding, x + begin, y + begin, end - begin);
  });
}

bool is_result(const Value& value) {
  const Values& results = value.block().outputs();
  return std::count(results.begin(), results.end(), &value) > 0;
}

/// QuantizeLinear or DequantizeLinear between float32 and bytes, with one scale.
template <bool kToBytes>
bool bind_linear(Binder& b) {
  const Inference& in = b.call();
  const DType from = in.dtype(0);
  const DType to = in.node().output()->type.dtype;
  const DType bytes = kToBytes ? to : from;
  if (!is_bytes(bytes) || (kToBytes ? from : to) != DType::kFloat32) return false;
  if (in.dtype(1) != DType::kFloat32 || b.input(1).size() != 1 || in.has("precision")) return false;
  // Any order of axes will do, so an image keeps its channels last. A result is transposed while it is bytes.
  const Ints order =
      !kToBytes && is_result(*in.node().output()) ? row_major(b.input(0).rank()) : b.input(0).order();
  const Place x = b.input_in_order(0, order).place;
  const Place scale = b.input(1).place;
  const Place zero = b.input(2).place;
  const Array y = b.output_in_order(0, order);
  b.emit([=, y = y.place, size = y.size()](const Frame& f) {
    const uint8_t* zero_point = f.at<uint8_t>(zero);
    const ByteCoding coding = {*f.at(scale), zero_point != nullptr ? *zero_point : uint8_t{0},
                               bytes == DType::kInt8};
    if (kToBytes) return quantise(coding, f.at(x), f.at<uint8_t>(y), size, f.threads());
    f.threads().for_ranges(size, kConversionCost, [&](int64_t begin, int64_t end) {
      dequantise_bytes(coding, f.at<uint8_t>(x) + begin, f.at(y) + begin, end - begin);
    });
  });
  return true;
}

bool bind_dynamic_quantize(Binder& b) {
  if (!b.call().has_output(1) || !b.call().has_output(2) || b.input(0).size() == 0) return false;
  const Ints order = b.input(0).order();
  const Array x = b.input_in_order(0, order);
  const Place y = b.output_in_order(0, order).place;
  const Place scale = b.dense_output(1).place;
  const Place zero = b.dense_output(2).place;
  b.emit([=, x = x.place, size = x.size()](const Frame& f) {
    FloatRange whole;
    std::mutex mutex;
    f.threads().for_ranges(size, kConversionCost, [&](int64_t begin, int64_t end) {
      const FloatRange part = range_with_zero(f.at(x) + begin, end - begin);
      const std::lock_guard lock(mutex);
      whole = {std::min(whole.lowest, part.lowest), std::max(whole.highest, part.highest)};
    });
    const DynamicRange range(whole.lowest, whole.highest);
    *f.at(scale) = range.scale;
    *f.at<uint8_t>(zero) = range.zero_point;
    quantise({range.scale, range.zero_point}, f.at(x), f.at<uint8_t>(y), size, f.threads());
  });
  return true;
}

/// MatMulInteger, or MatMulIntegerToFloat with a float32 result.
class IntegerMatMul final : public Step {
 public:
  explicit IntegerMatMul(Lowering& lowering) : is_scaled_(lowering.op().domain == kMicrosoftDomain) {
    const WeightPtr weight = lowering.constant(1, lowering.node().input(1)->type.dtype);
    if (!weight || !is_bytes(weight->dtype()) || weight->shape().size() != 2) return;
    const auto* bytes = reinterpret_cast<const uint8_t*>(weight->unaligned_bytes());
    packed_.emplace(
        ByteMatrix{bytes, weight->dtype() == DType::kInt8, weight->shape()[0], weight->shape()[1]},
        lowering.threads());
    weight->release();
    lowering.take(1);
  }

  bool bind(Binder& binder) const override {
    binder.emit([this, bound = arrange(binder)](const Frame& f) {
      const auto count = static_cast<int64_t>(bound.offsets.size());
      const Threads inner = count < f.threads().count() ? f.threads() : Threads();
      f.threads().for_ranges(count, bound.rows * bound.depth * bound.columns / 8 + 1,
                             [&](int64_t begin, int64_t end) {
                               for (int64_t i = begin; i < end; ++i) multiply(bound, i, f, inner);
                             });
    });
    return true;
  }

 private:
  /// The operands that may differ between the matrices of a batch come first.
  enum Operand { kA, kB, kAZero, kBZero, kBScale, kBatched, kAScale = kBatched, kBias, kOperands };

  struct Bound {
    Place places[kOperands];
    bool is_repeated[kBatched];
    bool is_a_signed, is_b_signed;
    int64_t rows, depth, columns;
    Place output;
    std::vector<std::array<int64_t, kBatched>> offsets;
  };

  Bound arrange(Binder& binder) const {
    const Inference& in = binder.call();
    constexpr size_t kNone = 7;
    constexpr size_t kInputs[2][kOperands] = {{0, 1, 2, 3, kNone, kNone, kNone}, {0, 1, 4, 5, 3, 2, 6}};
    Bound bound = {.is_a_signed = in.dtype(0) == DType::kInt8, .is_b_signed = in.dtype(1) == DType::kInt8};
    Ints shapes[kOperands];
    for (int i = 0; i < kOperands; ++i) {
      const size_t input = kInputs[is_scaled_][i];
      if (!in.has_input(input)) continue;
      shapes[i] = to_ints(in.shape(input));
      if (i != kB || !packed_) bound.places[i] = binder.dense_input(input).place;
    }
    bound.depth = shapes[kA].back();
    bound.rows = shapes[kA].size() > 1 ? shapes[kA].end()[-2] : 1;
    bound.columns = shapes[kB].size() > 1 ? shapes[kB].back() : 1;
    bound.output = binder.dense_output().place;

    Ints batch = binder.output_shape();
    batch.resize(std::max({shapes[kA].size(), shapes[kB].size(), size_t{2}}) - 2);
    std::vector<Ints> strides;
    for (int i = 0; i < kBatched; ++i) {
      const IntSpan shape = shapes[i];
      const size_t leading = std::max<size_t>(shape.size(), 2) - 2;
      bound.is_repeated[i] = element_count(shape.subspan(leading)) == 1;
      strides.push_back(
          broadcast_strides(shape.first(leading), IntSpan(dense_strides(shape)).first(leading), batch));
    }
    if (shapes[kB].size() <= 2 && element_count(shapes[kAZero]) == 1) {
      bound.rows *= element_count(batch);
      bound.offsets.resize(1);
      return bound;
    }
    const LoopNest nest(batch, strides);
    nest.for_each_run([&](const int64_t* offsets, int64_t length) {
      for (int64_t n = 0; n < length; ++n) {
        auto& entry = bound.offsets.emplace_back();
        for (int i = 0; i < kBatched; ++i) entry[i] = offsets[i] + n * nest.inner_stride(i);
      }
    });
    return bound;
  }

  void multiply(const Bound& bound, int64_t matrix, const Frame& f, const Threads& threads) const {
    // The offsets of an operand that was left out are zero.
    const auto at = [&]<class T>(T, Operand operand) {
      return PerLine<T>{f.at<T>(bound.places[operand]) + bound.offsets[matrix][operand],
                        bound.is_repeated[operand]};
    };
    IntegerProduct product = {.a = at(uint8_t{}, kA).data,
                              .is_a_signed = bound.is_a_signed,
                              .a_zero = at(uint8_t{}, kAZero),
                              .b_zero = at(uint8_t{}, kBZero),
                              .epilogue = {.out = f.at(bound.output) + matrix * bound.rows * bound.columns,
                                           .stride = bound.columns,
                                           .keeps_sums = !is_scaled_}};
    if (is_scaled_) {
      product.epilogue.scale = *f.at(bound.places[kAScale]);
      product.epilogue.column_scale = at(float{}, kBScale);
      product.epilogue.bias = f.at(bound.places[kBias]);
    }
    const RowGrid rows = {{bound.rows}, {bound.depth}};
    if (packed_) return integer_gemm(product, rows, *packed_, threads);
    const ByteMatrix b = {at(uint8_t{}, kB).data, bound.is_b_signed, bound.depth, bound.columns};
    integer_gemm(product, rows, PackedByteMatrix(b, threads), threads);
  }

  bool is_scaled_;
  std::optional<PackedByteMatrix> packed_;
};

std::unique_ptr<Step> lower_integer_matmul(Lowering& lowering) {
  const bool is_scaled = lowering.op().domain == kMicrosoftDomain;
  if (is_scaled && lowering.node().input(2)->type.dtype != DType::kFloat32) return nullptr;
  return std::make_unique<IntegerMatMul>(lowering);
}

}  // namespace

void add_quantised_steps(StepTable& table) {
  table.add<bind_linear<true>>("QuantizeLinear");
  table.add<bind_linear<false>>("DequantizeLinear");
  table.add<bind_dynamic_quantize>("DynamicQuantizeLinear");
  table.add("MatMulInteger", lower_integer_matmul);
  table.add("MatMulIntegerToFloat", kMicrosoftDomain, lower_integer_matmul);
}

}  // namespace tensorgraft
