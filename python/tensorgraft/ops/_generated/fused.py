"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value, apply
from tensorgraft.ops._arguments import Argument

# fmt: off
__all__ = ["checked_lengths", "dense", "experts", "fused_attention", "fused_conv", "moe_gate"]

def checked_lengths(lengths: Argument, least: Argument, most: Argument, *, name: str | None = None) -> Value:
    """tensorgraft.CheckedLengths."""
    return apply("CheckedLengths", [lengths, least, most], {"name": name}, domain="tensorgraft")[0]

def dense(x: Argument, w: Argument, bias: Argument | None = None, residual: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, beta: float | None = None,
        scale: float | None = None, transpose_weight: int | None = None) -> Value:
    """tensorgraft.Dense."""
    return apply("Dense", [x, w, bias, residual], {"activation": activation, "alpha": alpha, "beta": beta,
        "scale": scale, "transpose_weight": transpose_weight}, domain="tensorgraft")[0]

def experts(x: Argument, weights: Argument, indices: Argument, fc1_weights: Argument, fc2_weights: Argument,
        fc1_bias: Argument | None = None, fc2_bias: Argument | None = None,
        fc3_weights: Argument | None = None, fc3_bias: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, beta: float | None = None,
        limit: float | None = None) -> Value:
    """tensorgraft.Experts."""
    return apply("Experts", [x, weights, indices, fc1_weights, fc1_bias, fc2_weights, fc2_bias, fc3_weights,
        fc3_bias], {"activation": activation, "alpha": alpha, "beta": beta, "limit": limit},
        domain="tensorgraft")[0]

def fused_attention(q: Argument, kt: Argument, v: Argument, mask: Argument | None = None,
        row_bias: Argument | None = None, column_bias: Argument | None = None, keep: Argument | None = None,
        starts: Argument | None = None, ends: Argument | None = None, sink: Argument | None = None, *,
        group: int | None = None, keep_mode: int | None = None, scale: float | None = None,
        softcap: float | None = None, zero_masked_rows: int | None = None) -> Value:
    """tensorgraft.FusedAttention."""
    return apply("FusedAttention", [q, kt, v, mask, row_bias, column_bias, keep, starts, ends, sink],
        {"group": group, "keep_mode": keep_mode, "scale": scale, "softcap": softcap,
        "zero_masked_rows": zero_masked_rows}, domain="tensorgraft")[0]

def fused_conv(x: Argument, w: Argument, bias: Argument | None = None, residual: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, auto_pad: str | None = None,
        beta: float | None = None, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """tensorgraft.FusedConv."""
    return apply("FusedConv", [x, w, bias, residual], {"activation": activation, "alpha": alpha,
        "auto_pad": auto_pad, "beta": beta, "dilations": dilations, "group": group,
        "kernel_shape": kernel_shape, "pads": pads, "strides": strides}, domain="tensorgraft")[0]

class MoeGateResult(NamedTuple):
    weights: Value
    indices: Value

def moe_gate(logits: Argument, k: int, bias: Argument | None = None, *, epsilon: float | None = None,
        fill: float | None = None, group_score: str | None = None, groups: int | None = None,
        kept_groups: int | None = None, normalize: int | None = None, scale: float | None = None,
        scoring: str | None = None) -> MoeGateResult:
    """tensorgraft.MoeGate."""
    return MoeGateResult(*apply("MoeGate", [logits, bias], {"epsilon": epsilon, "fill": fill,
        "group_score": group_score, "groups": groups, "k": k, "kept_groups": kept_groups,
        "normalize": normalize, "scale": scale, "scoring": scoring}, outputs=2, domain="tensorgraft"))
