// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "tensorgraft/ops/ascend.h"

#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops::ascend {

ValueRef flash_attention_softmax_fp32(const Argument& query, const Argument& key, const Argument& value,
    const Argument& q_seq_len, const Argument& kv_seq_len, const Argument& mask,
    const FlashAttentionSoftmaxFp32Options& options) {
  return one({"FlashAttentionSoftmaxFp32"}, {query, key, value, q_seq_len, kv_seq_len, mask}, {{"embedSize",
      options.embed_size}, {"tor", options.tor}});
}
MoeGatingTopKResult moe_gating_top_k(const Argument& x, int64_t k, const Argument& bias,
    const MoeGatingTopKOptions& options) {
  const Results all = many({"MoeGatingTopK"}, 3, {x, bias}, {{"k", k}, {"eps", options.eps}, {"group_count",
      options.group_count}, {"group_select_mode", options.group_select_mode}, {"k_group", options.k_group},
      {"norm_type", options.norm_type}, {"out_flag", options.out_flag}, {"renorm", options.renorm},
      {"routed_scaling_factor", options.routed_scaling_factor}});
  return {all[0], all[1], all[2]};
}
ValueRef prompt_flash_attention(const Argument& query, const Argument& key, const Argument& value,
    int64_t num_heads, const Argument& pse_shift, const Argument& atten_mask,
    const Argument& actual_seq_lengths, const Argument& actual_seq_lengths_kv,
    const PromptFlashAttentionOptions& options) {
  return one({"PromptFlashAttention"}, {query, key, value, pse_shift, atten_mask, actual_seq_lengths,
      actual_seq_lengths_kv}, {{"num_heads", num_heads}, {"inner_precise", options.inner_precise},
      {"input_layout", options.input_layout}, {"next_tokens", options.next_tokens}, {"num_key_value_heads",
      options.num_key_value_heads}, {"pre_tokens", options.pre_tokens}, {"scale_value", options.scale_value},
      {"sparse_mode", options.sparse_mode}});
}

}  // namespace tensorgraft::ops::ascend
