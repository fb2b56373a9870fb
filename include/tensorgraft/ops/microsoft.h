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
struct BifurcationDetectorOptions { std::optional<int64_t> max_ngram_size{};
    std::optional<int64_t> min_ngram_size{}; };
struct BifurcationDetectorResult { ValueRef tokens, suffix_match_idx; };
BifurcationDetectorResult bifurcation_detector(const Argument& src_tokens, const Argument& cur_tokens,
    const Argument& prev_suffix_match_idx, const Argument& pred_tokens = {},
    const BifurcationDetectorOptions& options = {});
struct BranchwiseRMSNormOptions { std::optional<double> epsilon{}; std::optional<int64_t> num_branches{}; };
ValueRef branchwise_rms_norm(const Argument& x, const Argument& scale = {},
    const BranchwiseRMSNormOptions& options = {});
struct CDistOptions { std::string metric{}; };
ValueRef cdist(const Argument& a, const Argument& b, const CDistOptions& options = {});
struct CausalConvWithStateOptions { std::string activation{}; std::optional<int64_t> channels_last{};
    std::optional<int64_t> dilation{}; std::optional<int64_t> input_channel_offset{};
    std::optional<int64_t> input_channels{}; std::optional<int64_t> ndim{};
    std::optional<int64_t> state_channels_last{}; std::optional<int64_t> state_length{};
    std::optional<int64_t> state_update_capacity{}; std::optional<int64_t> state_window{}; };
struct CausalConvWithStateResult { ValueRef output, present_state; };
CausalConvWithStateResult causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& bias = {}, const Argument& past_state = {},
    const CausalConvWithStateOptions& options = {});
struct ConvTransposeWithDynamicPadsOptions { std::string auto_pad{}; std::vector<int64_t> dilations{};
    std::optional<int64_t> group{}; std::vector<int64_t> kernel_shape{};
    std::vector<int64_t> output_padding{}; std::vector<int64_t> strides{}; };
ValueRef conv_transpose_with_dynamic_pads(const Argument& x, const Argument& w, const Argument& pads = {},
    const Argument& b = {}, const ConvTransposeWithDynamicPadsOptions& options = {});
struct CropAndResizeOptions { std::optional<double> extrapolation_value{}; std::string mode{}; };
ValueRef crop_and_resize(const Argument& x, const Argument& rois, const Argument& batch_indices,
    const Argument& crop_size, const CropAndResizeOptions& options = {});
struct DecoderMaskedMultiHeadAttentionOptions { std::optional<double> mask_filter_value{};
    std::optional<int64_t> past_present_share_buffer{}; std::optional<double> scale{}; };
ValueRef decoder_masked_multi_head_attention(const Argument& query, int64_t num_heads,
    const Argument& key = {}, const Argument& value = {}, const Argument& mask_index = {},
    const Argument& attention_bias = {}, const Argument& past_key = {}, const Argument& past_value = {},
    const Argument& past_sequence_length = {}, const Argument& beam_width = {},
    const Argument& cache_indirection = {}, const Argument& bias = {},
    const DecoderMaskedMultiHeadAttentionOptions& options = {});
struct DequantizeLinearOptions { std::optional<int64_t> axis{}; };
ValueRef dequantize_linear(const Argument& x, const Argument& x_scale, const Argument& x_zero_point = {},
    const DequantizeLinearOptions& options = {});
struct DynamicQuantizeLSTMOptions { std::vector<float> activation_alpha{};
    std::vector<float> activation_beta{}; std::vector<std::string> activations{};
    std::optional<double> clip{}; std::string direction{}; std::optional<int64_t> hidden_size{};
    std::optional<int64_t> input_forget{}; };
struct DynamicQuantizeLSTMResult { ValueRef y, y_h, y_c; };
DynamicQuantizeLSTMResult dynamic_quantize_lstm(const Argument& x, const Argument& w, const Argument& r,
    const Argument& w_scale, const Argument& w_zero_point, const Argument& r_scale,
    const Argument& r_zero_point, const Argument& b = {}, const Argument& sequence_lens = {},
    const Argument& initial_h = {}, const Argument& initial_c = {}, const Argument& p = {},
    const DynamicQuantizeLSTMOptions& options = {});
