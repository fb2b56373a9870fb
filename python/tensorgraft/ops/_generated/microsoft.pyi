# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument, DTypeLike

# fmt: off
def attention(input: Argument, weights: Argument, num_heads: int, bias: Argument | None = None,
        mask_index: Argument | None = None, past: Argument | None = None,
        attention_bias: Argument | None = None, *, do_rotary: int | None = None,
        mask_filter_value: float | None = None, past_present_share_buffer: int | None = None,
        qkv_hidden_sizes: Sequence[int] | None = None, scale: float | None = None,
        unidirectional: int | None = None) -> Value:
    """By default with do_rotary=0, mask_filter_value=-10000, past_present_share_buffer=0, scale=0,
    unidirectional=0."""
def bias_gelu(a: Argument, b: Argument) -> Value: ...
class BifurcationDetectorResult(NamedTuple):
    tokens: Value
    suffix_match_idx: Value
def bifurcation_detector(src_tokens: Argument, cur_tokens: Argument, prev_suffix_match_idx: Argument,
        pred_tokens: Argument | None = None, *, max_ngram_size: int | None = None,
        min_ngram_size: int | None = None) -> BifurcationDetectorResult:
    """By default with max_ngram_size=3, min_ngram_size=1."""
def branchwise_rms_norm(x: Argument, scale: Argument | None = None, *, epsilon: float | None = None,
        num_branches: int | None = None) -> Value:
    """By default with epsilon=1e-05, num_branches=0."""
def cdist(a: Argument, b: Argument, *, metric: str | None = None) -> Value:
    """By default with metric='sqeuclidean'."""
class CausalConvWithStateResult(NamedTuple):
    output: Value
    present_state: Value
def causal_conv_with_state(input: Argument, weight: Argument, bias: Argument | None = None,
        past_state: Argument | None = None, *, activation: str | None = None,
        channels_last: int | None = None, dilation: int | None = None,
        input_channel_offset: int | None = None, input_channels: int | None = None, ndim: int | None = None,
        state_channels_last: int | None = None, state_length: int | None = None,
        state_update_capacity: int | None = None,
        state_window: int | None = None) -> CausalConvWithStateResult:
    """By default with activation='none', channels_last=0, dilation=1, input_channel_offset=0,
    input_channels=0, ndim=1, state_channels_last=-1, state_length=0, state_update_capacity=0,
    state_window=0."""
