// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "tensorgraft/ops/microsoft.h"

#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops::microsoft {

ValueRef attention(const Argument& input, const Argument& weights, int64_t num_heads, const Argument& bias,
    const Argument& mask_index, const Argument& past, const Argument& attention_bias,
    const AttentionOptions& options) {
  return one({"Attention", "com.microsoft"}, {input, weights, bias, mask_index, past, attention_bias},
      {{"num_heads", num_heads}, {"do_rotary", options.do_rotary}, {"mask_filter_value",
      options.mask_filter_value}, {"past_present_share_buffer", options.past_present_share_buffer},
      {"qkv_hidden_sizes", options.qkv_hidden_sizes}, {"scale", options.scale}, {"unidirectional",
      options.unidirectional}});
}
ValueRef bias_gelu(const Argument& a, const Argument& b) {
  return one({"BiasGelu", "com.microsoft"}, {a, b});
}
BifurcationDetectorResult bifurcation_detector(const Argument& src_tokens, const Argument& cur_tokens,
    const Argument& prev_suffix_match_idx, const Argument& pred_tokens,
    const BifurcationDetectorOptions& options) {
  const Results all = many({"BifurcationDetector", "com.microsoft"}, 2, {src_tokens, cur_tokens,
      prev_suffix_match_idx, pred_tokens}, {{"max_ngram_size", options.max_ngram_size}, {"min_ngram_size",
      options.min_ngram_size}});
  return {all[0], all[1]};
}
ValueRef branchwise_rms_norm(const Argument& x, const Argument& scale,
    const BranchwiseRMSNormOptions& options) {
  return one({"BranchwiseRMSNorm", "com.microsoft"}, {x, scale}, {{"epsilon", options.epsilon},
      {"num_branches", options.num_branches}});
}
ValueRef cdist(const Argument& a, const Argument& b, const CDistOptions& options) {
  return one({"CDist", "com.microsoft"}, {a, b}, {{"metric", options.metric}});
}
CausalConvWithStateResult causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& bias, const Argument& past_state, const CausalConvWithStateOptions& options) {
  const Results all = many({"CausalConvWithState", "com.microsoft"}, 2, {input, weight, bias, past_state},
      {{"activation", options.activation}, {"channels_last", options.channels_last}, {"dilation",
      options.dilation}, {"input_channel_offset", options.input_channel_offset}, {"input_channels",
      options.input_channels}, {"ndim", options.ndim}, {"state_channels_last", options.state_channels_last},
      {"state_length", options.state_length}, {"state_update_capacity", options.state_update_capacity},
      {"state_window", options.state_window}});
  return {all[0], all[1]};
}
ValueRef conv_transpose_with_dynamic_pads(const Argument& x, const Argument& w, const Argument& pads,
    const Argument& b, const ConvTransposeWithDynamicPadsOptions& options) {
  return one({"ConvTransposeWithDynamicPads", "com.microsoft"}, {x, w, pads, b}, {{"auto_pad",
      options.auto_pad}, {"dilations", options.dilations}, {"group", options.group}, {"kernel_shape",
      options.kernel_shape}, {"output_padding", options.output_padding}, {"strides", options.strides}});
}
ValueRef crop_and_resize(const Argument& x, const Argument& rois, const Argument& batch_indices,
    const Argument& crop_size, const CropAndResizeOptions& options) {
  return one({"CropAndResize", "com.microsoft"}, {x, rois, batch_indices, crop_size}, {{"extrapolation_value",
      options.extrapolation_value}, {"mode", options.mode}});
}
ValueRef decoder_masked_multi_head_attention(const Argument& query, int64_t num_heads, const Argument& key,
    const Argument& value, const Argument& mask_index, const Argument& attention_bias,
    const Argument& past_key, const Argument& past_value, const Argument& past_sequence_length,
    const Argument& beam_width, const Argument& cache_indirection, const Argument& bias,
    const DecoderMaskedMultiHeadAttentionOptions& options) {
  return one({"DecoderMaskedMultiHeadAttention", "com.microsoft"}, {query, key, value, mask_index,
      attention_bias, past_key, past_value, past_sequence_length, beam_width, cache_indirection, bias},
      {{"num_heads", num_heads}, {"mask_filter_value", options.mask_filter_value},
      {"past_present_share_buffer", options.past_present_share_buffer}, {"scale", options.scale}});
}
ValueRef dequantize_linear(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const DequantizeLinearOptions& options) {
  return one({"DequantizeLinear", "com.microsoft"}, {x, x_scale, x_zero_point}, {{"axis", options.axis}});
}
DynamicQuantizeLSTMResult dynamic_quantize_lstm(const Argument& x, const Argument& w, const Argument& r,
    const Argument& w_scale, const Argument& w_zero_point, const Argument& r_scale,
    const Argument& r_zero_point, const Argument& b, const Argument& sequence_lens, const Argument& initial_h,
    const Argument& initial_c, const Argument& p, const DynamicQuantizeLSTMOptions& options) {
  const Results all = many({"DynamicQuantizeLSTM", "com.microsoft"}, 3, {x, w, r, b, sequence_lens, initial_h,
      initial_c, p, w_scale, w_zero_point, r_scale, r_zero_point}, {{"activation_alpha",
      options.activation_alpha}, {"activation_beta", options.activation_beta}, {"activations",
      options.activations}, {"clip", options.clip}, {"direction", options.direction}, {"hidden_size",
      options.hidden_size}, {"input_forget", options.input_forget}});
  return {all[0], all[1], all[2]};
}
ValueRef dynamic_quantize_matmul(const Argument& a, const Argument& b, const Argument& b_scale,
    const Argument& b_zero_point, const Argument& bias) {
  return one({"DynamicQuantizeMatMul", "com.microsoft"}, {a, b, b_scale, b_zero_point, bias});
}
ValueRef dynamic_time_warping(const Argument& input) {
  return one({"DynamicTimeWarping", "com.microsoft"}, {input});
}
EmbedLayerNormalizationResult embed_layer_normalization(const Argument& input_ids,
    const Argument& word_embedding, const Argument& position_embedding, const Argument& gamma,
    const Argument& beta, const Argument& segment_ids, const Argument& segment_embedding,
    const Argument& mask, const Argument& position_ids, const EmbedLayerNormalizationOptions& options) {
  const Results all = many({"EmbedLayerNormalization", "com.microsoft"}, 2, {input_ids, segment_ids,
      word_embedding, position_embedding, segment_embedding, gamma, beta, mask, position_ids}, {{"epsilon",
      options.epsilon}, {"mask_index_type", options.mask_index_type}});
  return {all[0], all[1]};
}
ValueRef engram_gate(const Argument& key, const Argument& query, const Argument& value,
    const Argument& key_norm_scale, const Argument& query_norm_scale, const Argument& conv_norm_scale,
    const EngramGateOptions& options) {
  return one({"EngramGate", "com.microsoft"}, {key, query, value, key_norm_scale, query_norm_scale,
      conv_norm_scale}, {{"epsilon", options.epsilon}});
}
ValueRef expand_dims(const Argument& x, const Argument& axis) {
  return one({"ExpandDims", "com.microsoft"}, {x, axis});
}
ValueRef fast_gelu(const Argument& x, const Argument& bias) {
  return one({"FastGelu", "com.microsoft"}, {x, bias});
}
ValueRef fused_conv(const Argument& x, const Argument& w, const Argument& b, const Argument& z,
    const FusedConvOptions& options) {
  return one({"FusedConv", "com.microsoft"}, {x, w, b, z}, {{"activation", options.activation},
      {"activation_params", options.activation_params}, {"auto_pad", options.auto_pad}, {"dilations",
      options.dilations}, {"group", options.group}, {"kernel_shape", options.kernel_shape}, {"pads",
      options.pads}, {"strides", options.strides}});
}
ValueRef fused_gemm(const Argument& a, const Argument& b, const Argument& c,
    const FusedGemmOptions& options) {
  return one({"FusedGemm", "com.microsoft"}, {a, b, c}, {{"activation", options.activation},
      {"activation_alpha", options.activation_alpha}, {"activation_beta", options.activation_beta},
      {"activation_gamma", options.activation_gamma}, {"alpha", options.alpha}, {"beta", options.beta},
      {"transA", options.trans_a}, {"transB", options.trans_b}});
}
ValueRef fused_matmul(const Argument& a, const Argument& b, const FusedMatMulOptions& options) {
  return one({"FusedMatMul", "com.microsoft"}, {a, b}, {{"alpha", options.alpha}, {"transA", options.trans_a},
      {"transB", options.trans_b}, {"transBatchA", options.trans_batch_a}, {"transBatchB",
      options.trans_batch_b}});
}
ValueRef gated_add(const Argument& x, const Argument& y, const Argument& gate) {
  return one({"GatedAdd", "com.microsoft"}, {x, y, gate});
}
GatedDeltaNetResult gated_delta_net(const Argument& query, const Argument& key, const Argument& value,
    const Argument& cu_seqlens, const Argument& decay, const Argument& beta, const Argument& initial_state,
    const Argument& a_log, const Argument& dt_bias, const GatedDeltaNetOptions& options) {
  const Results all = many({"GatedDeltaNet", "com.microsoft"}, 2, {query, key, value, cu_seqlens, decay, beta,
      initial_state, a_log, dt_bias}, {{"beta_activation", options.beta_activation}, {"gate_activation",
      options.gate_activation}, {"gate_lower_bound", options.gate_lower_bound}, {"qk_l2_norm",
      options.qk_l2_norm}, {"scale", options.scale}, {"state_update_capacity", options.state_update_capacity},
      {"update_rule", options.update_rule}});
  return {all[0], all[1]};
}
ValueRef gated_rms_norm(const Argument& x, const Argument& scale, const Argument& gate,
    const GatedRMSNormOptions& options) {
  return one({"GatedRMSNorm", "com.microsoft"}, {x, scale, gate}, {{"activation", options.activation},
      {"epsilon", options.epsilon}});
}
ValueRef gather_block_quantized(const Argument& data, const Argument& indices, const Argument& scales,
    const Argument& zero_points, const GatherBlockQuantizedOptions& options) {
  return one({"GatherBlockQuantized", "com.microsoft"}, {data, indices, scales, zero_points}, {{"bits",
      options.bits}, {"block_size", options.block_size}, {"gather_axis", options.gather_axis},
      {"quantize_axis", options.quantize_axis}});
}
ValueRef gather_nd(const Argument& data, const Argument& indices) {
  return one({"GatherND", "com.microsoft"}, {data, indices});
}
ValueRef gather_packed(const Argument& data, const Argument& indices, const GatherPackedOptions& options) {
  return one({"GatherPacked", "com.microsoft"}, {data, indices}, {{"K", options.k}, {"output_dtype",
      options.output_dtype}, {"packed_type", options.packed_type}});
}
ValueRef gelu(const Argument& x) { return one({"Gelu", "com.microsoft"}, {x}); }
ValueRef grid_sample(const Argument& x, const Argument& grid, const GridSampleOptions& options) {
  return one({"GridSample", "com.microsoft"}, {x, grid}, {{"align_corners", options.align_corners}, {"mode",
      options.mode}, {"padding_mode", options.padding_mode}});
}
GroupQueryAttentionResult group_query_attention(const Argument& query, const Argument& seqlens_k,
    const Argument& total_sequence_length, const Argument& key, const Argument& value,
    const Argument& past_key, const Argument& past_value, const Argument& cos_cache,
    const Argument& sin_cache, const Argument& position_ids, const Argument& attention_bias,
    const Argument& head_sink, const GroupQueryAttentionOptions& options) {
  const Results all = many({"GroupQueryAttention", "com.microsoft"}, 3, {query, key, value, past_key,
      past_value, seqlens_k, total_sequence_length, cos_cache, sin_cache, position_ids, attention_bias,
      head_sink}, {{"causal", options.causal}, {"do_rotary", options.do_rotary}, {"k_norm_epsilon",
      options.k_norm_epsilon}, {"k_quant_type", options.k_quant_type}, {"kv_num_heads", options.kv_num_heads},
      {"local_window_size", options.local_window_size}, {"num_heads", options.num_heads}, {"q_norm_epsilon",
      options.q_norm_epsilon}, {"qk_norm_epsilon", options.qk_norm_epsilon}, {"rotary_interleaved",
      options.rotary_interleaved}, {"scale", options.scale}, {"sliding_window_cache",
      options.sliding_window_cache}, {"smooth_softmax", options.smooth_softmax}, {"softcap", options.softcap},
      {"v_quant_type", options.v_quant_type}});
  return {all[0], all[1], all[2]};
}
ValueRef hyper_connection_post_mix(const Argument& streams, const Argument& block_output,
    const Argument& post_mix, const Argument& stream_mix, const HyperConnectionPostMixOptions& options) {
  return one({"HyperConnectionPostMix", "com.microsoft"}, {streams, block_output, post_mix, stream_mix},
      {{"num_branches", options.num_branches}});
}
ValueRef hyper_connection_pre_mix(const Argument& streams, const Argument& pre_mix,
    const HyperConnectionPreMixOptions& options) {
  return one({"HyperConnectionPreMix", "com.microsoft"}, {streams, pre_mix}, {{"num_branches",
      options.num_branches}, {"reduction_scale", options.reduction_scale}});
}
ValueRef inverse(const Argument& x) { return one({"Inverse", "com.microsoft"}, {x}); }
LinearAttentionResult linear_attention(const Argument& query, const Argument& key, const Argument& value,
    const Argument& past_state, const Argument& decay, const Argument& beta,
    const LinearAttentionOptions& options) {
  const Results all = many({"LinearAttention", "com.microsoft"}, 2, {query, key, value, past_state, decay,
      beta}, {{"chunk_size", options.chunk_size}, {"kv_num_heads", options.kv_num_heads}, {"q_num_heads",
      options.q_num_heads}, {"scale", options.scale}, {"state_window", options.state_window}, {"update_rule",
      options.update_rule}});
  return {all[0], all[1]};
}
ValueRef linear_attention_gate(const Argument& a, const Argument& dt_bias, const Argument& decay_scale,
    const Argument& b) {
  return one({"LinearAttentionGate", "com.microsoft"}, {a, dt_bias, decay_scale, b});
}
ValueRef mrotary_embedding(const Argument& input, const Argument& position_ids, const Argument& cos_cache,
    const Argument& sin_cache, const std::vector<int64_t>& mrope_section,
    const MRotaryEmbeddingOptions& options) {
  return one({"MRotaryEmbedding", "com.microsoft"}, {input, position_ids, cos_cache, sin_cache},
      {{"mrope_section", &mrope_section}, {"interleaved", options.interleaved}, {"is_packed_batching",
      options.is_packed_batching}, {"mrope_layout", options.mrope_layout}, {"num_heads", options.num_heads},
      {"rotary_embedding_dim", options.rotary_embedding_dim}, {"scale", options.scale}});
}
ValueRef matmul_bnb4(const Argument& a, const Argument& b, const Argument& absmax,
    const MatMulBnb4Options& options) {
  return one({"MatMulBnb4", "com.microsoft"}, {a, b, absmax}, {{"K", options.k}, {"N", options.n},
      {"block_size", options.block_size}, {"quant_type", options.quant_type}, {"training_mode",
      options.training_mode}, {"transB", options.trans_b}});
}
ValueRef matmul_fp_q4(const Argument& a, const Argument& b, const Argument& b_shape,
    const MatMulFpQ4Options& options) {
  return one({"MatMulFpQ4", "com.microsoft"}, {a, b, b_shape}, {{"blk_quant_type", options.blk_quant_type}});
}
ValueRef matmul_integer16(const Argument& a, const Argument& b) {
  return one({"MatMulInteger16", "com.microsoft"}, {a, b});
}
ValueRef matmul_integer_to_float(const Argument& a, const Argument& b, const Argument& a_scale,
    const Argument& b_scale, const Argument& a_zero_point, const Argument& b_zero_point,
    const Argument& bias) {
  return one({"MatMulIntegerToFloat", "com.microsoft"}, {a, b, a_scale, b_scale, a_zero_point, b_zero_point,
      bias});
}
ValueRef matmul_n_bits(const Argument& a, const Argument& b, const Argument& scales,
    const Argument& zero_points, const Argument& g_idx, const Argument& bias,
    const MatMulNBitsOptions& options) {
  return one({"MatMulNBits", "com.microsoft"}, {a, b, scales, zero_points, g_idx, bias}, {{"K", options.k},
      {"N", options.n}, {"accuracy_level", options.accuracy_level}, {"bits", options.bits}, {"block_size",
      options.block_size}, {"weight_prepacked", options.weight_prepacked}});
}
ValueRef moe(const Argument& input, const Argument& router_probs, const Argument& fc1_experts_weights,
    const Argument& fc2_experts_weights, const Argument& fc1_experts_bias, const Argument& fc2_experts_bias,
    const Argument& fc3_experts_weights, const Argument& fc3_experts_bias, const MoEOptions& options) {
  return one({"MoE", "com.microsoft"}, {input, router_probs, fc1_experts_weights, fc1_experts_bias,
      fc2_experts_weights, fc2_experts_bias, fc3_experts_weights, fc3_experts_bias}, {{"activation_alpha",
      options.activation_alpha}, {"activation_beta", options.activation_beta}, {"activation_type",
      options.activation_type}, {"k", options.k}, {"normalize_routing_weights",
      options.normalize_routing_weights}, {"swiglu_fusion", options.swiglu_fusion}, {"swiglu_limit",
      options.swiglu_limit}, {"swiglu_limit_after_activation", options.swiglu_limit_after_activation},
      {"use_sparse_mixer", options.use_sparse_mixer}});
}
ValueRef moe_group_router(const Argument& logits, const Argument& expert_bias, int64_t top_k,
    const Argument& projection_weight, const MoEGroupRouterOptions& options) {
  return one({"MoEGroupRouter", "com.microsoft"}, {logits, expert_bias, projection_weight}, {{"top_k", top_k},
      {"group_topk", options.group_topk}, {"n_group", options.n_group}, {"router_sentinel",
      options.router_sentinel}, {"topk_group", options.topk_group}});
}
ValueRef multi_head_attention(const Argument& query, int64_t num_heads, const Argument& key,
    const Argument& value, const Argument& bias, const Argument& key_padding_mask,
    const Argument& attention_bias, const Argument& past_key, const Argument& past_value,
    const MultiHeadAttentionOptions& options) {
  return one({"MultiHeadAttention", "com.microsoft"}, {query, key, value, bias, key_padding_mask,
      attention_bias, past_key, past_value}, {{"num_heads", num_heads}, {"mask_filter_value",
      options.mask_filter_value}, {"scale", options.scale}, {"unidirectional", options.unidirectional}});
}
ValueRef murmur_hash3(const Argument& x, const MurmurHash3Options& options) {
  return one({"MurmurHash3", "com.microsoft"}, {x}, {{"positive", options.positive}, {"seed", options.seed}});
}
NGramHashMappingResult n_gram_hash_mapping(const Argument& input_ids, const Argument& multipliers,
    const Argument& vocab_sizes, const Argument& past_ids, const Argument& head_offsets,
    const Argument& eos_token_id, const Argument& segment_ids, const NGramHashMappingOptions& options) {
  const Results all = many({"NGramHashMapping", "com.microsoft"}, 2, {input_ids, multipliers, vocab_sizes,
      past_ids, head_offsets, eos_token_id, segment_ids}, {{"max_ngram_size", options.max_ngram_size},
      {"n_head_per_ngram", options.n_head_per_ngram}, {"pad_id", options.pad_id}, {"reset_on_eos",
      options.reset_on_eos}});
  return {all[0], all[1]};
}
ValueRef n_gram_repeat_block(const Argument& input_ids, const Argument& scores, int64_t ngram_size) {
  return one({"NGramRepeatBlock", "com.microsoft"}, {input_ids, scores}, {{"ngram_size", ngram_size}});
}
ValueRef nhwc_max_pool(const Argument& x, const std::vector<int64_t>& kernel_shape,
    const NhwcMaxPoolOptions& options) {
  return one({"NhwcMaxPool", "com.microsoft"}, {x}, {{"kernel_shape", &kernel_shape}, {"auto_pad",
      options.auto_pad}, {"ceil_mode", options.ceil_mode}, {"dilations", options.dilations}, {"pads",
      options.pads}, {"strides", options.strides}});
}
ValueRef pad(const Argument& data, const Argument& pads, const Argument& value, const PadOptions& options) {
  return one({"Pad", "com.microsoft"}, {data, pads, value}, {{"mode", options.mode}});
}
ValueRef q_attention(const Argument& input, const Argument& weight, const Argument& bias,
    const Argument& input_scale, const Argument& weight_scale, int64_t num_heads, const Argument& mask_index,
    const Argument& input_zero_point, const Argument& weight_zero_point, const Argument& past,
    const QAttentionOptions& options) {
  return one({"QAttention", "com.microsoft"}, {input, weight, bias, input_scale, weight_scale, mask_index,
      input_zero_point, weight_zero_point, past}, {{"num_heads", num_heads}, {"do_rotary", options.do_rotary},
      {"mask_filter_value", options.mask_filter_value}, {"past_present_share_buffer",
      options.past_present_share_buffer}, {"scale", options.scale}, {"unidirectional",
      options.unidirectional}});
}
QEmbedLayerNormalizationResult q_embed_layer_normalization(const Argument& input_ids,
    const Argument& word_embedding_quant, const Argument& position_embedding_quant,
    const Argument& gamma_quant, const Argument& beta_quant, const Argument& word_embedding_scale,
    const Argument& position_embedding_scale, const Argument& gamma_scale, const Argument& beta_scale,
    const Argument& word_embedding_zero_point, const Argument& position_embedding_zero_point,
    const Argument& gamma_zero_point, const Argument& beta_zero_point, const Argument& segment_ids,
    const Argument& segment_embedding, const Argument& mask, const Argument& segment_embedding_scale,
    const Argument& segment_embedding_zero_point, const QEmbedLayerNormalizationOptions& options) {
  const Results all = many({"QEmbedLayerNormalization", "com.microsoft"}, 2, {input_ids, segment_ids,
      word_embedding_quant, position_embedding_quant, segment_embedding, gamma_quant, beta_quant, mask,
      word_embedding_scale, position_embedding_scale, segment_embedding_scale, gamma_scale, beta_scale,
      word_embedding_zero_point, position_embedding_zero_point, segment_embedding_zero_point,
      gamma_zero_point, beta_zero_point}, {{"epsilon", options.epsilon}});
  return {all[0], all[1]};
}
ValueRef q_gemm(const Argument& a, const Argument& a_scale, const Argument& a_zero_point, const Argument& b,
    const Argument& b_scale, const Argument& b_zero_point, const Argument& c, const Argument& y_scale,
    const Argument& y_zero_point, const QGemmOptions& options) {
  return one({"QGemm", "com.microsoft"}, {a, a_scale, a_zero_point, b, b_scale, b_zero_point, c, y_scale,
      y_zero_point}, {{"alpha", options.alpha}, {"transA", options.trans_a}, {"transB", options.trans_b}});
}
ValueRef qlinear_add(const Argument& a, const Argument& a_scale, const Argument& b, const Argument& b_scale,
    const Argument& c_scale, const Argument& a_zero_point, const Argument& b_zero_point,
    const Argument& c_zero_point) {
  return one({"QLinearAdd", "com.microsoft"}, {a, a_scale, a_zero_point, b, b_scale, b_zero_point, c_scale,
      c_zero_point});
}
ValueRef qlinear_average_pool(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const std::vector<int64_t>& kernel_shape, const Argument& x_zero_point, const Argument& y_zero_point,
    const QLinearAveragePoolOptions& options) {
  return one({"QLinearAveragePool", "com.microsoft"}, {x, x_scale, x_zero_point, y_scale, y_zero_point},
      {{"kernel_shape", &kernel_shape}, {"auto_pad", options.auto_pad}, {"ceil_mode", options.ceil_mode},
      {"channels_last", options.channels_last}, {"count_include_pad", options.count_include_pad}, {"pads",
      options.pads}, {"strides", options.strides}});
}
ValueRef qlinear_concat(const Argument& y_scale, const Argument& y_zero_point, const Arguments& inputs,
    int64_t axis) {
  return one({"QLinearConcat", "com.microsoft"}, {y_scale, y_zero_point, inputs}, {{"axis", axis}});
}
ValueRef qlinear_conv(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& w, const Argument& w_scale, const Argument& w_zero_point, const Argument& y_scale,
    const Argument& y_zero_point, const Argument& b, const QLinearConvOptions& options) {
  return one({"QLinearConv", "com.microsoft"}, {x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale,
      y_zero_point, b}, {{"auto_pad", options.auto_pad}, {"channels_last", options.channels_last},
      {"dilations", options.dilations}, {"group", options.group}, {"kernel_shape", options.kernel_shape},
      {"pads", options.pads}, {"strides", options.strides}});
}
ValueRef qlinear_global_average_pool(const Argument& x, const Argument& x_scale, const Argument& x_zero_point,
    const Argument& y_scale, const Argument& y_zero_point, const QLinearGlobalAveragePoolOptions& options) {
  return one({"QLinearGlobalAveragePool", "com.microsoft"}, {x, x_scale, x_zero_point, y_scale, y_zero_point},
      {{"channels_last", options.channels_last}});
}
ValueRef qlinear_leaky_relu(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& x_zero_point, const Argument& y_zero_point, const QLinearLeakyReluOptions& options) {
  return one({"QLinearLeakyRelu", "com.microsoft"}, {x, x_scale, x_zero_point, y_scale, y_zero_point},
      {{"alpha", options.alpha}});
}
ValueRef qlinear_mul(const Argument& a, const Argument& a_scale, const Argument& b, const Argument& b_scale,
    const Argument& c_scale, const Argument& a_zero_point, const Argument& b_zero_point,
    const Argument& c_zero_point) {
  return one({"QLinearMul", "com.microsoft"}, {a, a_scale, a_zero_point, b, b_scale, b_zero_point, c_scale,
      c_zero_point});
}
ValueRef qlinear_reduce_mean(const Argument& data, const Argument& data_scale, const Argument& reduced_scale,
    const Argument& data_zero_point, const Argument& reduced_zero_point,
    const QLinearReduceMeanOptions& options) {
  return one({"QLinearReduceMean", "com.microsoft"}, {data, data_scale, data_zero_point, reduced_scale,
      reduced_zero_point}, {{"axes", options.axes}, {"keepdims", options.keepdims}});
}
ValueRef qlinear_sigmoid(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& x_zero_point, const Argument& y_zero_point) {
  return one({"QLinearSigmoid", "com.microsoft"}, {x, x_scale, x_zero_point, y_scale, y_zero_point});
}
ValueRef qlinear_softmax(const Argument& x, const Argument& x_scale, const Argument& y_scale,
    const Argument& y_zero_point, int64_t opset, const Argument& x_zero_point,
    const QLinearSoftmaxOptions& options) {
  return one({"QLinearSoftmax", "com.microsoft"}, {x, x_scale, x_zero_point, y_scale, y_zero_point},
      {{"opset", opset}, {"axis", options.axis}});
}
ValueRef qlinear_where(const Argument& condition, const Argument& x, const Argument& x_scale,
    const Argument& x_zero_point, const Argument& y, const Argument& y_scale, const Argument& y_zero_point,
    const Argument& z_scale, const Argument& z_zero_point) {
  return one({"QLinearWhere", "com.microsoft"}, {condition, x, x_scale, x_zero_point, y, y_scale,
      y_zero_point, z_scale, z_zero_point});
}
ValueRef q_moe(const Argument& input, const Argument& router_probs, const Argument& fc1_experts_weights,
    const Argument& fc2_experts_weights, const Argument& fc1_scales, const Argument& fc1_experts_bias,
    const Argument& fc2_scales, const Argument& fc2_experts_bias, const Argument& fc3_experts_weights,
    const Argument& fc3_scales, const Argument& fc3_experts_bias, const Argument& fc1_zero_points,
    const Argument& fc2_zero_points, const Argument& fc3_zero_points, const Argument& router_weights,
    const QMoEOptions& options) {
  return one({"QMoE", "com.microsoft"}, {input, router_probs, fc1_experts_weights, fc1_scales,
      fc1_experts_bias, fc2_experts_weights, fc2_scales, fc2_experts_bias, fc3_experts_weights, fc3_scales,
      fc3_experts_bias, fc1_zero_points, fc2_zero_points, fc3_zero_points, router_weights},
      {{"accuracy_level", options.accuracy_level}, {"activation_alpha", options.activation_alpha},
      {"activation_beta", options.activation_beta}, {"activation_type", options.activation_type},
      {"block_size", options.block_size}, {"expert_weight_bits", options.expert_weight_bits},
      {"fc1_expert_weight_bits", options.fc1_expert_weight_bits}, {"fc2_expert_weight_bits",
      options.fc2_expert_weight_bits}, {"fc3_expert_weight_bits", options.fc3_expert_weight_bits}, {"k",
      options.k}, {"normalize_routing_weights", options.normalize_routing_weights}, {"quant_type",
      options.quant_type}, {"swiglu_fusion", options.swiglu_fusion}, {"swiglu_limit", options.swiglu_limit},
      {"swiglu_limit_after_activation", options.swiglu_limit_after_activation}, {"use_sparse_mixer",
      options.use_sparse_mixer}, {"weights_prepacked", options.weights_prepacked}});
}
ValueRef quantize_linear(const Argument& x, const Argument& y_scale, const Argument& y_zero_point,
    const QuantizeLinearOptions& options) {
  return one({"QuantizeLinear", "com.microsoft"}, {x, y_scale, y_zero_point}, {{"axis", options.axis}});
}
ValueRef quick_gelu(const Argument& x, const QuickGeluOptions& options) {
  return one({"QuickGelu", "com.microsoft"}, {x}, {{"alpha", options.alpha}});
}
ValueRef range(const Argument& start, const Argument& limit, const Argument& delta) {
  return one({"Range", "com.microsoft"}, {start, limit, delta});
}
ValueRef rotary_embedding(const Argument& input, const Argument& position_ids, const Argument& cos_cache,
    const Argument& sin_cache, const RotaryEmbeddingOptions& options) {
  return one({"RotaryEmbedding", "com.microsoft"}, {input, position_ids, cos_cache, sin_cache},
      {{"interleaved", options.interleaved}, {"is_packed_batching", options.is_packed_batching}, {"num_heads",
      options.num_heads}, {"rotary_embedding_dim", options.rotary_embedding_dim}, {"scale", options.scale}});
}
ValueRef scaled_silu(const Argument& x, const Argument& scale, const ScaledSiLUOptions& options) {
  return one({"ScaledSiLU", "com.microsoft"}, {x, scale}, {{"alpha", options.alpha}});
}
ValueRef simplified_layer_normalization(const Argument& x, const Argument& scale,
    const SimplifiedLayerNormalizationOptions& options) {
  return one({"SimplifiedLayerNormalization", "com.microsoft"}, {x, scale}, {{"axis", options.axis},
      {"epsilon", options.epsilon}, {"stash_type", options.stash_type}});
}
ValueRef skip_layer_normalization(const Argument& input, const Argument& skip, const Argument& gamma,
    const Argument& beta, const Argument& bias, const SkipLayerNormalizationOptions& options) {
  return one({"SkipLayerNormalization", "com.microsoft"}, {input, skip, gamma, beta, bias}, {{"epsilon",
      options.epsilon}});
}
ValueRef skip_simplified_layer_normalization(const Argument& input, const Argument& skip,
    const Argument& gamma, const Argument& bias, const SkipSimplifiedLayerNormalizationOptions& options) {
  return one({"SkipSimplifiedLayerNormalization", "com.microsoft"}, {input, skip, gamma, bias}, {{"epsilon",
      options.epsilon}});
}
SparseAttentionResult sparse_attention(const Argument& query, const Argument& past_key,
    const Argument& past_value, const Argument& block_row_indices, const Argument& block_col_indices,
    const Argument& total_sequence_length, const Argument& key_total_sequence_lengths, const Argument& key,
    const Argument& value, const Argument& cos_cache, const Argument& sin_cache,
    const SparseAttentionOptions& options) {
  const Results all = many({"SparseAttention", "com.microsoft"}, 3, {query, key, value, past_key, past_value,
      block_row_indices, block_col_indices, total_sequence_length, key_total_sequence_lengths, cos_cache,
      sin_cache}, {{"do_rotary", options.do_rotary}, {"kv_num_heads", options.kv_num_heads}, {"num_heads",
      options.num_heads}, {"rotary_interleaved", options.rotary_interleaved}, {"scale", options.scale},
      {"sparse_block_size", options.sparse_block_size}});
  return {all[0], all[1], all[2]};
}
ValueRef tokenizer(const Argument& x, const TokenizerOptions& options) {
  return one({"Tokenizer", "com.microsoft"}, {x}, {{"mark", options.mark}, {"mincharnum", options.mincharnum},
      {"pad_value", options.pad_value}, {"separators", options.separators}, {"tokenexp", options.tokenexp}});
}
ValueRef transpose_matmul(const Argument& a, const Argument& b, const TransposeMatMulOptions& options) {
  return one({"TransposeMatMul", "com.microsoft"}, {a, b}, {{"alpha", options.alpha}, {"transA",
      options.trans_a}, {"transB", options.trans_b}});
}
ValueRef trilu(const Argument& x, const Argument& k, const TriluOptions& options) {
  return one({"Trilu", "com.microsoft"}, {x, k}, {{"upper", options.upper}});
}
ValueRef unfold_tensor(const Argument& input, int64_t size, const UnfoldTensorOptions& options) {
  return one({"UnfoldTensor", "com.microsoft"}, {input}, {{"size", size}, {"dim", options.dim}, {"step",
      options.step}});
}
UniqueResult unique(const Argument& x) {
  const Results all = many({"Unique", "com.microsoft"}, 3, {x});
  return {all[0], all[1], all[2]};
}
VarlenCausalConvWithStateResult varlen_causal_conv_with_state(const Argument& input, const Argument& weight,
    const Argument& cumulative_sequence_length, const Argument& initial_state, const Argument& bias,
    const VarlenCausalConvWithStateOptions& options) {
  const Results all = many({"VarlenCausalConvWithState", "com.microsoft"}, 2, {input, weight,
      cumulative_sequence_length, bias, initial_state}, {{"activation", options.activation}, {"dilation",
      options.dilation}, {"state_update_capacity", options.state_update_capacity}});
  return {all[0], all[1]};
}
VarlenNGramHashMappingResult varlen_n_gram_hash_mapping(const Argument& input_ids,
    const Argument& multipliers, const Argument& vocab_sizes, const Argument& cumulative_sequence_length,
    const Argument& past_ids, const Argument& head_offsets, const Argument& eos_token_id,
    const Argument& segment_ids, const Argument& past_segment_ids,
    const VarlenNGramHashMappingOptions& options) {
  const Results all = many({"VarlenNGramHashMapping", "com.microsoft"}, 2, {input_ids, multipliers,
      vocab_sizes, cumulative_sequence_length, past_ids, head_offsets, eos_token_id, segment_ids,
      past_segment_ids}, {{"max_ngram_size", options.max_ngram_size}, {"n_head_per_ngram",
      options.n_head_per_ngram}, {"pad_id", options.pad_id}, {"reset_on_eos", options.reset_on_eos},
      {"state_update_capacity", options.state_update_capacity}});
  return {all[0], all[1]};
}
ValueRef word_conv_embedding(const Argument& sequence, const Argument& w, const Argument& b,
    const Argument& c) {
  return one({"WordConvEmbedding", "com.microsoft"}, {sequence, w, b, c});
}

}  // namespace tensorgraft::ops::microsoft
