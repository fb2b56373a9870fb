// Dense and FusedConv under Precision::kBFloat16. Families of steps are tried in the order of their names, so
// whatever these decline goes on to the float32 steps.

#include <algorithm>
#include <cstring>

#include "cpu/conv/padded_images.h"
#include "cpu/lowering.h"
#include "kernels/low_precision/bfloat16_gemm.h"
#include "kernels/low_precision/dot_operands.h"
#include "ops/inference.h"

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
      : weight_(matrix, l.store().reserve(PackedBFloat16Matrix::bytes_needed(matrix), l.threads()),
                l.threads()),
        epilogue_{.stride = matrix.columns,
                  .scale = scale,
                  .residual_stride = matrix.columns,
                  .is_gated = l.has("gated") && l.get_bool("gated"),
                  .activation = l.fused_activation()} {
    l.constant(1)->release();
    l.take(1);
  }

  bool narrows_input(size_t index) const override { return index == 0; }

 protected:
  /// Whether the product should round float32 rows itself. With few rows, each task would round them all.
  bool rounds_in_bands(const Binder& b) const {
    return element_count(b.output_shape()) / weight_.columns() >= weight_.columns();
  }

  /// The residual and the result have their axes in this order.
  void emit_product(Binder& b, Place rows, bool are_float32, RowGrid grid, IntSpan order) const {
    const Place bias = b.dense_input(2).place;
    const Array residual = b.input_in_order(3, order);
    const bool may_overwrite = residual.place.buffer >= 0 && residual.place.buffer != rows.buffer;
    const Array y = b.narrow_output(0, order, may_overwrite ? &residual : nullptr);
    b.count_multiplies(y.size() * weight_.depth());
    b.emit([this, rows, bias, grid = std::move(grid), residual = residual.place, out = y.place,
            known = BFloat16Product{nullptr, are_float32, y.dtype == DType::kBFloat16, epilogue_}](
               const Frame& f) {
      BFloat16Product product = known;
      product.a = f.at<std::byte>(rows);
      product.epilogue.out = f.at<std::byte>(out);
      product.epilogue.bias = f.at(bias);
      product.epilogue.residual = f.at(residual);
      bfloat16_gemm(product, grid, weight_, f.threads());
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
    Array x = b.dense_input(0);
    if (x.dtype == DType::kFloat32 && !rounds_in_bands(b)) {
      const Place narrow = b.scratch(x.size() * kElementBytes);
      b.emit([narrow, in = x.place, size = x.size()](const Frame& f) {
        f.threads().for_ranges(size, 1, [&](int64_t begin, int64_t end) {
          narrow_rows(f.at(in) + begin, 0, 1, end - begin, f.at<uint16_t>(narrow) + begin, 0);
        });
      });
      x.place = narrow;
      x.dtype = DType::kBFloat16;
    }
    const int64_t depth = x.shape.back();
    const auto row_bytes = static_cast<int64_t>(depth * size_of(x.dtype));
    emit_product(b, x.place, x.dtype == DType::kFloat32, {{x.size() / depth}, {row_bytes}},
                 row_major(x.rank()));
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
    const bool is_float32 = x.dtype == DType::kFloat32;
    const Window window = conv_window(b.call(), x.shape, b.input(1).shape);
    const bool in_lines = window.dilations.back() == 1;
    const PaddedImages as_they_lie(window, x.shape, static_cast<int64_t>(size_of(x.dtype)), false);
    if (!as_they_lie.is_copied() &&
        (!is_float32 || (element_count(window.kernel) == 1 && rounds_in_bands(b)))) {
      emit_product(b, x.place, is_float32, as_they_lie.windows(in_lines), order);
      return true;
    }
    const PaddedImages images(window, x.shape, kElementBytes, true);
    const Place narrow = b.scratch(images.bytes());
    b.emit([images, narrow, is_float32, in = x.place](const Frame& f) {
      images.copy(f.at<uint8_t>(narrow), 0, f.threads(), [&](int64_t first, int64_t count, uint8_t* to) {
        if (is_float32) return narrow_rows(f.at(in) + first, 0, 1, count, reinterpret_cast<uint16_t*>(to), 0);
        std::memcpy(to, f.at<uint16_t>(in) + first, count * kElementBytes);
      });
    });
    emit_product(b, narrow, false, images.windows(in_lines), order);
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
  return std::make_unique<NarrowDense>(matrix, l.get_float("scale"), l);
}

std::unique_ptr<Step> lower_conv(Lowering& l) {
  const WeightPtr weight = weight_to_narrow(l, {"auto_pad", "group"});
  if (!weight || weight->shape().size() < 3 || l.get_int("group") != 1) return nullptr;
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