def conv_transpose_with_dynamic_pads(x: Argument, w: Argument, pads: Argument | None = None,
        b: Argument | None = None, *, auto_pad: str | None = None, dilations: Sequence[int] | None = None,
        group: int | None = None, kernel_shape: Sequence[int] | None = None,
        output_padding: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def crop_and_resize(x: Argument, rois: Argument, batch_indices: Argument, crop_size: Argument, *,
        extrapolation_value: float | None = None, mode: str | None = None) -> Value:
    """By default with extrapolation_value=0, mode='bilinear'."""
def decoder_masked_multi_head_attention(query: Argument, num_heads: int, key: Argument | None = None,
        value: Argument | None = None, mask_index: Argument | None = None,
        attention_bias: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, past_sequence_length: Argument | None = None,
        beam_width: Argument | None = None, cache_indirection: Argument | None = None,
        bias: Argument | None = None, *, mask_filter_value: float | None = None,
        past_present_share_buffer: int | None = None, scale: float | None = None) -> Value:
    """By default with mask_filter_value=-10000, past_present_share_buffer=0, scale=0."""
def dequantize_linear(x: Argument, x_scale: Argument, x_zero_point: Argument | None = None, *,
        axis: int | None = None) -> Value:
    """By default with axis=1."""
class DynamicQuantizeLSTMResult(NamedTuple):
    y: Value
    y_h: Value
    y_c: Value
def dynamic_quantize_lstm(x: Argument, w: Argument, r: Argument, w_scale: Argument, w_zero_point: Argument,
        r_scale: Argument, r_zero_point: Argument, b: Argument | None = None,
        sequence_lens: Argument | None = None, initial_h: Argument | None = None,
        initial_c: Argument | None = None, p: Argument | None = None, *,
        activation_alpha: Sequence[float] | None = None, activation_beta: Sequence[float] | None = None,
        activations: Sequence[str] | None = None, clip: float | None = None, direction: str | None = None,
        hidden_size: int | None = None, input_forget: int | None = None) -> DynamicQuantizeLSTMResult:
    """By default with direction='forward', input_forget=0."""
def dynamic_quantize_matmul(a: Argument, b: Argument, b_scale: Argument, b_zero_point: Argument | None = None,
        bias: Argument | None = None) -> Value: ...
def dynamic_time_warping(input: Argument) -> Value: ...
class EmbedLayerNormalizationResult(NamedTuple):
    output: Value
    mask_index: Value
def embed_layer_normalization(input_ids: Argument, word_embedding: Argument, position_embedding: Argument,
        gamma: Argument, beta: Argument, segment_ids: Argument | None = None,
        segment_embedding: Argument | None = None, mask: Argument | None = None,
        position_ids: Argument | None = None, *, epsilon: float | None = None,
        mask_index_type: int | None = None) -> EmbedLayerNormalizationResult:
    """By default with epsilon=1e-12."""
def engram_gate(key: Argument, query: Argument, value: Argument, key_norm_scale: Argument,
        query_norm_scale: Argument, conv_norm_scale: Argument | None = None, *,
        epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-05."""
def expand_dims(x: Argument, axis: Argument) -> Value: ...
def fast_gelu(x: Argument, bias: Argument | None = None) -> Value: ...
def fused_conv(x: Argument, w: Argument, b: Argument | None = None, z: Argument | None = None, *,
        activation: str | None = None, activation_params: Sequence[float] | None = None,
        auto_pad: str | None = None, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', group=1."""
def fused_gemm(a: Argument, b: Argument, c: Argument | None = None, *, activation: str | None = None,
        activation_alpha: float | None = None, activation_beta: float | None = None,
        activation_gamma: float | None = None, alpha: float | None = None, beta: float | None = None,
        trans_a: int | None = None, trans_b: int | None = None) -> Value:
    """By default with alpha=1, beta=1, transA=0, transB=0."""
def fused_matmul(a: Argument, b: Argument, *, alpha: float | None = None, trans_a: int | None = None,
        trans_b: int | None = None, trans_batch_a: int | None = None,
        trans_batch_b: int | None = None) -> Value:
    """By default with alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0."""
def gated_add(x: Argument, y: Argument, gate: Argument) -> Value: ...
class GatedDeltaNetResult(NamedTuple):
    output: Value
    final_state: Value
def gated_delta_net(query: Argument, key: Argument | None = None, value: Argument | None = None,
        cu_seqlens: Argument | None = None, decay: Argument | None = None, beta: Argument | None = None,
        initial_state: Argument | None = None, a_log: Argument | None = None, dt_bias: Argument | None = None,
        *, beta_activation: str | None = None, gate_activation: str | None = None,
        gate_lower_bound: float | None = None, qk_l2_norm: int | None = None, scale: float | None = None,
        state_update_capacity: int | None = None, update_rule: str | None = None) -> GatedDeltaNetResult:
    """By default with beta_activation='none', gate_activation='none', gate_lower_bound=-5, qk_l2_norm=0,
    scale=0, state_update_capacity=0, update_rule='gated_delta'."""
def gated_rms_norm(x: Argument, scale: Argument, gate: Argument, *, activation: str | None = None,
        epsilon: float | None = None) -> Value:
    """By default with activation='silu', epsilon=1e-05."""
def gather_block_quantized(data: Argument, indices: Argument, scales: Argument,
        zero_points: Argument | None = None, *, bits: int | None = None, block_size: int | None = None,
        gather_axis: int | None = None, quantize_axis: int | None = None) -> Value:
    """By default with bits=4, block_size=128, gather_axis=0, quantize_axis=1."""
def gather_nd(data: Argument, indices: Argument) -> Value: ...
def gather_packed(data: Argument, indices: Argument, *, k: int, output_dtype: DTypeLike | None = None,
        packed_type: int) -> Value:
    """By default with output_dtype=16."""
def gelu(x: Argument) -> Value: ...
def grid_sample(x: Argument, grid: Argument, *, align_corners: int | None = None, mode: str | None = None,
        padding_mode: str | None = None) -> Value:
    """By default with align_corners=0, mode='bilinear', padding_mode='zeros'."""
class GroupQueryAttentionResult(NamedTuple):
    output: Value
    present_key: Value
    present_value: Value
def group_query_attention(query: Argument, seqlens_k: Argument, total_sequence_length: Argument,
        key: Argument | None = None, value: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, cos_cache: Argument | None = None,
        sin_cache: Argument | None = None, position_ids: Argument | None = None,
        attention_bias: Argument | None = None, head_sink: Argument | None = None, *,
        causal: int | None = None, do_rotary: int | None = None, k_norm_epsilon: float | None = None,
        k_quant_type: str | None = None, kv_num_heads: int, local_window_size: int | None = None,
        num_heads: int, q_norm_epsilon: float | None = None, qk_norm_epsilon: float | None = None,
        rotary_interleaved: int | None = None, scale: float | None = None,
        sliding_window_cache: int | None = None, smooth_softmax: int | None = None,
        softcap: float | None = None, v_quant_type: str | None = None) -> GroupQueryAttentionResult:
    """By default with causal=1, do_rotary=0, k_quant_type='NONE', local_window_size=-1,
    qk_norm_epsilon=1e-06, rotary_interleaved=0, scale=0, sliding_window_cache=0, smooth_softmax=-1,
    softcap=0, v_quant_type='NONE'."""
def hyper_connection_post_mix(streams: Argument, block_output: Argument, post_mix: Argument,
        stream_mix: Argument | None = None, *, num_branches: int | None = None) -> Value:
    """By default with num_branches=0."""
def hyper_connection_pre_mix(streams: Argument, pre_mix: Argument, *, num_branches: int | None = None,
        reduction_scale: float | None = None) -> Value:
    """By default with num_branches=0, reduction_scale=1."""
def inverse(x: Argument) -> Value: ...
class LinearAttentionResult(NamedTuple):
    output: Value
    present_state: Value
def linear_attention(query: Argument, key: Argument, value: Argument, past_state: Argument | None = None,
        decay: Argument | None = None, beta: Argument | None = None, *, chunk_size: int | None = None,
        kv_num_heads: int, q_num_heads: int, scale: float | None = None, state_window: int | None = None,
        update_rule: str | None = None) -> LinearAttentionResult:
    """By default with chunk_size=64, scale=0, state_window=0, update_rule='gated_delta'."""
def linear_attention_gate(a: Argument, dt_bias: Argument, decay_scale: Argument,
        b: Argument | None = None) -> Value: ...
def mrotary_embedding(input: Argument, position_ids: Argument, cos_cache: Argument, sin_cache: Argument,
        mrope_section: Sequence[int], *, interleaved: int | None = None,
        is_packed_batching: int | None = None, mrope_layout: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None, scale: float | None = None) -> Value:
    """By default with interleaved=0, is_packed_batching=0, mrope_layout=0, num_heads=0,
    rotary_embedding_dim=0, scale=1."""
def matmul_bnb4(a: Argument, b: Argument, absmax: Argument, *, k: int, n: int, block_size: int,
        quant_type: int, training_mode: int | None = None, trans_b: int | None = None) -> Value:
    """By default with training_mode=0, transB=1."""
def matmul_fp_q4(a: Argument, b: Argument, b_shape: Argument, *, blk_quant_type: int | None = None) -> Value:
    """By default with blk_quant_type=1."""
def matmul_integer16(a: Argument, b: Argument) -> Value: ...
def matmul_integer_to_float(a: Argument, b: Argument, a_scale: Argument, b_scale: Argument,
        a_zero_point: Argument | None = None, b_zero_point: Argument | None = None,
        bias: Argument | None = None) -> Value: ...
def matmul_n_bits(a: Argument, b: Argument, scales: Argument, zero_points: Argument | None = None,
        g_idx: Argument | None = None, bias: Argument | None = None, *, k: int, n: int,
        accuracy_level: int | None = None, bits: int | None = None, block_size: int,
        weight_prepacked: int | None = None) -> Value:
    """By default with accuracy_level=0, bits=4, weight_prepacked=0."""
def moe(input: Argument, router_probs: Argument, fc1_experts_weights: Argument, fc2_experts_weights: Argument,
        fc1_experts_bias: Argument | None = None, fc2_experts_bias: Argument | None = None,
        fc3_experts_weights: Argument | None = None, fc3_experts_bias: Argument | None = None, *,
        activation_alpha: float | None = None, activation_beta: float | None = None,
        activation_type: str | None = None, k: int | None = None,
        normalize_routing_weights: int | None = None, swiglu_fusion: int | None = None,
        swiglu_limit: float | None = None, swiglu_limit_after_activation: int | None = None,
        use_sparse_mixer: int | None = None) -> Value:
    """By default with activation_alpha=1, activation_beta=0, activation_type='relu', k=1,
    normalize_routing_weights=0, swiglu_fusion=0, swiglu_limit_after_activation=0, use_sparse_mixer=0."""
def moe_group_router(logits: Argument, expert_bias: Argument, top_k: int,
        projection_weight: Argument | None = None, *, group_topk: int | None = None,
        n_group: int | None = None, router_sentinel: float | None = None,
        topk_group: int | None = None) -> Value:
    """By default with group_topk=2, n_group=1, router_sentinel=-10000, topk_group=1."""
def multi_head_attention(query: Argument, num_heads: int, key: Argument | None = None,
        value: Argument | None = None, bias: Argument | None = None, key_padding_mask: Argument | None = None,
        attention_bias: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, *, mask_filter_value: float | None = None,
        scale: float | None = None, unidirectional: int | None = None) -> Value:
    """By default with mask_filter_value=-10000, scale=0, unidirectional=0."""
def murmur_hash3(x: Argument, *, positive: int | None = None, seed: int | None = None) -> Value:
    """By default with positive=1, seed=0."""
class NGramHashMappingResult(NamedTuple):
    hash_ids: Value
    present_ids: Value
def n_gram_hash_mapping(input_ids: Argument, multipliers: Argument, vocab_sizes: Argument,
        past_ids: Argument | None = None, head_offsets: Argument | None = None,
        eos_token_id: Argument | None = None, segment_ids: Argument | None = None, *, max_ngram_size: int,
        n_head_per_ngram: int, pad_id: int, reset_on_eos: int | None = None) -> NGramHashMappingResult:
    """By default with reset_on_eos=0."""
def n_gram_repeat_block(input_ids: Argument, scores: Argument, ngram_size: int) -> Value: ...
def nhwc_max_pool(x: Argument, kernel_shape: Sequence[int], *, auto_pad: str | None = None,
        ceil_mode: int | None = None, dilations: Sequence[int] | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', ceil_mode=0."""
def pad(data: Argument, pads: Argument, value: Argument | None = None, *, mode: str | None = None) -> Value:
    """By default with mode='constant'."""
def q_attention(input: Argument, weight: Argument, bias: Argument, input_scale: Argument,
        weight_scale: Argument, num_heads: int, mask_index: Argument | None = None,
        input_zero_point: Argument | None = None, weight_zero_point: Argument | None = None,
        past: Argument | None = None, *, do_rotary: int | None = None, mask_filter_value: float | None = None,
        past_present_share_buffer: int | None = None, scale: float | None = None,
        unidirectional: int | None = None) -> Value:
    """By default with do_rotary=0, mask_filter_value=-10000, past_present_share_buffer=0, scale=0,
    unidirectional=0."""
class QEmbedLayerNormalizationResult(NamedTuple):
    output: Value
    mask_index: Value
def q_embed_layer_normalization(input_ids: Argument, word_embedding_quant: Argument,
        position_embedding_quant: Argument, gamma_quant: Argument, beta_quant: Argument,
        word_embedding_scale: Argument, position_embedding_scale: Argument, gamma_scale: Argument,
        beta_scale: Argument, word_embedding_zero_point: Argument, position_embedding_zero_point: Argument,
        gamma_zero_point: Argument, beta_zero_point: Argument, segment_ids: Argument | None = None,
        segment_embedding: Argument | None = None, mask: Argument | None = None,
        segment_embedding_scale: Argument | None = None, segment_embedding_zero_point: Argument | None = None,
        *, epsilon: float | None = None) -> QEmbedLayerNormalizationResult:
    """By default with epsilon=1e-12."""
def q_gemm(a: Argument, a_scale: Argument, a_zero_point: Argument, b: Argument, b_scale: Argument,
        b_zero_point: Argument, c: Argument | None = None, y_scale: Argument | None = None,
        y_zero_point: Argument | None = None, *, alpha: float | None = None, trans_a: int | None = None,
        trans_b: int | None = None) -> Value:
    """By default with alpha=1, transA=0, transB=0."""
def qlinear_add(a: Argument, a_scale: Argument, b: Argument, b_scale: Argument, c_scale: Argument,
        a_zero_point: Argument | None = None, b_zero_point: Argument | None = None,
        c_zero_point: Argument | None = None) -> Value: ...
def qlinear_average_pool(x: Argument, x_scale: Argument, y_scale: Argument, kernel_shape: Sequence[int],
        x_zero_point: Argument | None = None, y_zero_point: Argument | None = None, *,
        auto_pad: str | None = None, ceil_mode: int | None = None, channels_last: int | None = None,
        count_include_pad: int | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', ceil_mode=0, channels_last=0, count_include_pad=0."""
def qlinear_concat(y_scale: Argument, y_zero_point: Argument, inputs: Sequence[Argument],
        axis: int) -> Value: ...
def qlinear_conv(x: Argument, x_scale: Argument, x_zero_point: Argument, w: Argument, w_scale: Argument,
        w_zero_point: Argument, y_scale: Argument, y_zero_point: Argument, b: Argument | None = None, *,
        auto_pad: str | None = None, channels_last: int | None = None, dilations: Sequence[int] | None = None,
        group: int | None = None, kernel_shape: Sequence[int] | None = None,
        pads: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> Value:
    """By default with auto_pad='NOTSET', channels_last=0, group=1."""
def qlinear_global_average_pool(x: Argument, x_scale: Argument, x_zero_point: Argument, y_scale: Argument,
        y_zero_point: Argument, *, channels_last: int | None = None) -> Value:
    """By default with channels_last=0."""
def qlinear_leaky_relu(x: Argument, x_scale: Argument, y_scale: Argument,
        x_zero_point: Argument | None = None, y_zero_point: Argument | None = None, *,
        alpha: float | None = None) -> Value:
    """By default with alpha=0.01."""
def qlinear_mul(a: Argument, a_scale: Argument, b: Argument, b_scale: Argument, c_scale: Argument,
        a_zero_point: Argument | None = None, b_zero_point: Argument | None = None,
        c_zero_point: Argument | None = None) -> Value: ...
def qlinear_reduce_mean(data: Argument, data_scale: Argument, reduced_scale: Argument,
        data_zero_point: Argument | None = None, reduced_zero_point: Argument | None = None, *,
        axes: Sequence[int], keepdims: int) -> Value: ...
def qlinear_sigmoid(x: Argument, x_scale: Argument, y_scale: Argument, x_zero_point: Argument | None = None,
        y_zero_point: Argument | None = None) -> Value: ...
def qlinear_softmax(x: Argument, x_scale: Argument, y_scale: Argument, y_zero_point: Argument, opset: int,
        x_zero_point: Argument | None = None, *, axis: int | None = None) -> Value:
    """By default with axis=-1."""
def qlinear_where(condition: Argument, x: Argument, x_scale: Argument, x_zero_point: Argument, y: Argument,
        y_scale: Argument, y_zero_point: Argument, z_scale: Argument, z_zero_point: Argument) -> Value: ...
def q_moe(input: Argument, router_probs: Argument, fc1_experts_weights: Argument,
        fc2_experts_weights: Argument, fc1_scales: Argument | None = None,
        fc1_experts_bias: Argument | None = None, fc2_scales: Argument | None = None,
        fc2_experts_bias: Argument | None = None, fc3_experts_weights: Argument | None = None,
        fc3_scales: Argument | None = None, fc3_experts_bias: Argument | None = None,
        fc1_zero_points: Argument | None = None, fc2_zero_points: Argument | None = None,
        fc3_zero_points: Argument | None = None, router_weights: Argument | None = None, *,
        accuracy_level: int | None = None, activation_alpha: float | None = None,
        activation_beta: float | None = None, activation_type: str | None = None,
        block_size: int | None = None, expert_weight_bits: int | None = None,
        fc1_expert_weight_bits: int | None = None, fc2_expert_weight_bits: int | None = None,
        fc3_expert_weight_bits: int | None = None, k: int | None = None,
        normalize_routing_weights: int | None = None, quant_type: str | None = None,
        swiglu_fusion: int | None = None, swiglu_limit: float | None = None,
        swiglu_limit_after_activation: int | None = None, use_sparse_mixer: int | None = None,
        weights_prepacked: int | None = None) -> Value:
    """By default with accuracy_level=0, activation_alpha=1, activation_beta=0, activation_type='relu',
    expert_weight_bits=4, k=1, normalize_routing_weights=0, quant_type='int', swiglu_fusion=0,
    swiglu_limit_after_activation=0, use_sparse_mixer=0, weights_prepacked=-1."""
def quantize_linear(x: Argument, y_scale: Argument, y_zero_point: Argument | None = None, *,
        axis: int | None = None) -> Value:
    """By default with axis=1."""
def quick_gelu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1.702."""
def range(start: Argument, limit: Argument, delta: Argument | None = None) -> Value: ...
def rotary_embedding(input: Argument, position_ids: Argument, cos_cache: Argument, sin_cache: Argument, *,
        interleaved: int | None = None, is_packed_batching: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None, scale: float | None = None) -> Value:
    """By default with interleaved=0, is_packed_batching=0, num_heads=0, rotary_embedding_dim=0, scale=1."""
def scaled_silu(x: Argument, scale: Argument | None = None, *, alpha: float | None = None) -> Value:
    """By default with alpha=1."""
def simplified_layer_normalization(x: Argument, scale: Argument, *, axis: int | None = None,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """By default with axis=-1, epsilon=1e-05, stash_type=1."""
def skip_layer_normalization(input: Argument, skip: Argument, gamma: Argument, beta: Argument | None = None,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-12."""
def skip_simplified_layer_normalization(input: Argument, skip: Argument, gamma: Argument,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-12."""
class SparseAttentionResult(NamedTuple):
    output: Value
    present_key: Value
    present_value: Value
def sparse_attention(query: Argument, past_key: Argument, past_value: Argument, block_row_indices: Argument,
        block_col_indices: Argument, total_sequence_length: Argument, key_total_sequence_lengths: Argument,
        key: Argument | None = None, value: Argument | None = None, cos_cache: Argument | None = None,
        sin_cache: Argument | None = None, *, do_rotary: int | None = None, kv_num_heads: int, num_heads: int,
        rotary_interleaved: int | None = None, scale: float | None = None,
        sparse_block_size: int) -> SparseAttentionResult:
    """By default with do_rotary=0, rotary_interleaved=0, scale=0."""
def tokenizer(x: Argument, *, mark: int, mincharnum: int, pad_value: str,
        separators: Sequence[str] | None = None, tokenexp: str | None = None) -> Value: ...
def transpose_matmul(a: Argument, b: Argument, *, alpha: float | None = None, trans_a: int | None = None,
        trans_b: int | None = None) -> Value:
    """By default with alpha=1, transA=0, transB=0."""
def trilu(x: Argument, k: Argument | None = None, *, upper: int | None = None) -> Value:
    """By default with upper=1."""
def unfold_tensor(input: Argument, size: int, *, dim: int | None = None, step: int | None = None) -> Value:
    """By default with dim=-1, step=1."""
class UniqueResult(NamedTuple):
    y: Value
    idx: Value
    counts: Value
def unique(x: Argument) -> UniqueResult: ...
class VarlenCausalConvWithStateResult(NamedTuple):
    output: Value
    final_state: Value
def varlen_causal_conv_with_state(input: Argument, weight: Argument, cumulative_sequence_length: Argument,
        initial_state: Argument, bias: Argument | None = None, *, activation: str | None = None,
        dilation: int | None = None,
        state_update_capacity: int | None = None) -> VarlenCausalConvWithStateResult:
    """By default with activation='none', dilation=1, state_update_capacity=0."""
class VarlenNGramHashMappingResult(NamedTuple):
    hash_ids: Value
    present_ids: Value
def varlen_n_gram_hash_mapping(input_ids: Argument, multipliers: Argument, vocab_sizes: Argument,
        cumulative_sequence_length: Argument, past_ids: Argument | None = None,
        head_offsets: Argument | None = None, eos_token_id: Argument | None = None,
        segment_ids: Argument | None = None, past_segment_ids: Argument | None = None, *, max_ngram_size: int,
        n_head_per_ngram: int, pad_id: int, reset_on_eos: int | None = None,
        state_update_capacity: int | None = None) -> VarlenNGramHashMappingResult:
    """By default with reset_on_eos=0, state_update_capacity=0."""
def word_conv_embedding(sequence: Argument, w: Argument, b: Argument, c: Argument) -> Value: ...
