// Layers that stay in 8-bit codes: products and convolutions with constant weights, sums, tables and
// MaxPool. Images are channels-last.

#include <algorithm>

#include "core/arrays/convert.h"
#include "cpu/conv/padded_images.h"
#include "cpu/lowering.h"
#include "kernels/low_precision/integer_gemm.h"
#include "kernels/vector/vector_math.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/quantised_product.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

using enum QuantisedProduct::Input;

bool is_bytes(DType dtype) { return dtype == DType::kUInt8 || dtype == DType::kInt8; }

/// Whether the scale at this input, and the zero point after it, are left out or suit the kernels.
bool has_plain_coding(const Lowering& l, size_t scale) {
  if (!l.has_input(scale)) return true;
  const WeightPtr value = l.constant(scale);
  if (!value || value->size() != 1 || !l.has_input(scale + 1)) return false;
  const DType codes = l.node().input(scale + 1)->type.dtype;
  return is_bytes(codes) && l.constant(scale + 1, codes) && std::isnormal(value->tensor().data<float>()[0]) &&
         value->tensor().data<float>()[0] > 0;
}

std::optional<ByteCoding> coding_at(const Lowering& l, size_t scale) {
  if (!l.has_input(scale)) return std::nullopt;
  const Weight& zero = *l.node().input(scale + 1)->constant();
  return ByteCoding{to_vector<float>(l.constant(scale)->tensor())[0],
                    static_cast<uint8_t>(*zero.unaligned_bytes()), zero.dtype() == DType::kInt8};
}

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
  BoundProduct(Binder& b, IntSpan order, int64_t columns, const SumEpilogue& epilogue) {
    const Array x = b.input_in_order(kX, order);
    const bool is_row = b.input(kResidual).rank() == 1;
    const Array residual = is_row ? b.dense_input(kResidual) : b.input_in_order(kResidual, order);
    const bool may_overwrite = residual.place.buffer >= 0 && residual.place.buffer != x.place.buffer;
    places_[kX] = x.place;
    places_[kResidual] = residual.place;
    for (const size_t input : {kXZero, kWeightZero, kScale, kBias})
      places_[input] = b.dense_input(input).place;
    result_ = b.output_in_order(0, order, may_overwrite ? &residual : nullptr).place;
    has_sum_bias_ = b.input(kBias).dtype == DType::kInt32;
    known_ = {.is_a_signed = x.dtype == DType::kInt8,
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
    if (has_sum_bias_) {
      product.sum_bias = f.at<int32_t>(places_[kBias]);
    } else {
      product.epilogue.bias = f.at(places_[kBias]);
    }
    return product;
  }

 private:
  Place places_[kResidual + 1];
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
    b.emit([this, product = BoundProduct(b, row_major(b.input(kX).rank()), weight_.columns(), epilogue_),
            grid = RowGrid{{rows}, {weight_.depth()}}](const Frame& f) {
      integer_gemm(product.at(f), grid, weight_, f.threads());
    });
    return true;
  }

 private:
  PackedByteMatrix weight_;
  SumEpilogue epilogue_;
};

