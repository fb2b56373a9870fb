// Products and convolutions of 8-bit codes with constant weights. Images are channels-last.

#include <algorithm>

#include "cpu/low_precision/code_images.h"
#include "cpu/low_precision/codings.h"
#include "kernels/low_precision/integer_depthwise.h"
#include "kernels/low_precision/integer_gemm.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/quantised_product.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

using enum QuantisedProduct::Input;

WeightPtr byte_weight(const Lowering& l) {
  const DType dtype = l.node().input(kWeight)->type.dtype;
  const bool suits = is_bytes(dtype) && has_plain_coding(l, kRoundingScale) &&
                     has_plain_coding(l, kResidualScale) && has_plain_coding(l, kResultScale);
  return suits ? l.constant(kWeight, dtype) : nullptr;
}

ByteMatrix matrix_of(const std::byte* data, const Weight& weight, int64_t rows, int64_t columns) {
  return {reinterpret_cast<const uint8_t*>(data), weight.dtype() == DType::kInt8, rows, columns, true};
}

PackedByteMatrix pack(const ByteMatrix& matrix, const Lowering& l) {
  return PackedByteMatrix(matrix, l.threads(),
                          l.store().reserve(PackedByteMatrix::bytes_needed(matrix), l.threads()));
}

/// The part of an epilogue that lowering knows.
SumEpilogue constant_epilogue(const Lowering& l) {
  return {.keeps_sums = l.op().domain != kEngineDomain,
          .coding = coding_at(l, kResultScale),
          .rounding = coding_at(l, kRoundingScale),
          .residual_coding = coding_at(l, kResidualScale),
          .activation = l.op().domain == kEngineDomain ? fused_activation(l) : Activation()};
}

/// Where a product's operands lie. The input, the residual and the result have their axes in one order.
class BoundProduct {
 public:
  BoundProduct(Binder& b, const Place& x, IntSpan order, int64_t columns, const SumEpilogue& epilogue) {
    const bool is_row = b.input(kResidual).rank() == 1;
    const Array residual = is_row ? b.dense_input(kResidual) : b.input_in_order(kResidual, order);
    const bool may_overwrite = residual.place.buffer >= 0 && residual.place.buffer != x.buffer;
    places_[kX] = x;
    places_[kResidual] = residual.place;
    for (const size_t input : {kXZero, kWeightZero, kScale, kBias, kRowScale, kFactor, kTable})
      places_[input] = b.dense_input(input).place;
    result_ = b.output_in_order(0, order, may_overwrite ? &residual : nullptr).place;
    has_sum_bias_ = b.input(kBias).dtype == DType::kInt32;
    known_ = {.is_a_signed = b.input(kX).dtype == DType::kInt8,
              .b_zero = {.repeated = b.input(kWeightZero).size() == 1},
              .epilogue = epilogue};
    known_.epilogue.column_scale.repeated = b.input(kScale).size() == 1;
    known_.epilogue.stride = columns;
    known_.epilogue.residual_stride = is_row ? 0 : columns;
  }

  IntegerProduct at(const Frame& f) const {
    IntegerProduct product = known_;
    product.a = f.at<uint8_t>(places_[kX]);
    product.a_zero.data = f.at<uint8_t>(places_[kXZero]);
    product.b_zero.data = f.at<uint8_t>(places_[kWeightZero]);
    product.epilogue.out = f.at<std::byte>(result_);
    product.epilogue.column_scale.data = f.at(places_[kScale]);
    product.epilogue.residual = f.at<std::byte>(places_[kResidual]);
    product.epilogue.row_scale = f.at(places_[kRowScale]);
    product.epilogue.factor = f.at(places_[kFactor]);
    product.epilogue.table = f.at<uint8_t>(places_[kTable]);
    if (has_sum_bias_) {
      product.sum_bias = f.at<int32_t>(places_[kBias]);
    } else {
      product.epilogue.bias = f.at(places_[kBias]);
    }
    return product;
  }

 private:
  Place places_[kInputs];
  Place result_;
  bool has_sum_bias_;
  IntegerProduct known_;
};

class IntegerDense final : public Step {
 public:
  IntegerDense(const Weight& weight, const Lowering& l) : epilogue_(constant_epilogue(l)) {
    const bool transposed = l.get_bool("transpose_weight");
    ByteMatrix matrix =
        matrix_of(weight.unaligned_bytes(), weight, weight.shape()[transposed], weight.shape()[!transposed]);
    matrix.is_column_major = transposed;
    weight_ = pack(matrix, l);
  }

  bool bind(Binder& b) const override {
    const int64_t rows = b.input(kX).size() / weight_.depth();
    b.count_multiplies(rows * weight_.depth() * weight_.columns());
    b.emit([this,
            product = BoundProduct(b, b.dense_input(kX).place, row_major(b.input(kX).rank()),
                                   weight_.columns(), epilogue_),
            grid = RowGrid{{rows}, {weight_.depth()}}](const Frame& f) {
      integer_gemm(product.at(f), grid, weight_, f.threads());
    });
    return true;
  }

