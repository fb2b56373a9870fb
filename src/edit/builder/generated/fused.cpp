// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "tensorgraft/ops/fused.h"

#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops::fused {

ValueRef checked_lengths(const Argument& lengths, const Argument& least, const Argument& most,
    const CheckedLengthsOptions& options) {
  return one({"CheckedLengths", "tensorgraft"}, {lengths, least, most}, {{"name", options.name}});
}
ValueRef dense(const Argument& x, const Argument& w, const Argument& bias, const Argument& residual,
    const DenseOptions& options) {
  return one({"Dense", "tensorgraft"}, {x, w, bias, residual}, {{"activation", options.activation}, {"alpha",
      options.alpha}, {"beta", options.beta}, {"gated", options.gated}, {"scale", options.scale},
      {"transpose_weight", options.transpose_weight}});
}
ValueRef experts(const Argument& x, const Argument& weights, const Argument& indices,
    const Argument& fc1_weights, const Argument& fc2_weights, const Argument& fc1_bias,
    const Argument& fc2_bias, const Argument& fc3_weights, const Argument& fc3_bias,
    const ExpertsOptions& options) {
  return one({"Experts", "tensorgraft"}, {x, weights, indices, fc1_weights, fc1_bias, fc2_weights, fc2_bias,
      fc3_weights, fc3_bias}, {{"activation", options.activation}, {"alpha", options.alpha}, {"beta",
      options.beta}, {"limit", options.limit}});
}
ValueRef fused_attention(const Argument& q, const Argument& kt, const Argument& v, const Argument& mask,
    const Argument& row_bias, const Argument& column_bias, const Argument& keep, const Argument& starts,
    const Argument& ends, const Argument& sink, const FusedAttentionOptions& options) {
  return one({"FusedAttention", "tensorgraft"}, {q, kt, v, mask, row_bias, column_bias, keep, starts, ends,
      sink}, {{"group", options.group}, {"keep_mode", options.keep_mode}, {"scale", options.scale},
      {"softcap", options.softcap}, {"zero_masked_rows", options.zero_masked_rows}});
}
ValueRef fused_conv(const Argument& x, const Argument& w, const Argument& bias, const Argument& residual,
    const FusedConvOptions& options) {
  return one({"FusedConv", "tensorgraft"}, {x, w, bias, residual}, {{"activation", options.activation},
      {"alpha", options.alpha}, {"auto_pad", options.auto_pad}, {"beta", options.beta}, {"dilations",
      options.dilations}, {"group", options.group}, {"kernel_shape", options.kernel_shape}, {"pads",
      options.pads}, {"strides", options.strides}});
}
MoeGateResult moe_gate(const Argument& logits, int64_t k, const Argument& bias,
    const MoeGateOptions& options) {
  const Results all = many({"MoeGate", "tensorgraft"}, 2, {logits, bias}, {{"k", k}, {"epsilon",
      options.epsilon}, {"fill", options.fill}, {"group_score", options.group_score}, {"groups",
      options.groups}, {"kept_groups", options.kept_groups}, {"normalize", options.normalize}, {"scale",
      options.scale}, {"scoring", options.scoring}});
  return {all[0], all[1]};
}

}  // namespace tensorgraft::ops::fused
