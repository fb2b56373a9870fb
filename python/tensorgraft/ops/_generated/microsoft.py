"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value, apply
from tensorgraft.ops._arguments import Argument, DTypeLike

# fmt: off
__all__ = ["attention", "bias_gelu", "dynamic_quantize_matmul", "embed_layer_normalization", "fast_gelu",
    "fused_matmul", "gather_block_quantized", "gelu", "group_query_attention", "matmul_integer_to_float",
    "matmul_n_bits", "moe", "multi_head_attention", "quick_gelu", "rotary_embedding",
    "simplified_layer_normalization", "skip_layer_normalization", "skip_simplified_layer_normalization"]

def attention(input: Argument, weights: Argument, num_heads: int, bias: Argument | None = None,
        mask_index: Argument | None = None, past: Argument | None = None,
        attention_bias: Argument | None = None, *, mask_filter_value: float | None = None,
        qkv_hidden_sizes: Sequence[int] | None = None, scale: float | None = None,
        unidirectional: int | None = None) -> Value:
    """com.microsoft.Attention."""
    return apply("Attention", [input, weights, bias, mask_index, past, attention_bias],
        {"mask_filter_value": mask_filter_value, "num_heads": num_heads, "qkv_hidden_sizes": qkv_hidden_sizes,
        "scale": scale, "unidirectional": unidirectional}, domain="com.microsoft")[0]

def bias_gelu(a: Argument, b: Argument) -> Value:
    """com.microsoft.BiasGelu."""
    return apply("BiasGelu", [a, b], domain="com.microsoft")[0]

def dynamic_quantize_matmul(a: Argument, b: Argument, b_scale: Argument, b_zero_point: Argument | None = None,
        bias: Argument | None = None) -> Value:
    """com.microsoft.DynamicQuantizeMatMul."""
    return apply("DynamicQuantizeMatMul", [a, b, b_scale, b_zero_point, bias], domain="com.microsoft")[0]

class EmbedLayerNormalizationResult(NamedTuple):
    output: Value
    mask_index: Value

def embed_layer_normalization(input_ids: Argument, word_embedding: Argument, position_embedding: Argument,
        gamma: Argument, beta: Argument, segment_ids: Argument | None = None,
        segment_embedding: Argument | None = None, mask: Argument | None = None,
        position_ids: Argument | None = None, *, epsilon: float | None = None,
        mask_index_type: int | None = None) -> EmbedLayerNormalizationResult:
    """com.microsoft.EmbedLayerNormalization."""
    return EmbedLayerNormalizationResult(*apply("EmbedLayerNormalization", [input_ids, segment_ids,
        word_embedding, position_embedding, segment_embedding, gamma, beta, mask, position_ids],
        {"epsilon": epsilon, "mask_index_type": mask_index_type}, outputs=2, domain="com.microsoft"))

def fast_gelu(x: Argument, bias: Argument | None = None) -> Value:
    """com.microsoft.FastGelu."""
    return apply("FastGelu", [x, bias], domain="com.microsoft")[0]

def fused_matmul(a: Argument, b: Argument, *, alpha: float | None = None, trans_a: int | None = None,
        trans_b: int | None = None, trans_batch_a: int | None = None,
        trans_batch_b: int | None = None) -> Value:
    """com.microsoft.FusedMatMul."""
    return apply("FusedMatMul", [a, b], {"alpha": alpha, "transA": trans_a, "transB": trans_b,
        "transBatchA": trans_batch_a, "transBatchB": trans_batch_b}, domain="com.microsoft")[0]

def gather_block_quantized(data: Argument, indices: Argument, scales: Argument,
        zero_points: Argument | None = None, *, bits: int | None = None, block_size: int | None = None,
        gather_axis: int | None = None, quantize_axis: int | None = None) -> Value:
    """com.microsoft.GatherBlockQuantized."""
    return apply("GatherBlockQuantized", [data, indices, scales, zero_points], {"bits": bits,
        "block_size": block_size, "gather_axis": gather_axis, "quantize_axis": quantize_axis},
        domain="com.microsoft")[0]

def gelu(x: Argument) -> Value:
    """com.microsoft.Gelu."""
    return apply("Gelu", [x], domain="com.microsoft")[0]

class GroupQueryAttentionResult(NamedTuple):
    output: Value
    present_key: Value
    present_value: Value

def group_query_attention(query: Argument, seqlens_k: Argument, total_sequence_length: Argument,
        key: Argument | None = None, value: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, cos_cache: Argument | None = None,
        sin_cache: Argument | None = None, position_ids: Argument | None = None,
        attention_bias: Argument | None = None, head_sink: Argument | None = None, *,
        do_rotary: int | None = None, kv_num_heads: int, local_window_size: int | None = None, num_heads: int,
        rotary_interleaved: int | None = None, scale: float | None = None, smooth_softmax: int | None = None,
        softcap: float | None = None) -> GroupQueryAttentionResult:
    """com.microsoft.GroupQueryAttention."""
    return GroupQueryAttentionResult(*apply("GroupQueryAttention", [query, key, value, past_key, past_value,
        seqlens_k, total_sequence_length, cos_cache, sin_cache, position_ids, attention_bias, head_sink],
        {"do_rotary": do_rotary, "kv_num_heads": kv_num_heads, "local_window_size": local_window_size,
        "num_heads": num_heads, "rotary_interleaved": rotary_interleaved, "scale": scale,
        "smooth_softmax": smooth_softmax, "softcap": softcap}, outputs=3, domain="com.microsoft"))

