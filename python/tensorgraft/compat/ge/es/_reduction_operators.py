"""The operators that work along axes. `Prototype` explains the annotations."""

from tensorgraft import InvalidArgumentError, Value, ops

from ..graph import DataType
from ..graph.tensor import dtype_name
from ._operands import as_indices, cast, index_list, known_integer, shape_of
from ._prototypes import operator


@operator()
def ReduceSumD(x: Value, *, axes: list[int], keep_dims: bool = False) -> Value:
    return ops.reduce_sum(x, axes, keepdims=keep_dims) if axes else x


@operator()
def ReduceMean(x: Value, axes: Value, *, keep_dims: bool = False, noop_with_empty_axes: bool = True) -> Value:
    return ops.reduce_mean(x, index_list(axes), keepdims=keep_dims, noop_with_empty_axes=noop_with_empty_axes)


@operator()
def ReduceMax(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    return ops.reduce_max(x, index_list(axes), keepdims=keep_dims, noop_with_empty_axes=True)


@operator()
def ReduceMin(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    return ops.reduce_min(x, index_list(axes), keepdims=keep_dims, noop_with_empty_axes=True)


@operator()
def ReduceProd(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    return ops.reduce_prod(x, index_list(axes), keepdims=keep_dims, noop_with_empty_axes=True)


@operator()
def ArgMaxV2(x: Value, dimension: Value, *, dtype: int = DataType.DT_INT64) -> Value:
    return cast(ops.argmax(x, axis=known_integer("dimension", dimension), keepdims=False), dtype_name(dtype))


@operator()
def Cumsum(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return ops.cumsum(x, ops.reshape(as_indices(axis), []), exclusive=exclusive, reverse=reverse)


def _wide(x: Value) -> Value:
    return x if x.dtype == "float64" else cast(x, "float32")


def _log_softmax(x: Value, axes: list[int]) -> Value:
    shifted = _wide(x) - ops.reduce_max(_wide(x), axes)
    return cast(shifted - ops.log(ops.reduce_sum(ops.exp(shifted), axes)), x.dtype)


@operator()
def SoftmaxV2(x: Value, *, axes: list[int] = [-1], half_to_float: bool = False) -> Value:  # noqa: B006
    x = _wide(x) if half_to_float else x
    if len(axes) == 1:
        return ops.softmax(x, axis=axes[0])
    return cast(ops.exp(_log_softmax(_wide(x), axes)), x.dtype)


@operator("logsoftmax")
def LogSoftmaxV2(logits: Value, *, axes: list[int] = [-1]) -> Value:  # noqa: B006
    return ops.log_softmax(logits, axis=axes[0]) if len(axes) == 1 else _log_softmax(logits, axes)


@operator("y", "mean", "variance")
def LayerNorm(
    x: Value,
    gamma: Value,
    beta: Value,
    *,
    begin_norm_axis: int = 0,
    begin_params_axis: int = 0,
    epsilon: float = 1e-7,
) -> tuple[Value, ...]:
    """`gamma` and `beta` broadcast, whatever `begin_params_axis` says."""
    rank, wide = len(shape_of(x)), _wide(x)
    if not -rank <= begin_norm_axis < rank:
        raise InvalidArgumentError(f"LayerNorm's begin_norm_axis {begin_norm_axis} does not fit rank {rank}")
    axes = list(range(begin_norm_axis % rank, rank))
    mean = ops.reduce_mean(wide, axes)
    centred = wide - mean
    variance = ops.reduce_mean(centred * centred, axes)
    y = centred / ops.sqrt(variance + epsilon) * cast(gamma, wide.dtype) + cast(beta, wide.dtype)
    return tuple(cast(result, x.dtype) for result in (y, mean, variance))