/// Copies the images that `product` reads as unsigned codes, and makes it read those.
void pad_input(const PaddedImages& images, uint8_t* copy, uint8_t& zero, IntegerProduct& product,
               const Threads& threads) {
  const uint8_t flip = product.is_a_signed ? 0x80 : 0;
  zero = product.a_zero[0] ^ flip;
  images.copy(copy, zero, threads, [&](int64_t first, int64_t count, uint8_t* to) {
    flip_bytes(product.a + first, flip, to, count);
  });
  product.a = copy;
  product.is_a_signed = false;
  product.a_zero = {&zero};
}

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
    const PaddedImages images(conv_window(b.call(), x.shape, b.input(kWeight).shape), x.shape, 1, needs_copy);
    const BoundProduct bound(b, channels_last(x.rank()), outputs_, epilogue_);
    b.count_multiplies(element_count(b.output_shape()) * depth_);
    b.emit([this, images, bound, grid = images.windows(in_lines_),
            copy = images.is_copied() ? b.scratch(images.bytes()) : Place()](const Frame& f) {
      IntegerProduct product = bound.at(f);
      uint8_t zero = 0;
      if (images.is_copied()) pad_input(images, f.at<uint8_t>(copy), zero, product, f.threads());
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

class IntegerAdd final : public Step {
 public:
  explicit IntegerAdd(const Lowering& l)
      : a_(coding_at(l, 1).value_or(ByteCoding())),
        b_(coding_at(l, 4).value_or(ByteCoding())),
        y_(coding_at(l, 6).value_or(ByteCoding())),
        activation_(fused_activation(l)) {}

  bool bind(Binder& binder) const override {
    const Ints order = binder.input(0).order();
    const Array a = binder.input_in_order(0, order);
    const Place b = binder.input_in_order(3, order).place;
    binder.emit([this, a = a.place, b, y = binder.output_in_order(0, order, &a).place,
                 size = a.size()](const Frame& f) {
      f.threads().for_ranges(size, 1, [&](int64_t begin, int64_t end) {
        add(f.at<uint8_t>(a) + begin, f.at<uint8_t>(b) + begin, f.at<uint8_t>(y) + begin, end - begin);
      });
    });
    return true;
  }

 private:
  void add(const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t size) const {
    constexpr int64_t kTile = 1024;
    float sums[kTile];
    float addends[kTile];
    for (int64_t i = 0; i < size; i += kTile) {
      const int64_t count = std::min(kTile, size - i);
      dequantise_bytes(a_, a + i, sums, count);
      dequantise_bytes(b_, b + i, addends, count);
      combine(Arithmetic::kAdd, {sums}, {addends}, sums, count);
      if (activation_.kind != Activation::Kind::kIdentity) activate(activation_, sums, sums, count);
      quantise_bytes(y_, sums, y + i, count);
    }
  }

  ByteCoding a_;
  ByteCoding b_;
  ByteCoding y_;
  Activation activation_;
};

std::unique_ptr<Step> lower_add(Lowering& l) {
  const bool suits = has_plain_coding(l, 1) && has_plain_coding(l, 4) && has_plain_coding(l, 6);
  return suits ? std::make_unique<IntegerAdd>(l) : nullptr;
}

bool bind_lookup(Binder& b) {
  const Ints order = b.input(0).order();
  const Array x = b.input_in_order(0, order);
  b.emit([x = x.place, table = b.dense_input(1).place, y = b.output_in_order(0, order, &x).place,
          size = x.size()](const Frame& f) {
    f.threads().for_ranges(size, 2, [&](int64_t begin, int64_t end) {
      const uint8_t* codes = f.at<uint8_t>(x);
      const uint8_t* results = f.at<uint8_t>(table);
      auto* out = f.at<uint8_t>(y);
#pragma GCC unroll 8
      for (int64_t i = begin; i < end; ++i) out[i] = results[codes[i]];
    });
  });
  return true;
}

bool bind_max_pool(Binder& b) {
  const Array& x = b.input(0);
  if (b.call().has_output(1) || x.size() == 0) return false;
  const Ints order = channels_last(x.rank());
  const PaddedImages images(pool_window(b.call(), x.shape), x.shape, 1, true);
  const uint8_t flip = x.dtype == DType::kInt8 ? 0x80 : 0;
  b.emit([=, channels = x.shape[1], grid = images.windows(false), in = b.input_in_order(0, order).place,
          copy = b.scratch(images.bytes()), out = b.output_in_order(0, order).place](const Frame& f) {
    images.copy(f.at<uint8_t>(copy), 0, f.threads(), [&](int64_t first, int64_t count, uint8_t* to) {
      flip_bytes(f.at<uint8_t>(in) + first, flip, to, count);
    });
    f.threads().for_ranges(grid.rows(), std::ssize(grid.offsets) * (channels / 16 + 1),
                           [&](int64_t begin, int64_t end) {
                             constexpr int64_t kGroup = 64;
                             const uint8_t* starts[kGroup];
                             for (int64_t first = begin; first < end; first += kGroup) {
                               const int64_t count = std::min(kGroup, end - first);
                               grid.locate(f.at<uint8_t>(copy), first, count, starts);
                               for (int64_t i = 0; i < count; ++i) {
                                 largest_bytes(starts[i], grid.offsets, flip,
                                               f.at<uint8_t>(out) + (first + i) * channels, channels);
                               }
                             }
                           });
  });
  return true;
}

std::unique_ptr<Step> lower_max_pool(Lowering& l) {
  return is_bytes(l.node().input(0)->type.dtype) ? plain_step(bind_max_pool) : nullptr;
}

}  // namespace

void add_integer_layers_steps(StepTable& table) {
  table.add("QuantisedDense", kEngineDomain, lower_dense);
  table.add("QuantisedConv", kEngineDomain, lower_conv);
  table.add("ConvInteger", lower_conv);
  table.add("QuantisedAdd", kEngineDomain, lower_add);
  table.add<bind_lookup>("QuantisedLookup", kEngineDomain);
  table.add("MaxPool", lower_max_pool);
}

}  // namespace tensorgraft
