// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops::microsoft {

struct AttentionOptions { std::optional<int64_t> do_rotary{}; std::optional<double> mask_filter_value{};
    std::optional<int64_t> past_present_share_buffer{}; std::vector<int64_t> qkv_hidden_sizes{};
    std::optional<double> scale{}; std::optional<int64_t> unidirectional{}; };
ValueRef attention(const Argument& input, const Argument& weights, int64_t num_heads,
    const Argument& bias = {}, const Argument& mask_index = {}, const Argument& past = {},
    const Argument& attention_bias = {}, const AttentionOptions& options = {});
ValueRef bias_gelu(const Argument& a, const Argument& b);
ValueRef dynamic_quantize_matmul(const Argument& a, const Argument& b, const Argument& b_scale,
    const Argument& b_zero_point = {}, const Argument& bias = {});
struct EmbedLayerNormalizationOptions { std::optional<double> epsilon{};
    std::optional<int64_t> mask_index_type{}; };
struct EmbedLayerNormalizationResult { ValueRef output, mask_index; };
EmbedLayerNormalizationResult embed_layer_normalization(const Argument& input_ids,
    const Argument& word_embedding, const Argument& position_embedding, const Argument& gamma,
    const Argument& beta, const Argument& segment_ids = {}, const Argument& segment_embedding = {},
    const Argument& mask = {}, const Argument& position_ids = {},
    const EmbedLayerNormalizationOptions& options = {});
ValueRef fast_gelu(const Argument& x, const Argument& bias = {});
struct FusedMatMulOptions { std::optional<double> alpha{}; std::optional<int64_t> trans_a{};
    std::optional<int64_t> trans_b{}; std::optional<int64_t> trans_batch_a{};
    std::optional<int64_t> trans_batch_b{}; };
ValueRef fused_matmul(const Argument& a, const Argument& b, const FusedMatMulOptions& options = {});
struct GatherBlockQuantizedOptions { std::optional<int64_t> bits{}; std::optional<int64_t> block_size{};
    std::optional<int64_t> gather_axis{}; std::optional<int64_t> quantize_axis{}; };
ValueRef gather_block_quantized(const Argument& data, const Argument& indices, const Argument& scales,
    const Argument& zero_points = {}, const GatherBlockQuantizedOptions& options = {});
ValueRef gelu(const Argument& x);
struct GroupQueryAttentionOptions { std::optional<int64_t> causal{}; std::optional<int64_t> do_rotary{};
    std::optional<double> k_norm_epsilon{}; std::string k_quant_type{}; std::optional<int64_t> kv_num_heads{};
    std::optional<int64_t> local_window_size{}; std::optional<int64_t> num_heads{};
    std::optional<double> q_norm_epsilon{}; std::optional<double> qk_norm_epsilon{};
    std::optional<int64_t> rotary_interleaved{}; std::optional<double> scale{};
    std::optional<int64_t> sliding_window_cache{}; std::optional<int64_t> smooth_softmax{};
    std::optional<double> softcap{}; std::string v_quant_type{}; };
struct GroupQueryAttentionResult { ValueRef output, present_key, present_value; };
GroupQueryAttentionResult group_query_attention(const Argument& query, const Argument& seqlens_k,
    const Argument& total_sequence_length, const Argument& key = {}, const Argument& value = {},
    const Argument& past_key = {}, const Argument& past_value = {}, const Argument& cos_cache = {},
    const Argument& sin_cache = {}, const Argument& position_ids = {}, const Argument& attention_bias = {},
    const Argument& head_sink = {}, const GroupQueryAttentionOptions& options = {});
ValueRef matmul_integer_to_float(const Argument& a, const Argument& b, const Argument& a_scale,
    const Argument& b_scale, const Argument& a_zero_point = {}, const Argument& b_zero_point = {},
    const Argument& bias = {});
struct MatMulNBitsOptions { std::optional<int64_t> k{}; std::optional<int64_t> n{};
    std::optional<int64_t> accuracy_level{}; std::optional<int64_t> bits{};
    std::optional<int64_t> block_size{}; std::optional<int64_t> weight_prepacked{}; };
ValueRef matmul_n_bits(const Argument& a, const Argument& b, const Argument& scales,
    const Argument& zero_points = {}, const Argument& g_idx = {}, const Argument& bias = {},
    const MatMulNBitsOptions& options = {});
struct MoEOptions { std::optional<double> activation_alpha{}; std::optional<double> activation_beta{};
    std::string activation_type{}; std::optional<int64_t> k{};
    std::optional<int64_t> normalize_routing_weights{}; std::optional<int64_t> swiglu_fusion{};
    std::optional<double> swiglu_limit{}; std::optional<int64_t> swiglu_limit_after_activation{};
    std::optional<int64_t> use_sparse_mixer{}; };
ValueRef moe(const Argument& input, const Argument& router_probs, const Argument& fc1_experts_weights,
    const Argument& fc2_experts_weights, const Argument& fc1_experts_bias = {},
    const Argument& fc2_experts_bias = {}, const Argument& fc3_experts_weights = {},
    const Argument& fc3_experts_bias = {}, const MoEOptions& options = {});
struct MultiHeadAttentionOptions { std::optional<double> mask_filter_value{}; std::optional<double> scale{};
    std::optional<int64_t> unidirectional{}; };
ValueRef multi_head_attention(const Argument& query, int64_t num_heads, const Argument& key = {},
    const Argument& value = {}, const Argument& bias = {}, const Argument& key_padding_mask = {},
    const Argument& attention_bias = {}, const Argument& past_key = {}, const Argument& past_value = {},
    const MultiHeadAttentionOptions& options = {});
struct QuickGeluOptions { std::optional<double> alpha{}; };
ValueRef quick_gelu(const Argument& x, const QuickGeluOptions& options = {});
struct RotaryEmbeddingOptions { std::optional<int64_t> interleaved{};
    std::optional<int64_t> is_packed_batching{}; std::optional<int64_t> num_heads{};
    std::optional<int64_t> rotary_embedding_dim{}; std::optional<double> scale{}; };
ValueRef rotary_embedding(const Argument& input, const Argument& position_ids, const Argument& cos_cache,
    const Argument& sin_cache, const RotaryEmbeddingOptions& options = {});
struct SimplifiedLayerNormalizationOptions { std::optional<int64_t> axis{}; std::optional<double> epsilon{};
    DType stash_type{}; };
ValueRef simplified_layer_normalization(const Argument& x, const Argument& scale,
    const SimplifiedLayerNormalizationOptions& options = {});
struct SkipLayerNormalizationOptions { std::optional<double> epsilon{}; };
ValueRef skip_layer_normalization(const Argument& input, const Argument& skip, const Argument& gamma,
    const Argument& beta = {}, const Argument& bias = {}, const SkipLayerNormalizationOptions& options = {});
struct SkipSimplifiedLayerNormalizationOptions { std::optional<double> epsilon{}; };
ValueRef skip_simplified_layer_normalization(const Argument& input, const Argument& skip,
    const Argument& gamma, const Argument& bias = {},
    const SkipSimplifiedLayerNormalizationOptions& options = {});

}  // namespace tensorgraft::ops::microsoft
