// A dynamically quantised layer multiplies integers, casts the sums, scales them and adds a bias.
// MatMulIntegerToFloat does the last three while the sums are in the cache.

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"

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
            const bool is_single =
                m[scale]->type.rank() == 0 || (m[scale]->type.shape == Dims{1} && m[sums]->type.rank() > 0);
            if (!is_single && !is_per_column(m[scale], product)) {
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

}  // namespace

void add_integer_product_rules(Rules& rules) {
  rules.insert(rules.end(), {scale_into_product(), bias_into_product()});
}

}  // namespace tensorgraft
