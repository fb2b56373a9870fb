// MoeGate and Experts.

#include <cmath>

#include "gpu/lowering.h"
#include "gpu/steps/elementwise.h"
#include "gpu/steps/product.h"
#include "ops/fused/moe_parts.h"
#include "ops/onnx/movement/index_positions.h"

namespace tensorgraft::gpu {
namespace {

bool bind_gate(Binding& b) {
  // Three lists of this length must fit in a group's shared memory.
  constexpr int64_t kMostExperts = 1024;
  const int64_t experts = b.call().shape(0).back().value();
  if (experts > kMostExperts) return false;
  const GateSettings gate = GateSettings::of(b.call());
  const Array logits = b->dense_input(0);
  Launch launch("gate");
  launch.define("MOST_EXPERTS", kMostExperts)
      .define("IS_SIGMOID", gate.scoring == GateSettings::Scoring::kSigmoid)
      .define("IS_SOFTMAX", gate.scoring == GateSettings::Scoring::kSoftmax)
      .reads("logits", logits)
      .reads("bias", b->dense_input(1))
      .writes("weights", b.output_if_wanted(0))
      .writes("indices", b.output_if_wanted(1))
      .size("experts", experts)
      .size("count", gate.k)
      .size("groups", gate.groups)
      .size("kept_groups", gate.kept_groups)
      .size("group_terms", gate.group_terms)
      .size("normalizes", gate.normalize)
      .real("fill", gate.fill)
      .real("epsilon", gate.epsilon)
      .real("scale", gate.scale);
  b.emit(launch, logits.size() / experts, Launch::kThreads);
  return true;
}

/// Each token goes through each of its experts as a product of one row.
bool bind_experts(Binding& b) {
  const Inference& call = b.call();
  const int64_t experts = call.shape(kInner)[0].value();
  const int64_t tokens = call.shape(kChosenExperts)[0].value();
  const int64_t count = call.shape(kChosenExperts)[1].value();
  if (experts == 0 || count == 0) return false;
  b.check_integers(kChosenExperts, [experts](int64_t index) { checked_position(index, 1, experts); });
  const auto as_rows = [&](const Array& dense, int64_t rows, int64_t length) {
    const Ints shape = {tokens, rows, 1, length};
    return Array{{dense.dtype, shape, dense_strides(shape)}, dense.place};
  };
  const auto project = [&](const Array& x, size_t matrix) {
    Product product = {x, b->input(matrix)};
    product.out = b.scratch(DType::kFloat32, {tokens, count, 1, product.b.shape[1]});
    product.depth = x.shape.back();
    product.epilogue.bias = b->dense_input(matrix + 1);
    product.choice = as_rows(b->dense_input(kChosenExperts), count, 1);
    product.emit(b);
    return product.out;
  };
  const int64_t size = b->output_shape().back();
  const Array x = as_rows(b->dense_input(kTokens), 1, size);
  std::vector<Array> projections = {project(x, kInner)};
  if (call.has_input(kLinear)) projections.push_back(project(x, kLinear));
  Launch launch("map");
  launch.activation("f", expert_activation(call)).real("beta", call.get_float("beta"));
  launch.real("limit", call.has("limit") ? call.get_float("limit") : INFINITY);
  emit_map(b, launch, projections, projections[0],
           call.has_input(kLinear) ? "f(smaller(x0, limit)) * (smaller(larger(x1, -limit), limit) + beta)"
                                   : "f(smaller(x0, limit))");
  const Array each = project(projections[0], kOuter);

  const Array weights = b->dense_input(kRoutingWeights);
  const Product mix = {{{weights.dtype, {tokens, 1, count}, {count, 0, 1}}, weights.place},
                       {{each.dtype, {tokens, size, count}, {count * size, 1, size}}, each.place},
                       split_axis(b->dense_output(), 0, tokens),
                       count};
  mix.emit(b);
  return true;
}

}  // namespace

void add_experts_steps(StepTable& table) {
  table.add<bind_gate>("MoeGate", StepTable::kFloats, kOwnDomain);
  table.add<bind_experts>("Experts", StepTable::kFloats, kOwnDomain);
}

}  // namespace tensorgraft::gpu