 private:
  PackedByteMatrix weight_;
  SumEpilogue epilogue_;
};

class IntegerConv final : public Step {
 public:
  IntegerConv(const Weight& weight, const Lowering& l)
      : epilogue_(constant_epilogue(l)),
        outputs_(weight.shape()[0]),
        group_inputs_(weight.shape()[1]),
        depth_(weight.size() / outputs_) {
    const int64_t groups = l.get_int("group");
    const WeightPtr zeros = l.constant(kWeightZero, weight.dtype());
    const bool are_zeros_known =
        zeros ? zeros->size() == 1 || zeros->size() == outputs_ : !l.has_input(kWeightZero);
    if (group_inputs_ == 1 && groups == outputs_ && groups > 1 && are_zeros_known) {
      PerLine<uint8_t> zero;
      if (zeros) zero = {reinterpret_cast<const uint8_t*>(zeros->unaligned_bytes()), zeros->size() == 1};
      depthwise_.emplace(matrix_of(weight.unaligned_bytes(), weight, depth_, outputs_), zero);
      return;
    }
    const bool is_dilated =
        l.has("dilations") && !l.get_ints("dilations").empty() && l.get_ints("dilations").back() != 1;
    in_lines_ = groups == 1 && !is_dilated;
    const std::vector<std::byte> filters = with_inputs_last(weight);
    for (int64_t first = 0; first < outputs_; first += outputs_ / groups) {
      ByteMatrix matrix = matrix_of(&filters[first * depth_], weight, depth_, outputs_ / groups);
      matrix.pieces = depth_ / group_inputs_ / (in_lines_ ? weight.shape().back() : 1);
      groups_.push_back(pack(matrix, l));
    }
  }

  bool bind(Binder& b) const override {
    const Array& x = b.input(kX);
    const bool needs_copy = depthwise_ || groups_[0].piece() != groups_[0].padded_piece() ||
                            (x.dtype == DType::kInt8 && depth_ > group_inputs_);
    const Window w = conv_window(b.call(), x.shape, b.input(kWeight).shape);
    const CodeImages images(b, w, needs_copy);
    std::optional<SlidingWindow> sliding;
    if (depthwise_ && images.is_dense() && w.kernel == Ints{3, 3} && w.dilations == Ints{1, 1}) {
      sliding = {x.shape[0],
                 {w.input[0], w.input[1]},
                 {w.output[0], w.output[1]},
                 {w.strides[0], w.strides[1]},
                 {w.pads_begin[0], w.pads_begin[1]}};
    }
    const BoundProduct bound(b, images.place(), channels_last(x.rank()), outputs_, epilogue_);
    b.count_multiplies(element_count(b.output_shape()) * depth_);
    b.emit([this, images, bound, sliding, grid = images.windows(in_lines_)](const Frame& f) {
      IntegerProduct product = bound.at(f);
      if (sliding && depthwise_->slide(product, *sliding, f.threads())) return;
      const uint8_t zero = product.a_zero[0] ^ (product.is_a_signed ? 0x80 : 0);
      if (images.is_copied()) {
        product.a = images.copy(f, zero);
        product.is_a_signed = false;
        product.a_zero = {&zero};
      }
      if (depthwise_) return depthwise_->multiply(product, grid, f.threads());
      for (const PackedByteMatrix& group : groups_) {
        integer_gemm(product, grid, group, f.threads());
        product.a += group_inputs_;
        product.b_zero = product.b_zero.from(group.columns());
        if (product.sum_bias != nullptr) product.sum_bias += group.columns();
        product.epilogue = product.epilogue.at(0, group.columns());
      }
    });
    return true;
  }

 private:
  SumEpilogue epilogue_;
  int64_t outputs_;
  int64_t group_inputs_;
  int64_t depth_;
  bool in_lines_ = false;
  std::vector<PackedByteMatrix> groups_;
  std::optional<PackedByteTaps> depthwise_;
};

template <class Layer>
std::unique_ptr<Step> take_weight(const Weight& weight, Lowering& l) {
  auto step = std::make_unique<Layer>(weight, l);
  weight.release();
  l.take(kWeight);
  return step;
}

std::unique_ptr<Step> lower_dense(Lowering& l) {
  const WeightPtr weight = byte_weight(l);
  return weight && weight->shape().size() == 2 ? take_weight<IntegerDense>(*weight, l) : nullptr;
}

std::unique_ptr<Step> lower_conv(Lowering& l) {
  const WeightPtr weight = byte_weight(l);
  const int64_t groups = l.get_int("group");
  if (!weight || weight->shape().size() < 3 || groups < 1 || weight->shape()[0] % groups != 0) return nullptr;
  return take_weight<IntegerConv>(*weight, l);
}

}  // namespace

void add_integer_layers_steps(StepTable& table) {
  table.add("QuantisedDense", kEngineDomain, lower_dense);
  table.add("QuantisedConv", kEngineDomain, lower_conv);
  table.add("ConvInteger", lower_conv);
}

}  // namespace tensorgraft
