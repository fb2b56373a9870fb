// Operators that have no tuned step of their own, in terms of those that do.

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"

namespace tensorgraft {
namespace {

Replacement as_common_activations(Match& m, Emitter& e) {
  const Call call(m.root());
  Value* x = m.root().input(0);
  if (x->type.dtype != DType::kFloat32) return nullptr;
  if (m.root().is("Mish")) return e("Mul", {x, e("Tanh", {e("Softplus", {x})})});
  const double alpha = call.get_float("alpha");
  if (m.root().is("Celu")) return alpha == 1 ? e("Elu", {x}) : nullptr;
  return e("Mul", {e("Elu", {x}, {{"alpha", alpha}}), e.scalar(call.get_float("gamma"), x)});
}

Replacement divided_by_length(Match& m, Emitter& e) {
  const Call call(m.root());
  Value* x = m.root().input(0);
  if (x->type.dtype != DType::kFloat32 || call.get_int("p") != 2) return nullptr;
  Value* length = e("ReduceL2", {x, e.ints({call.get_int("axis")})});
  return e("Div", {x, e("Where", {e("Equal", {length, e.scalar(0, x)}), e.scalar(1, x), length})});
}

}  // namespace

void add_vector_form_rules(Rules& rules) {
  using pattern::op;
  rules.push_back({"expand", op("Mish") | op("Celu") | op("Selu"), as_common_activations});
  rules.push_back({"expand", op("LpNormalization"), divided_by_length});
}

}  // namespace tensorgraft
