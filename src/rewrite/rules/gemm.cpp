// A product with a constant matrix and its bias, as the one standard operator that does both.

#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

/// Whether Gemm can take them. Its other element types came late, and few runtimes have them.
bool is_linear_layer(const Value* weight, const Value* bias) {
  const Type& type = weight->type;
  return type.dtype == DType::kFloat32 && type.rank() == 2 && bias->type.shape == Dims{type.shape->back()};
}

}  // namespace

void add_gemm_rules(Rules& rules) {
  const Pattern x = any();
  const Pattern weight = constant();
  const Pattern bias = constant();
  const Pattern layer = op("MatMul", {x, weight}) + bias;
  rules.push_back({"gemm", layer, [=](Match& m, Emitter& e) -> Replacement {
                     if (m[x]->type.rank() != 2 || !is_linear_layer(m[weight], m[bias])) return nullptr;
                     return e("Gemm", {m[x], m[weight], m[bias]});
                   }});
  // Gemm takes only matrices. Where a Reshape follows anyway, flattening the input costs no extra node, and
  // layers that read one input share the flattening.
  rules.push_back({"gemm", op("Reshape", {layer}), [=](Match& m, Emitter& e) -> Replacement {
                     if (!is_linear_layer(m[weight], m[bias]) || m[x]->type.rank() < 3) return nullptr;
                     const Value* sizes = m.root().input(1);
                     if (!m.result()->type.shape || sizes == nullptr || !sizes->constant()) return nullptr;
                     const Dim columns = m[weight]->type.shape->front();
                     if (columns == 0 || m[x]->type.shape->back() != columns) return nullptr;
                     Value* rows = e("Reshape", {m[x], e.ints({-1, columns.value()})});
                     Value* product = e("Gemm", {rows, m[weight], m[bias]});
                     if (!product->type.shape) return nullptr;
                     const std::optional<Ints> target =
                         reshape_target(*product->type.shape, *m.result()->type.shape);
                     return target ? e("Reshape", {product, e.ints(*target)}) : nullptr;
                   }});
}

}  // namespace tensorgraft
