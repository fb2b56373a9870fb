"""The fused operators of neural networks. They compute in float32. `Prototype` explains the annotations."""

from tensorgraft import InvalidArgumentError, Value, ops

from .._checks import unsupported
from ..graph import DataType
from ._operands import cast, shape_of
from ._prototypes import operator

_INT8_LIMIT = 127


def _wide(x: Value) -> Value:
    return cast(x, "float32")


@operator("y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2", "reserve_space_3")
def BatchNorm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value | None = None,
    variance: Value | None = None,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
    exponential_avg_factor: float = 1.0,
) -> tuple[Value, ...]:
    """The first two reserves are the mean and the variance that normalised `x`, and the third is a zero."""
    if data_format not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        unsupported(f"BatchNorm's data_format '{data_format}'")
    rank = len(shape_of(x))
    others = [axis for axis in range(rank) if axis != (1 if data_format[1] == "C" else rank - 1)]

    def spread(per_channel: Value) -> Value:
        return ops.unsqueeze(ops.reshape(_wide(per_channel), -1), others)

    running = [_wide(moment) for moment in (mean, variance) if moment is not None]
    if len(running) < 2 and (not is_training or exponential_avg_factor != 1):
        raise InvalidArgumentError(
            "BatchNorm needs its mean and variance, unless it trains on one batch alone"
        )
    used = reported = running
    if is_training:
        centre = ops.reduce_mean(_wide(x), others, keepdims=False)
        used = [centre, ops.reduce_mean((_wide(x) - spread(centre)) ** 2, others, keepdims=False)]
        count = _wide(ops.reduce_prod(ops.shape(x)[others], keepdims=False))
        reported = [centre, used[1] * count / ops.max([count - 1, 1])]
        if exponential_avg_factor != 1:
            reported = [old + (new - old) * exponential_avg_factor for old, new in zip(running, reported)]
    y = (_wide(x) - spread(used[0])) * spread(_wide(scale) / ops.sqrt(used[1] + epsilon)) + spread(offset)
    return cast(y, x.dtype), *reported, *used, ops.constant_of_shape(ops.shape(ops.shape(x)[:1]))


def _rms_norm(x: Value, gamma: Value, epsilon: float) -> tuple[Value, Value]:
    """Normalises over as many of the last axes as `gamma` has."""
    axes = list(range(-max(len(shape_of(gamma)), 1), 0))
    rstd = 1 / ops.sqrt(ops.reduce_mean(x * x, axes) + epsilon)
    return x * rstd * _wide(gamma), rstd


@operator("y", "rstd")
def RmsNorm(x: Value, gamma: Value, *, epsilon: float = 1e-6) -> tuple[Value, Value]:
    y, rstd = _rms_norm(_wide(x), gamma, epsilon)
    return cast(y, x.dtype), rstd


@operator("y", "rstd", "x")
def AddRmsNorm(x1: Value, x2: Value, gamma: Value, *, epsilon: float = 1e-6) -> tuple[Value, Value, Value]:
    total = _wide(x1) + _wide(x2)
    y, rstd = _rms_norm(total, gamma, epsilon)
    return cast(y, x1.dtype), rstd, cast(total, x1.dtype)


@operator("y", "scale")
def DynamicQuant(
    x: Value,
    smooth_scales: Value | None = None,
    group_index: Value | None = None,
    *,
    dst_type: int = DataType.DT_INT8,
) -> tuple[Value, Value]:
    if group_index is not None or dst_type != DataType.DT_INT8:
        unsupported("DynamicQuant with a group_index, or to a type other than DT_INT8")
    smooth = _wide(x) if smooth_scales is None else _wide(x) * _wide(smooth_scales)
    scale = ops.reduce_max(abs(smooth), -1, keepdims=False) / _INT8_LIMIT
    return cast(ops.round(smooth / ops.where(scale > 0, scale, 1)[..., None]), "int8"), scale


@operator("y", "expert_idx", "row_idx")
def MoeGatingTopKSoftmax(x: Value, finished: Value | None = None, *, k: int) -> tuple[Value, Value, Value]:
    """A finished row gets the number of experts as its indices. `row_idx` counts down the columns."""
    weights, experts = ops.top_k(ops.softmax(_wide(x)), k)
    if finished is not None:
        experts = ops.where(finished[..., None], ops.shape(x)[-1], experts)
    by_column = ops.transpose(ops.reshape(ops.range(0, ops.size(experts), 1), [k, -1]))
    return (
        cast(weights, x.dtype),
        cast(experts, "int32"),
        cast(ops.reshape(by_column, ops.shape(experts)), "int32"),
    )


@operator("attention_out")
def PromptFlashAttention(
    query: Value,
    key: Value,
    value: Value,
    pse_shift: Value | None = None,
    atten_mask: Value | None = None,
    actual_seq_lengths: Value | None = None,
    actual_seq_lengths_kv: Value | None = None,
    deq_scale1: Value | None = None,
    quant_scale1: Value | None = None,
    deq_scale2: Value | None = None,
    quant_scale2: Value | None = None,
    quant_offset2: Value | None = None,
    *,
    num_heads: int,
    scale_value: float = 1.0,
    pre_tokens: int = 214748647,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Value:
    if any(each is not None for each in (deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2)):
        unsupported("PromptFlashAttention with quantisation")
    return ops.ascend.prompt_flash_attention(
        query,
        key,
        value,
        num_heads,
        pse_shift,
        atten_mask,
        actual_seq_lengths,
        actual_seq_lengths_kv,
        inner_precise=inner_precise,
        input_layout=input_layout,
        next_tokens=next_tokens,
        num_key_value_heads=num_key_value_heads,
        pre_tokens=pre_tokens,
        scale_value=scale_value,
        sparse_mode=sparse_mode,
    )
