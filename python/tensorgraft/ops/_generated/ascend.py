"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from typing import NamedTuple

from tensorgraft._native import Value, apply
from tensorgraft.ops._arguments import Argument

# fmt: off
__all__ = ["flash_attention_softmax_fp32", "moe_gating_top_k", "prompt_flash_attention"]

def flash_attention_softmax_fp32(query: Argument, key: Argument, value: Argument, q_seq_len: Argument,
        kv_seq_len: Argument, mask: Argument | None = None, *, embed_size: int | None = None,
        tor: float | None = None) -> Value:
    """FlashAttentionSoftmaxFp32."""
    return apply("FlashAttentionSoftmaxFp32", [query, key, value, q_seq_len, kv_seq_len, mask],
        {"embedSize": embed_size, "tor": tor})[0]

class MoeGatingTopKResult(NamedTuple):
    y: Value
    expert_idx: Value
    out: Value

def moe_gating_top_k(x: Argument, k: int, bias: Argument | None = None, *, eps: float | None = None,
        group_count: int | None = None, group_select_mode: int | None = None, k_group: int | None = None,
        norm_type: int | None = None, out_flag: int | None = None, renorm: int | None = None,
        routed_scaling_factor: float | None = None) -> MoeGatingTopKResult:
    """MoeGatingTopK."""
    return MoeGatingTopKResult(*apply("MoeGatingTopK", [x, bias], {"eps": eps, "group_count": group_count,
        "group_select_mode": group_select_mode, "k": k, "k_group": k_group, "norm_type": norm_type,
        "out_flag": out_flag, "renorm": renorm, "routed_scaling_factor": routed_scaling_factor}, outputs=3))

def prompt_flash_attention(query: Argument, key: Argument, value: Argument, num_heads: int,
        pse_shift: Argument | None = None, atten_mask: Argument | None = None,
        actual_seq_lengths: Argument | None = None, actual_seq_lengths_kv: Argument | None = None, *,
        inner_precise: int | None = None, input_layout: str | None = None, next_tokens: int | None = None,
        num_key_value_heads: int | None = None, pre_tokens: int | None = None,
        scale_value: float | None = None, sparse_mode: int | None = None) -> Value:
    """PromptFlashAttention."""
    return apply("PromptFlashAttention", [query, key, value, pse_shift, atten_mask, actual_seq_lengths,
        actual_seq_lengths_kv], {"inner_precise": inner_precise, "input_layout": input_layout,
        "next_tokens": next_tokens, "num_heads": num_heads, "num_key_value_heads": num_key_value_heads,
        "pre_tokens": pre_tokens, "scale_value": scale_value, "sparse_mode": sparse_mode})[0]
