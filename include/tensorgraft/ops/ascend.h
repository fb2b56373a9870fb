// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops::ascend {

struct FlashAttentionSoftmaxFp32Options { std::optional<int64_t> embed_size{}; std::optional<double> tor{}; };
ValueRef flash_attention_softmax_fp32(const Argument& query, const Argument& key, const Argument& value,
    const Argument& q_seq_len, const Argument& kv_seq_len, const Argument& mask = {},
    const FlashAttentionSoftmaxFp32Options& options = {});
struct MoeGatingTopKOptions { std::optional<double> eps{}; std::optional<int64_t> group_count{};
    std::optional<int64_t> group_select_mode{}; std::optional<int64_t> k_group{};
    std::optional<int64_t> norm_type{}; std::optional<int64_t> out_flag{}; std::optional<int64_t> renorm{};
    std::optional<double> routed_scaling_factor{}; };
struct MoeGatingTopKResult { ValueRef y, expert_idx, out; };
MoeGatingTopKResult moe_gating_top_k(const Argument& x, int64_t k, const Argument& bias = {},
    const MoeGatingTopKOptions& options = {});
struct PromptFlashAttentionOptions { std::optional<int64_t> inner_precise{}; std::string input_layout{};
    std::optional<int64_t> next_tokens{}; std::optional<int64_t> num_key_value_heads{};
    std::optional<int64_t> pre_tokens{}; std::optional<double> scale_value{};
    std::optional<int64_t> sparse_mode{}; };
ValueRef prompt_flash_attention(const Argument& query, const Argument& key, const Argument& value,
    int64_t num_heads, const Argument& pse_shift = {}, const Argument& atten_mask = {},
    const Argument& actual_seq_lengths = {}, const Argument& actual_seq_lengths_kv = {},
    const PromptFlashAttentionOptions& options = {});

}  // namespace tensorgraft::ops::ascend
