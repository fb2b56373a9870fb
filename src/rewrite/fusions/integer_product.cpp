// A dynamically quantised layer multiplies integers, casts the sums, scales them and adds a bias.
// MatMulIntegerToFloat does the last three while the sums are in the cache. With a constant weight,
// QuantisedDense and QuantisedConv do, and can take in more. The QLinear operators expand to the same form.

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr const char* kPass = "integer_product";
constexpr size_t kBias = 6;

Value* emit_scaled_product(Emitter& e, const Values& inputs, const Node& original) {
  Node* node = e.add({std::string(kMicrosoftDomain), "MatMulIntegerToFloat", 1}, inputs);
  node->name = original.name;
  return node->output();
}

bool is_float32(const Value* value) { return value->type.dtype == DType::kFloat32; }

/// Whether `value` is a list with an element for each column of a product's matrix.
bool is_per_column(const Value* value, const Node& product) {
  const Type& matrix = product.input(1)->type;
  return matrix.rank() >= 2 && value->type.shape == Dims{matrix.shape->back()};
}

Rule scale_into_product() {
  const Pattern sums = op("MatMulInteger");
  const Pattern scale = any();
  return {kPass, op("Cast", {sums}) * scale, [=](Match& m, Emitter& e) -> Replacement {
            if (!is_float32(m.result())) return nullptr;
            const Node& product = m.node(sums);
            const bool is_one =
                m[scale]->type.rank() == 0 || (m[scale]->type.shape == Dims{1} && m[sums]->type.rank() > 0);
            if (!is_one && !is_per_column(m[scale], product)) {
              return m.refuse(fmt::format("the scale {} is not one for each column", m[scale]->type.text()));
            }
            return emit_scaled_product(e,
                                       {product.input(0), product.input(1), e.scalar(1, DType::kFloat32),
                                        m[scale], product.input(2), product.input(3)},
                                       product);
          }};
}

Rule bias_into_product() {
  const Pattern scaled = op("MatMulIntegerToFloat", {}, kMicrosoftDomain);
  const Pattern bias = constant();
  return {kPass, scaled + bias, [=](Match& m, Emitter& e) -> Replacement {
            const Node& product = m.node(scaled);
            if (product.input(kBias) || !is_float32(m[bias]) || !is_per_column(m[bias], product))
              return nullptr;
            Values inputs = product.inputs();
            inputs.resize(kBias + 1);
            inputs[kBias] = m[bias];
            return emit_scaled_product(e, inputs, product);
          }};
}

bool is_single(const Value* value) {
  return value == nullptr || value->type.rank() == 0 || value->type.shape == Dims{1};
}

Rule constant_product() {
  return {
      kPass, op("MatMulIntegerToFloat", {any(), constant()}, kMicrosoftDomain),
      [](Match& m, Emitter& e) -> Replacement {
        const Node& product = m.root();
        const auto is_list = [&](size_t input) {
          return is_single(product.input(input)) || is_per_column(product.input(input), product);
        };
        if (!is_float32(m.result()) || product.input(0)->type.rank() < 1 ||
            product.input(1)->type.rank() != 2 || !is_single(product.input(2)) ||
            !is_single(product.input(4)) || !is_list(3) || !is_list(5)) {
          return nullptr;
        }
        Value* scale = scalar_of(product.input(2)) == 1 ? product.input(3)
                                                        : e("Mul", {product.input(2), product.input(3)});
        const Values inputs = {
            product.input(0),    product.input(1), product.input(4), unless_zeros(product.input(5)), scale,
            product.input(kBias)};
        return ProductDraft("QuantisedDense", product, inputs, {}).emit(e);
      }};
}

/// As QGemm has it, with a bias that is added to the sums.
Rule scale_into_biased_product() {
  const Pattern sums = op("MatMulInteger", {any(), constant()});
  const Pattern bias = constant();
  const Pattern scale = any();
  return {kPass, op("Cast", {sums + bias}) * scale, [=](Match& m, Emitter& e) -> Replacement {
            const Node& product = m.node(sums);
            const auto is_list = [&](const Value* value) {
              return is_single(value) || is_per_column(value, product);
            };
            if (!is_float32(m.result()) || product.input(1)->type.rank() != 2 ||
                !is_per_channel(m[bias], m[sums], -1) || !is_single(product.input(2)) ||
                !is_list(product.input(3)) || !is_list(m[scale])) {
              return nullptr;
            }
            ProductDraft draft("QuantisedDense", product, product.inputs(), {});
            draft.inputs[ProductDraft::kScale] = m[scale];
            draft.inputs[ProductDraft::kBias] =
                channel_list(e, m[bias], product.input(1)->constant()->shape()[1]);
            return draft.emit(e);
          }};
}

/// Whether `value` broadcasts along the second axis of `image`, and has its size there.
bool has_shape_of_channels(const Value* value, const Value* image) {
  const int rank = image->type.rank();
  if (rank < 3 || !image->type.shape) return false;
  Dims shape(rank, 1);
  shape[1] = (*image->type.shape)[1];
  return value->type.shape == shape || value->type.shape == Dims(shape.begin() + 1, shape.end());
}

Rule scale_into_convolution() {
  const Pattern sums = op("ConvInteger", {any(), constant()});
  const Pattern bias = constant();
  const Pattern scale = any();
  return {kPass, op("Cast", {sums | (sums + bias)}) * scale, [=](Match& m, Emitter& e) -> Replacement {
            if (!is_float32(m.result()) || (m[bias] != nullptr && !is_per_channel(m[bias], m[sums], 1)))
              return nullptr;
            if (!same_shape(m.result(), m[sums])) return nullptr;
            const Node& conv = m.node(sums);
            const int64_t channels = conv.input(1)->constant()->shape()[0];
            ProductDraft draft("QuantisedConv", conv, conv.inputs(), conv.attributes);
            if (is_single(m[scale])) {
              draft.inputs[ProductDraft::kScale] = m[scale];
            } else if (is_per_channel(m[scale], m.result(), 1)) {
              draft.inputs[ProductDraft::kScale] = channel_list(e, m[scale], channels);
            } else if (has_shape_of_channels(m[scale], m.result())) {
              draft.inputs[ProductDraft::kScale] = e("Reshape", {m[scale], e.ints({channels})});
            } else {
              return m.refuse(fmt::format("the scale {} is not one for each channel", m[scale]->type.text()));
            }
            if (m[bias] != nullptr) draft.inputs[ProductDraft::kBias] = channel_list(e, m[bias], channels);
            return draft.emit(e);
          }};
}

}  // namespace

void add_integer_product_rules(Rules& rules) {
  rules.insert(rules.end(), {scale_into_product(), bias_into_product(), constant_product(),
                             scale_into_biased_product(), scale_into_convolution()});
}

}  // namespace tensorgraft