def matmul_integer_to_float(a: Argument, b: Argument, a_scale: Argument, b_scale: Argument,
        a_zero_point: Argument | None = None, b_zero_point: Argument | None = None,
        bias: Argument | None = None) -> Value:
    """com.microsoft.MatMulIntegerToFloat."""
    return apply("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias],
        domain="com.microsoft")[0]

def matmul_n_bits(a: Argument, b: Argument, scales: Argument, zero_points: Argument | None = None,
        g_idx: Argument | None = None, bias: Argument | None = None, *, k: int, n: int,
        accuracy_level: int | None = None, bits: int | None = None, block_size: int) -> Value:
    """com.microsoft.MatMulNBits."""
    return apply("MatMulNBits", [a, b, scales, zero_points, g_idx, bias], {"K": k, "N": n,
        "accuracy_level": accuracy_level, "bits": bits, "block_size": block_size}, domain="com.microsoft")[0]

def moe(input: Argument, router_probs: Argument, fc1_experts_weights: Argument, fc2_experts_weights: Argument,
        fc1_experts_bias: Argument | None = None, fc2_experts_bias: Argument | None = None,
        fc3_experts_weights: Argument | None = None, fc3_experts_bias: Argument | None = None, *,
        activation_alpha: float | None = None, activation_beta: float | None = None,
        activation_type: str | None = None, k: int | None = None,
        normalize_routing_weights: int | None = None, swiglu_fusion: int | None = None,
        swiglu_limit: float | None = None) -> Value:
    """com.microsoft.MoE."""
    return apply("MoE", [input, router_probs, fc1_experts_weights, fc1_experts_bias, fc2_experts_weights,
        fc2_experts_bias, fc3_experts_weights, fc3_experts_bias], {"activation_alpha": activation_alpha,
        "activation_beta": activation_beta, "activation_type": activation_type, "k": k,
        "normalize_routing_weights": normalize_routing_weights, "swiglu_fusion": swiglu_fusion,
        "swiglu_limit": swiglu_limit}, domain="com.microsoft")[0]

def multi_head_attention(query: Argument, num_heads: int, key: Argument | None = None,
        value: Argument | None = None, bias: Argument | None = None, key_padding_mask: Argument | None = None,
        attention_bias: Argument | None = None, past_key: Argument | None = None,
        past_value: Argument | None = None, *, mask_filter_value: float | None = None,
        scale: float | None = None, unidirectional: int | None = None) -> Value:
    """com.microsoft.MultiHeadAttention."""
    return apply("MultiHeadAttention", [query, key, value, bias, key_padding_mask, attention_bias, past_key,
        past_value], {"mask_filter_value": mask_filter_value, "num_heads": num_heads, "scale": scale,
        "unidirectional": unidirectional}, domain="com.microsoft")[0]

def quick_gelu(x: Argument, *, alpha: float | None = None) -> Value:
    """com.microsoft.QuickGelu."""
    return apply("QuickGelu", [x], {"alpha": alpha}, domain="com.microsoft")[0]

def rotary_embedding(input: Argument, position_ids: Argument, cos_cache: Argument, sin_cache: Argument, *,
        interleaved: int | None = None, num_heads: int | None = None,
        rotary_embedding_dim: int | None = None) -> Value:
    """com.microsoft.RotaryEmbedding."""
    return apply("RotaryEmbedding", [input, position_ids, cos_cache, sin_cache], {"interleaved": interleaved,
        "num_heads": num_heads, "rotary_embedding_dim": rotary_embedding_dim}, domain="com.microsoft")[0]

def simplified_layer_normalization(x: Argument, scale: Argument, *, axis: int | None = None,
        epsilon: float | None = None, stash_type: DTypeLike | None = None) -> Value:
    """com.microsoft.SimplifiedLayerNormalization."""
    return apply("SimplifiedLayerNormalization", [x, scale], {"axis": axis, "epsilon": epsilon,
        "stash_type": stash_type}, domain="com.microsoft")[0]

def skip_layer_normalization(input: Argument, skip: Argument, gamma: Argument, beta: Argument | None = None,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """com.microsoft.SkipLayerNormalization."""
    return apply("SkipLayerNormalization", [input, skip, gamma, beta, bias], {"epsilon": epsilon},
        domain="com.microsoft")[0]

def skip_simplified_layer_normalization(input: Argument, skip: Argument, gamma: Argument,
        bias: Argument | None = None, *, epsilon: float | None = None) -> Value:
    """com.microsoft.SkipSimplifiedLayerNormalization."""
    return apply("SkipSimplifiedLayerNormalization", [input, skip, gamma, bias], {"epsilon": epsilon},
        domain="com.microsoft")[0]
