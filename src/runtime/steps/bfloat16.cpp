// Dense and FusedConv under Precision::kBFloat16. Families of steps are tried in the order of their names, so
// whatever these decline goes on to the float32 steps.

#include <algorithm>

#include "kernels/bfloat16_gemm.h"
#include "ops/inference.h"
#include "runtime/lowering.h"
#include "runtime/padded_images.h"

namespace tensorgraft {
namespace {

constexpr int64_t kElementBytes = sizeof(uint16_t);

/// The weight, if lower precision is wanted and the node has no more than these steps know of.
WeightPtr weight_to_narrow(const Lowering& l, std::initializer_list<std::string_view> attributes) {
  if (!l.store().allows_bfloat16() || l.input_count() > 4 || l.output_count() != 1) return nullptr;
  for (const Attribute& attribute : l.op().defaults) {
    const std::string& name = attribute.name;
    const bool is_known = name == "activation" || name == "alpha" || name == "beta" ||
                          std::find(attributes.begin(), attributes.end(), name) != attributes.end();
    if (!is_known && l.has(name)) return nullptr;
  }
  return l.constant(1);
}

/// The weight and the epilogue, which both kinds of layer have.
class NarrowLayer : public Step {
 public:
  NarrowLayer(const MatrixView& matrix, float scale, Lowering& l)
      : weight_(matrix, l.store().reserve(PackedBFloat16Matrix::bytes_needed(matrix)), l.threads()),
        epilogue_{.stride = matrix.columns,
                  .scale = scale,
                  .residual_stride = matrix.columns,
                  .is_gated = l.has("gated") && l.get_bool("gated"),
                  .activation = l.fused_activation()} {
    l.constant(1)->release();
    l.take(1);
  }

 protected:
  /// The residual and the result have their axes in this order.
  void emit_product(Binder& b, Place narrow, RowGrid grid, IntSpan order) const {
    const Place bias = b.dense_input(2).place;
    const Place residual = b.input_in_order(3, order).place;
    const Array y = b.output_in_order(0, order);
    b.count_multiplies(y.size() * weight_.depth());
    b.emit([=, this, grid = std::move(grid), out = y.place](const Frame& f) {
      SumEpilogue epilogue = epilogue_;
      epilogue.out = f.at(out);
      epilogue.bias = f.at(bias);
      epilogue.residual = f.at(residual);
      bfloat16_gemm(f.at<uint16_t>(narrow), grid, weight_, epilogue, f.threads());
    });
  }

 private:
  PackedBFloat16Matrix weight_;
  SumEpilogue epilogue_;
};

class NarrowDense final : public NarrowLayer {
 public:
  using NarrowLayer::NarrowLayer;

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Array x = b.dense_input(0);
    const Place narrow = b.scratch(x.size() * kElementBytes);
    b.emit([narrow, in = x.place, size = x.size()](const Frame& f) {
      f.threads().for_ranges(size, 1, [&](int64_t begin, int64_t end) {
        narrow_to_bfloat16(f.at(in) + begin, f.at<uint16_t>(narrow) + begin, end - begin);
      });
    });
    const int64_t depth = x.shape.back();
    emit_product(b, narrow, {{x.size() / depth}, {depth * kElementBytes}}, row_major(x.rank()));
    return true;
  }
};

class NarrowConv final : public NarrowLayer {
 public:
  using NarrowLayer::NarrowLayer;

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Ints order = channels_last(b.input(0).rank());
    const Array x = b.input_in_order(0, order);
    Window window = conv_window(b.call(), x.shape, b.input(1).shape);
    const bool in_lines = window.dilations.back() == 1;
    const PaddedImages images(std::move(window), x.shape, kElementBytes, true);
    const Place narrow = b.scratch(images.bytes());
    b.emit([images, narrow, in = x.place](const Frame& f) {
      images.copy(f.at<uint8_t>(narrow), 0, f.threads(), [&](int64_t first, int64_t count, uint8_t* to) {
        narrow_to_bfloat16(f.at(in) + first, reinterpret_cast<uint16_t*>(to), count);
      });
    });
    emit_product(b, narrow, images.windows(in_lines), order);
    return true;
  }
};

std::unique_ptr<Step> lower_dense(Lowering& l) {
  const WeightPtr weight = weight_to_narrow(l, {"gated", "scale", "transpose_weight"});
  if (!weight || weight->shape().size() != 2) return nullptr;
  MatrixView matrix = {weight->unaligned_bytes(), weight->shape()[0], weight->shape()[1], weight->shape()[1]};
  if (l.get_bool("transpose_weight")) {
    std::swap(matrix.rows, matrix.columns);
    std::swap(matrix.row_stride, matrix.column_stride);
  }
  return matrix.rows % 2 == 0 ? std::make_unique<NarrowDense>(matrix, l.get_float("scale"), l) : nullptr;
}

std::unique_ptr<Step> lower_conv(Lowering& l) {
  const WeightPtr weight = weight_to_narrow(l, {"auto_pad", "group"});
  if (!weight || weight->shape().size() < 3 || l.get_int("group") != 1 || weight->shape()[1] % 2 != 0)
    return nullptr;
  const std::vector<std::byte> filters = with_inputs_last(*weight);
  const int64_t depth = weight->size() / weight->shape()[0];
  return std::make_unique<NarrowConv>(MatrixView{filters.data(), depth, weight->shape()[0], 1, depth}, 1, l);
}

}  // namespace

void add_bfloat16_steps(StepTable& table) {
  table.add("Dense", kOwnDomain, lower_dense);
  table.add("FusedConv", kOwnDomain, lower_conv);
}

}  // namespace tensorgraft
