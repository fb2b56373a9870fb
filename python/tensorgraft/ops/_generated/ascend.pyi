# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from typing import NamedTuple

from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument

# fmt: off
def flash_attention_softmax_fp32(query: Argument, key: Argument, value: Argument, q_seq_len: Argument,
        kv_seq_len: Argument, mask: Argument | None = None, *, embed_size: int | None = None,
        tor: float | None = None) -> Value:
    """By default with embedSize=64, tor=0.125."""
class MoeGatingTopKResult(NamedTuple):
    y: Value
    expert_idx: Value
    out: Value
def moe_gating_top_k(x: Argument, k: int, bias: Argument | None = None, *, eps: float | None = None,
        group_count: int | None = None, group_select_mode: int | None = None, k_group: int | None = None,
        norm_type: int | None = None, out_flag: int | None = None, renorm: int | None = None,
        routed_scaling_factor: float | None = None) -> MoeGatingTopKResult:
    """By default with eps=1e-20, group_count=1, group_select_mode=0, k_group=1, norm_type=0, out_flag=0,
    renorm=0, routed_scaling_factor=1."""
def prompt_flash_attention(query: Argument, key: Argument, value: Argument, num_heads: int,
        pse_shift: Argument | None = None, atten_mask: Argument | None = None,
        actual_seq_lengths: Argument | None = None, actual_seq_lengths_kv: Argument | None = None, *,
        inner_precise: int | None = None, input_layout: str | None = None, next_tokens: int | None = None,
        num_key_value_heads: int | None = None, pre_tokens: int | None = None,
        scale_value: float | None = None, sparse_mode: int | None = None) -> Value:
    """By default with inner_precise=1, input_layout='BSH', next_tokens=0, num_key_value_heads=0,
    pre_tokens=2.147486e+08, scale_value=1, sparse_mode=0."""
