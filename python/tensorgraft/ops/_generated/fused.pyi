# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from collections.abc import Sequence
from typing import NamedTuple

from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument

# fmt: off
def checked_lengths(lengths: Argument, least: Argument, most: Argument, *, name: str | None = None) -> Value:
    """By default with name='a length'."""
def dense(x: Argument, w: Argument, bias: Argument | None = None, residual: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, beta: float | None = None,
        gated: int | None = None, scale: float | None = None, transpose_weight: int | None = None) -> Value:
    """By default with activation='', alpha=0, beta=0, gated=0, scale=1, transpose_weight=0."""
def experts(x: Argument, weights: Argument, indices: Argument, fc1_weights: Argument, fc2_weights: Argument,
        fc1_bias: Argument | None = None, fc2_bias: Argument | None = None,
        fc3_weights: Argument | None = None, fc3_bias: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, beta: float | None = None,
        limit: float | None = None) -> Value:
    """By default with activation='identity', alpha=1, beta=0."""
def fused_attention(q: Argument, kt: Argument, v: Argument, mask: Argument | None = None,
        row_bias: Argument | None = None, column_bias: Argument | None = None, keep: Argument | None = None,
        starts: Argument | None = None, ends: Argument | None = None, sink: Argument | None = None, *,
        group: int | None = None, keep_mode: int | None = None, scale: float | None = None,
        softcap: float | None = None, zero_masked_rows: int | None = None) -> Value:
    """By default with group=1, keep_mode=0, scale=1, softcap=0, zero_masked_rows=0."""
def fused_conv(x: Argument, w: Argument, bias: Argument | None = None, residual: Argument | None = None, *,
        activation: str | None = None, alpha: float | None = None, auto_pad: str | None = None,
        beta: float | None = None, dilations: Sequence[int] | None = None, group: int | None = None,
        kernel_shape: Sequence[int] | None = None, pads: Sequence[int] | None = None,
        strides: Sequence[int] | None = None) -> Value:
    """By default with activation='', alpha=0, auto_pad='NOTSET', beta=0, group=1."""
class MoeGateResult(NamedTuple):
    weights: Value
    indices: Value
def moe_gate(logits: Argument, k: int, bias: Argument | None = None, *, epsilon: float | None = None,
        fill: float | None = None, group_score: str | None = None, groups: int | None = None,
        kept_groups: int | None = None, normalize: int | None = None, scale: float | None = None,
        scoring: str | None = None) -> MoeGateResult:
    """By default with epsilon=0, fill=-inf, group_score='max', groups=1, kept_groups=1, normalize=0, scale=1,
    scoring='none'."""