ValueRef dynamic_quantize_matmul(const Argument& a, const Argument& b, const Argument& b_scale,
    const Argument& b_zero_point = {}, const Argument& bias = {});
ValueRef dynamic_time_warping(const Argument& input);
struct EmbedLayerNormalizationOptions { std::optional<double> epsilon{};
    std::optional<int64_t> mask_index_type{}; };
struct EmbedLayerNormalizationResult { ValueRef output, mask_index; };
EmbedLayerNormalizationResult embed_layer_normalization(const Argument& input_ids,
    const Argument& word_embedding, const Argument& position_embedding, const Argument& gamma,
    const Argument& beta, const Argument& segment_ids = {}, const Argument& segment_embedding = {},
    const Argument& mask = {}, const Argument& position_ids = {},
    const EmbedLayerNormalizationOptions& options = {});
struct EngramGateOptions { std::optional<double> epsilon{}; };
ValueRef engram_gate(const Argument& key, const Argument& query, const Argument& value,
    const Argument& key_norm_scale, const Argument& query_norm_scale, const Argument& conv_norm_scale = {},
    const EngramGateOptions& options = {});
ValueRef expand_dims(const Argument& x, const Argument& axis);
ValueRef fast_gelu(const Argument& x, const Argument& bias = {});
struct FusedConvOptions { std::string activation{}; std::vector<float> activation_params{};
    std::string auto_pad{}; std::vector<int64_t> dilations{}; std::optional<int64_t> group{};
    std::vector<int64_t> kernel_shape{}; std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef fused_conv(const Argument& x, const Argument& w, const Argument& b = {}, const Argument& z = {},
    const FusedConvOptions& options = {});
struct FusedGemmOptions { std::string activation{}; std::optional<double> activation_alpha{};
    std::optional<double> activation_beta{}; std::optional<double> activation_gamma{};
    std::optional<double> alpha{}; std::optional<double> beta{}; std::optional<int64_t> trans_a{};
    std::optional<int64_t> trans_b{}; };
ValueRef fused_gemm(const Argument& a, const Argument& b, const Argument& c = {},
    const FusedGemmOptions& options = {});
struct FusedMatMulOptions { std::optional<double> alpha{}; std::optional<int64_t> trans_a{};
    std::optional<int64_t> trans_b{}; std::optional<int64_t> trans_batch_a{};
    std::optional<int64_t> trans_batch_b{}; };
ValueRef fused_matmul(const Argument& a, const Argument& b, const FusedMatMulOptions& options = {});
ValueRef gated_add(const Argument& x, const Argument& y, const Argument& gate);
struct GatedDeltaNetOptions { std::string beta_activation{}; std::string gate_activation{};
    std::optional<double> gate_lower_bound{}; std::optional<int64_t> qk_l2_norm{};
    std::optional<double> scale{}; std::optional<int64_t> state_update_capacity{};
    std::string update_rule{}; };
struct GatedDeltaNetResult { ValueRef output, final_state; };
GatedDeltaNetResult gated_delta_net(const Argument& query, const Argument& key = {},
    const Argument& value = {}, const Argument& cu_seqlens = {}, const Argument& decay = {},
    const Argument& beta = {}, const Argument& initial_state = {}, const Argument& a_log = {},
    const Argument& dt_bias = {}, const GatedDeltaNetOptions& options = {});
struct GatedRMSNormOptions { std::string activation{}; std::optional<double> epsilon{}; };
ValueRef gated_rms_norm(const Argument& x, const Argument& scale, const Argument& gate,
    const GatedRMSNormOptions& options = {});
struct GatherBlockQuantizedOptions { std::optional<int64_t> bits{}; std::optional<int64_t> block_size{};
    std::optional<int64_t> gather_axis{}; std::optional<int64_t> quantize_axis{}; };
ValueRef gather_block_quantized(const Argument& data, const Argument& indices, const Argument& scales,
    const Argument& zero_points = {}, const GatherBlockQuantizedOptions& options = {});
ValueRef gather_nd(const Argument& data, const Argument& indices);
struct GatherPackedOptions { std::optional<int64_t> k{}; DType output_dtype{};
    std::optional<int64_t> packed_type{}; };
ValueRef gather_packed(const Argument& data, const Argument& indices,
    const GatherPackedOptions& options = {});
ValueRef gelu(const Argument& x);
struct GridSampleOptions { std::optional<int64_t> align_corners{}; std::string mode{};
    std::string padding_mode{}; };
ValueRef grid_sample(const Argument& x, const Argument& grid, const GridSampleOptions& options = {});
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
struct HyperConnectionPostMixOptions { std::optional<int64_t> num_branches{}; };
ValueRef hyper_connection_post_mix(const Argument& streams, const Argument& block_output,
    const Argument& post_mix, const Argument& stream_mix = {},
    const HyperConnectionPostMixOptions& options = {});
struct HyperConnectionPreMixOptions { std::optional<int64_t> num_branches{};
    std::optional<double> reduction_scale{}; };
ValueRef hyper_connection_pre_mix(const Argument& streams, const Argument& pre_mix,
    const HyperConnectionPreMixOptions& options = {});
ValueRef inverse(const Argument& x);
struct LinearAttentionOptions { std::optional<int64_t> chunk_size{}; std::optional<int64_t> kv_num_heads{};
    std::optional<int64_t> q_num_heads{}; std::optional<double> scale{};
    std::optional<int64_t> state_window{}; std::string update_rule{}; };
struct LinearAttentionResult { ValueRef output, present_state; };
LinearAttentionResult linear_attention(const Argument& query, const Argument& key, const Argument& value,
    const Argument& past_state = {}, const Argument& decay = {}, const Argument& beta = {},
    const LinearAttentionOptions& options = {});
ValueRef linear_attention_gate(const Argument& a, const Argument& dt_bias, const Argument& decay_scale,
    const Argument& b = {});
struct MRotaryEmbeddingOptions { std::optional<int64_t> interleaved{};
    std::optional<int64_t> is_packed_batching{}; std::optional<int64_t> mrope_layout{};
    std::optional<int64_t> num_heads{}; std::optional<int64_t> rotary_embedding_dim{};
    std::optional<double> scale{}; };
ValueRef mrotary_embedding(const Argument& input, const Argument& position_ids, const Argument& cos_cache,
    const Argument& sin_cache, const std::vector<int64_t>& mrope_section,
    const MRotaryEmbeddingOptions& options = {});
struct MatMulBnb4Options { std::optional<int64_t> k{}; std::optional<int64_t> n{};
    std::optional<int64_t> block_size{}; std::optional<int64_t> quant_type{};
    std::optional<int64_t> training_mode{}; std::optional<int64_t> trans_b{}; };
ValueRef matmul_bnb4(const Argument& a, const Argument& b, const Argument& absmax,
    const MatMulBnb4Options& options = {});
struct MatMulFpQ4Options { std::optional<int64_t> blk_quant_type{}; };
ValueRef matmul_fp_q4(const Argument& a, const Argument& b, const Argument& b_shape,
    const MatMulFpQ4Options& options = {});
ValueRef matmul_integer16(const Argument& a, const Argument& b);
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
struct MoEGroupRouterOptions { std::optional<int64_t> group_topk{}; std::optional<int64_t> n_group{};
    std::optional<double> router_sentinel{}; std::optional<int64_t> topk_group{}; };
ValueRef moe_group_router(const Argument& logits, const Argument& expert_bias, int64_t top_k,
    const Argument& projection_weight = {}, const MoEGroupRouterOptions& options = {});
struct MultiHeadAttentionOptions { std::optional<double> mask_filter_value{}; std::optional<double> scale{};
    std::optional<int64_t> unidirectional{}; };
ValueRef multi_head_attention(const Argument& query, int64_t num_heads, const Argument& key = {},
    const Argument& value = {}, const Argument& bias = {}, const Argument& key_padding_mask = {},
    const Argument& attention_bias = {}, const Argument& past_key = {}, const Argument& past_value = {},
    const MultiHeadAttentionOptions& options = {});
struct MurmurHash3Options { std::optional<int64_t> positive{}; std::optional<int64_t> seed{}; };
ValueRef murmur_hash3(const Argument& x, const MurmurHash3Options& options = {});
struct NGramHashMappingOptions { std::optional<int64_t> max_ngram_size{};
    std::optional<int64_t> n_head_per_ngram{}; std::optional<int64_t> pad_id{};
    std::optional<int64_t> reset_on_eos{}; };
struct NGramHashMappingResult { ValueRef hash_ids, present_ids; };
NGramHashMappingResult n_gram_hash_mapping(const Argument& input_ids, const Argument& multipliers,
    const Argument& vocab_sizes, const Argument& past_ids = {}, const Argument& head_offsets = {},
    const Argument& eos_token_id = {}, const Argument& segment_ids = {},
    const NGramHashMappingOptions& options = {});
ValueRef n_gram_repeat_block(const Argument& input_ids, const Argument& scores, int64_t ngram_size);
struct NhwcMaxPoolOptions { std::string auto_pad{}; std::optional<int64_t> ceil_mode{};
    std::vector<int64_t> dilations{}; std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef nhwc_max_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const NhwcMaxPoolOptions& options = {});
struct PadOptions { std::string mode{}; };
ValueRef pad(const Argument& data, const Argument& pads, const Argument& value = {},
    const PadOptions& options = {});
struct QAttentionOptions { std::optional<int64_t> do_rotary{}; std::optional<double> mask_filter_value{};
    std::optional<int64_t> past_present_share_buffer{}; std::optional<double> scale{};
    std::optional<int64_t> unidirectional{}; };
ValueRef q_attention(const Argument& input, const Argument& weight, const Argument& bias,
    const Argument& input_scale, const Argument& weight_scale, int64_t num_heads,
    const Argument& mask_index = {}, const Argument& input_zero_point = {},
    const Argument& weight_zero_point = {}, const Argument& past = {}, const QAttentionOptions& options = {});
struct QEmbedLayerNormalizationOptions { std::optional<double> epsilon{}; };
struct QEmbedLayerNormalizationResult { ValueRef output, mask_index; };
QEmbedLayerNormalizationResult q_embed_layer_normalization(const Argument& input_ids,
    const Argument& word_embedding_quant, const Argument& position_embedding_quant,
    const Argument& gamma_quant, const Argument& beta_quant, const Argument& word_embedding_scale,
    const Argument& position_embedding_scale, const Argument& gamma_scale, const Argument& beta_scale,
    const Argument& word_embedding_zero_point, const Argument& position_embedding_zero_point,
    const Argument& gamma_zero_point, const Argument& beta_zero_point, const Argument& segment_ids = {},
    const Argument& segment_embedding = {}, const Argument& mask = {},
    const Argument& segment_embedding_scale = {}, const Argument& segment_embedding_zero_point = {},
    const QEmbedLayerNormalizationOptions& options = {});
struct QGemmOptions { std::optional<double> alpha{}; std::optional<int64_t> trans_a{};
    std::optional<int64_t> trans_b{}; };
ValueRef q_gemm(const Argument& a, const Argument& a_scale, const Argument& a_zero_point, const Argument& b,
    const Argument& b_scale, const Argument& b_zero_point, const Argument& c = {},
    const Argument& y_scale = {}, const Argument& y_zero_point = {}, const QGemmOptions& options = {});
ValueRef qlinear_add(const Argument& a, const Argument& a_scale, const Argument& b, const Argument& b_scale,
    const Argument& c_scale, const Argument& a_zero_point = {}, const Argument& b_zero_point = {},
    const Argument& c_zero_point = {});
struct QLinearAveragePoolOptions { std::string auto_pad{}; std::optional<int64_t> ceil_mode{};
    std::optional<int64_t> channels_last{}; std::optional<int64_t> count_include_pad{};
    std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef qlinear_average_pool(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const std::vector<int64_t>& kernel_shape, const Argument& x_zero_point = {},
    const Argument& y_zero_point = {}, const QLinearAveragePoolOptions& options = {});
ValueRef qlinear_concat(const Argument& y_scale, const Argument& y_zero_point, const Arguments& inputs,
    int64_t axis);
struct QLinearConvOptions { std::string auto_pad{}; std::optional<int64_t> channels_last{};
    std::vector<int64_t> dilations{}; std::optional<int64_t> group{}; std::vector<int64_t> kernel_shape{};
    std::vector<int64_t> pads{}; std::vector<int64_t> strides{}; };
ValueRef qlinear_conv(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& w, const Argument& w_scale, const Argument& w_zero_point, const Argument& y_scale,
    const Argument& y_zero_point, const Argument& b = {}, const QLinearConvOptions& options = {});
struct QLinearGlobalAveragePoolOptions { std::optional<int64_t> channels_last{}; };
ValueRef qlinear_global_average_pool(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& y_scale, const Argument& y_zero_point,
    const QLinearGlobalAveragePoolOptions& options = {});
struct QLinearLeakyReluOptions { std::optional<double> alpha{}; };
ValueRef qlinear_leaky_relu(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& x_zero_point = {}, const Argument& y_zero_point = {},
    const QLinearLeakyReluOptions& options = {});
ValueRef qlinear_mul(const Argument& a, const Argument& a_scale, const Argument& b, const Argument& b_scale,
    const Argument& c_scale, const Argument& a_zero_point = {}, const Argument& b_zero_point = {},
    const Argument& c_zero_point = {});
struct QLinearReduceMeanOptions { std::vector<int64_t> axes{}; std::optional<int64_t> keepdims{}; };
ValueRef qlinear_reduce_mean(const Argument& data, const Argument& data_scale, const Argument& reduced_scale,
    const Argument& data_zero_point = {}, const Argument& reduced_zero_point = {},
    const QLinearReduceMeanOptions& options = {});
ValueRef qlinear_sigmoid(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& x_zero_point = {}, const Argument& y_zero_point = {});
struct QLinearSoftmaxOptions { std::optional<int64_t> axis{}; };
ValueRef qlinear_softmax(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& y_zero_point, int64_t opset, const Argument& x_zero_point = {},
    const QLinearSoftmaxOptions& options = {});
ValueRef qlinear_where(const Argument& condition, const Argument& x, const Argument& x_scale,
    const Argument& x_zero_point, const Argument& y, const Argument& y_scale, const Argument& y_zero_point,
    const Argument& z_scale, const Argument& z_zero_point);
struct QMoEOptions { std::optional<int64_t> accuracy_level{}; std::optional<double> activation_alpha{};
    std::optional<double> activation_beta{}; std::string activation_type{};
    std::optional<int64_t> block_size{}; std::optional<int64_t> expert_weight_bits{};
    std::optional<int64_t> fc1_expert_weight_bits{}; std::optional<int64_t> fc2_expert_weight_bits{};
    std::optional<int64_t> fc3_expert_weight_bits{}; std::optional<int64_t> k{};
    std::optional<int64_t> normalize_routing_weights{}; std::string quant_type{};
    std::optional<int64_t> swiglu_fusion{}; std::optional<double> swiglu_limit{};
    std::optional<int64_t> swiglu_limit_after_activation{}; std::optional<int64_t> use_sparse_mixer{};
    std::optional<int64_t> weights_prepacked{}; };
ValueRef q_moe(const Argument& input, const Argument& router_probs, const Argument& fc1_experts_weights,
    const Argument& fc2_experts_weights, const Argument& fc1_scales = {},
    const Argument& fc1_experts_bias = {}, const Argument& fc2_scales = {},
    const Argument& fc2_experts_bias = {}, const Argument& fc3_experts_weights = {},
    const Argument& fc3_scales = {}, const Argument& fc3_experts_bias = {},
    const Argument& fc1_zero_points = {}, const Argument& fc2_zero_points = {},
    const Argument& fc3_zero_points = {}, const Argument& router_weights = {},
    const QMoEOptions& options = {});
struct QuantizeLinearOptions { std::optional<int64_t> axis{}; };
ValueRef quantize_linear(const Argument& x, const Argument& y_scale, const Argument& y_zero_point = {},
    const QuantizeLinearOptions& options = {});
struct QuickGeluOptions { std::optional<double> alpha{}; };
ValueRef quick_gelu(const Argument& x, const QuickGeluOptions& options = {});
ValueRef range(const Argument& start, const Argument& limit, const Argument& delta = {});
struct RotaryEmbeddingOptions { std::optional<int64_t> interleaved{};
    std::optional<int64_t> is_packed_batching{}; std::optional<int64_t> num_heads{};
    std::optional<int64_t> rotary_embedding_dim{}; std::optional<double> scale{}; };
ValueRef rotary_embedding(const Argument& input, const Argument& position_ids, const Argument& cos_cache,
    const Argument& sin_cache, const RotaryEmbeddingOptions& options = {});
struct ScaledSiLUOptions { std::optional<double> alpha{}; };
ValueRef scaled_silu(const Argument& x, const Argument& scale = {}, const ScaledSiLUOptions& options = {});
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
struct SparseAttentionOptions { std::optional<int64_t> do_rotary{}; std::optional<int64_t> kv_num_heads{};
    std::optional<int64_t> num_heads{}; std::optional<int64_t> rotary_interleaved{};
    std::optional<double> scale{}; std::optional<int64_t> sparse_block_size{}; };
struct SparseAttentionResult { ValueRef output, present_key, present_value; };
SparseAttentionResult sparse_attention(const Argument& query, const Argument& past_key,
    const Argument& past_value, const Argument& block_row_indices, const Argument& block_col_indices,
    const Argument& total_sequence_length, const Argument& key_total_sequence_lengths,
    const Argument& key = {}, const Argument& value = {}, const Argument& cos_cache = {},
    const Argument& sin_cache = {}, const SparseAttentionOptions& options = {});
struct TokenizerOptions { std::optional<int64_t> mark{}; std::optional<int64_t> mincharnum{};
    std::string pad_value{}; std::vector<std::string> separators{}; std::string tokenexp{}; };
ValueRef tokenizer(const Argument& x, const TokenizerOptions& options = {});
struct TransposeMatMulOptions { std::optional<double> alpha{}; std::optional<int64_t> trans_a{};
    std::optional<int64_t> trans_b{}; };
ValueRef transpose_matmul(const Argument& a, const Argument& b, const TransposeMatMulOptions& options = {});
struct TriluOptions { std::optional<int64_t> upper{}; };
ValueRef trilu(const Argument& x, const Argument& k = {}, const TriluOptions& options = {});
struct UnfoldTensorOptions { std::optional<int64_t> dim{}; std::optional<int64_t> step{}; };
ValueRef unfold_tensor(const Argument& input, int64_t size, const UnfoldTensorOptions& options = {});
struct UniqueResult { ValueRef y, idx, counts; };
UniqueResult unique(const Argument& x);
struct VarlenCausalConvWithStateOptions { std::string activation{}; std::optional<int64_t> dilation{};
    std::optional<int64_t> state_update_capacity{}; };
struct VarlenCausalConvWithStateResult { ValueRef output, final_state; };
VarlenCausalConvWithStateResult varlen_causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& cumulative_sequence_length, const Argument& initial_state, const Argument& bias = {},
    const VarlenCausalConvWithStateOptions& options = {});
struct VarlenNGramHashMappingOptions { std::optional<int64_t> max_ngram_size{};
    std::optional<int64_t> n_head_per_ngram{}; std::optional<int64_t> pad_id{};
    std::optional<int64_t> reset_on_eos{}; std::optional<int64_t> state_update_capacity{}; };
struct VarlenNGramHashMappingResult { ValueRef hash_ids, present_ids; };
VarlenNGramHashMappingResult varlen_n_gram_hash_mapping(const Argument& input_ids,
    const Argument& multipliers, const Argument& vocab_sizes, const Argument& cumulative_sequence_length,
    const Argument& past_ids = {}, const Argument& head_offsets = {}, const Argument& eos_token_id = {},
    const Argument& segment_ids = {}, const Argument& past_segment_ids = {},
    const VarlenNGramHashMappingOptions& options = {});
ValueRef word_conv_embedding(const Argument& sequence, const Argument& w, const Argument& b,
    const Argument& c);

}  // namespace tensorgraft::ops::microsoft
