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
class EmbedLayerNormalizationResult(NamedTuple):
    output: Value
    mask_index: Value
def embed_layer_normalization(input_ids: Argument, word_embedding: Argument, position_embedding: Argument,
        gamma: Argument, beta: Argument, segment_ids: Argument | None = None,
        segment_embedding: Argument | None = None, mask: Argument | None = None,
        position_ids: Argument | None = None, *, epsilon: float | None = None,
        mask_index_type: int | None = None) -> EmbedLayerNormalizationResult:
    """By default with epsilon=1e-12."""
def fast_gelu(x: Argument, bias: Argument | None = None) -> Value: ...
def fused_matmul(a: Argument, b: Argument, *, alpha: float | None = None, trans_a: int | None = None,
        trans_b: int | None = None, trans_batch_a: int | None = None,
        trans_batch_b: int | None = None) -> Value:
    """By default with alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0."""
def gather_block_quantized(data: Argument, indices: Argument, scales: Argument,
        zero_points: Argument | None = None, *, bits: int | None = None, block_size: int | None = None,
        gather_axis: int | None = None, quantize_axis: int | None = None) -> Value:
    """By default with bits=4, block_size=128, gather_axis=0, quantize_axis=1."""
def gelu(x: Argument) -> Value: ...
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
def multi_head_attention(query: Argument, num_heads: int, key: Argument | None = None,
        value: Argument | None = None, bias: Argument | None = None, key_padding_mask: Argument | None = None,
        attention_bias: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, *, mask_filter_value: float | None = None,
        scale: float | None = None, unidirectional: int | None = None) -> Value:
    """By default with mask_filter_value=-10000, scale=0, unidirectional=0."""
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
def quantize_linear(x: Argument, y_scale: Argument, y_zero_point: Argument | None = None, *,
        axis: int | None = None) -> Value:
    """By default with axis=1."""
def quick_gelu(x: Argument, *, alpha: float | None = None) -> Value:
    """By default with alpha=1.702."""
def rotary_embedding(input: Argument, position_ids: Argument, cos_cache: Argument, sin_cache: Argument, *,
        interleaved: int | None = None, is_packed_batching: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None, scale: float | None = None) -> Value:
    """By default with interleaved=0, is_packed_batching=0, num_heads=0, rotary_embedding_dim=0, scale=1."""
def simplified_layer_normalization(x: Argument, scale: Argument, *, axis: int | None = None,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """By default with axis=-1, epsilon=1e-05, stash_type=1."""
def skip_layer_normalization(input: Argument, skip: Argument, gamma: Argument, beta: Argument | None = None,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-12."""
def skip_simplified_layer_normalization(input: Argument, skip: Argument, gamma: Argument,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """By default with epsilon=1e-12."""
