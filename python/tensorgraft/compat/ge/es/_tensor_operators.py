"""Arithmetic, and the operators that move elements. `Prototype` explains the annotations."""

from tensorgraft import InvalidArgumentError, Value, ops

from ..graph.tensor import dtype_name
from ._operands import (
    as_indices,
    cast,
    index_list,
    is_whole,
    known_integer,
    known_list,
    promoted,
    shape_of,
)
from ._prototypes import operator


@operator()
def Add(x1: Value, x2: Value) -> Value:
    return ops.add(*promoted(x1, x2))


@operator()
def Sub(x1: Value, x2: Value) -> Value:
    return ops.sub(*promoted(x1, x2))


@operator()
def Mul(x1: Value, x2: Value) -> Value:
    return ops.mul(*promoted(x1, x2))


@operator()
def Div(x1: Value, x2: Value) -> Value:
    return ops.div(*promoted(x1, x2))


@operator()
def RealDiv(x1: Value, x2: Value) -> Value:
    return ops.div(*promoted(x1, x2))


@operator()
def Relu(x: Value) -> Value:
    return ops.relu(x)


@operator()
def Sigmoid(x: Value) -> Value:
    return ops.sigmoid(x)


@operator()
def LogicalNot(x: Value) -> Value:
    return ops.not_(x)


@operator()
def Round(x: Value, *, decimals: int = 0) -> Value:
    if decimals >= 0 and is_whole(x):
        return x
    if decimals == 0:
        return ops.round(x)
    wide, scale = cast(x, "float64"), 10.0 ** min(abs(decimals), 200)
    return cast(ops.round(wide * scale) / scale if decimals > 0 else ops.round(wide / scale) * scale, x.dtype)


@operator()
def Cast(x: Value, *, dst_type: int) -> Value:
    return ops.cast(x, dtype_name(dst_type))


@operator()
def Identity(x: Value) -> Value:
    return x


@operator()
def ReduceSum(x: Value, axes: Value, *, keep_dims: bool = False, noop_with_empty_axes: bool = True) -> Value:
    return ops.reduce_sum(x, index_list(axes), keepdims=keep_dims, noop_with_empty_axes=noop_with_empty_axes)


@operator("values", "indices")
def TopKV2(
    x: Value, k: Value, *, sorted: bool = True, dim: int = -1, largest: bool = True, indices_dtype: int = 3
) -> tuple[Value, Value]:
    """The results are in order even if `sorted` is false."""
    top = ops.top_k(x, index_list(k), axis=dim, largest=largest)
    return top.values, cast(top.indices, dtype_name(indices_dtype))


@operator()
def Shape(x: Value, *, dtype: int = 3) -> Value:
    return cast(ops.shape(x), dtype_name(dtype))


@operator()
def Reshape(x: Value, shape: Value, *, axis: int = 0, num_axes: int = -1) -> Value:
    """`shape` replaces `num_axes` axes from `axis` on. A 0 in it keeps the size at that place."""
    if (axis, num_axes) == (0, -1):
        return ops.reshape(x, index_list(shape))
    rank = len(shape_of(x))
    start = axis if axis >= 0 else rank + axis + 1
    end = rank if num_axes == -1 else start + num_axes
    if not 0 <= start <= end <= rank:
        raise InvalidArgumentError(f"Reshape's axis {axis} and num_axes {num_axes} do not fit rank {rank}")
    sizes = [ops.shape(x, end=start), index_list(shape), ops.shape(x, start=end)]
    return ops.reshape(x, ops.concat(sizes, 0))


@operator()
def Transpose(x: Value, perm: Value) -> Value:
    rank = len(shape_of(x))
    return ops.transpose(x, perm=[axis + rank if axis < 0 else axis for axis in known_list("perm", perm)])


@operator()
def Unsqueeze(x: Value, *, axes: list[int] = []) -> Value:  # noqa: B006 (a node records a copy)
    return ops.unsqueeze(x, axes) if axes else x


@operator()
def BroadcastTo(x: Value, shape: Value) -> Value:
    return ops.expand(x, index_list(shape))


@operator()
def Fill(dims: Value, value: Value) -> Value:
    return ops.expand(ops.reshape(value, []), index_list(dims))


@operator()
def ZerosLike(x: Value) -> Value:
    return ops.cast_like(ops.constant_of_shape(ops.shape(x)), x)


@operator()
def MaskedFill(x: Value, mask: Value, value: Value) -> Value:
    return ops.where(mask, cast(value, x.dtype), x)


@operator()
def ScatterElements(
    data: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    return ops.scatter_elements(data, indices, cast(updates, data.dtype), axis=axis, reduction=reduction)


@operator()
def GatherElements(x: Value, index: Value, *, dim: int = 0) -> Value:
    return ops.gather_elements(x, index, axis=dim)


@operator()
def GatherV2(
    x: Value,
    indices: Value,
    axis: Value,
    *,
    batch_dims: int = 0,
    is_preprocessed: bool = False,
    negative_index_support: bool = False,
) -> Value:
    along = known_integer("axis", axis)
    if batch_dims == 0:
        return ops.gather(x, indices, axis=along)
    rank, index_rank = len(shape_of(x)), len(shape_of(indices))
    along, batch = along + rank * (along < 0), batch_dims + index_rank * (batch_dims < 0)
    if not (0 <= batch <= along < rank and batch <= index_rank):
        raise InvalidArgumentError(
            f"GatherV2's batch_dims {batch_dims} and axis {along} do not fit its inputs"
        )
    # GatherND indexes the axis that follows the batch axes, so the axes in between step aside and come back.
    moved = ops.transpose(x, perm=[*range(batch), along, *range(batch, along), *range(along + 1, rank)])
    gathered = ops.gather_nd(moved, as_indices(indices)[..., None], batch_dims=batch)
    after = index_rank + along - batch
    order = [*range(batch), *range(index_rank, after), *range(batch, index_rank)]
    return ops.transpose(gathered, perm=[*order, *range(after, len(shape_of(gathered)))])


@operator()
def ConcatV2(x: list[Value], concat_dim: Value, *, N: int = 1) -> Value:
    """The length of `x` counts, and not `N`."""
    if not x:
        raise InvalidArgumentError("ConcatV2 needs at least one tensor")
    return ops.concat(promoted(*x), known_integer("concat_dim", concat_dim))


@operator()
def Split(split_dim: Value, x: Value, y_num: int, *, num_split: int) -> list[Value]:
    axis, sizes = known_integer("split_dim", split_dim), shape_of(x)
    size = sizes[axis] if -len(sizes) <= axis < len(sizes) else None
    if num_split < 1 or (isinstance(size, int) and size % num_split):
        raise InvalidArgumentError(
            f"cannot split axis {axis} of the shape {sizes} into {num_split} equal parts"
        )
    return ops.split(x, axis=axis, num_outputs=num_split)


@operator()
def SplitV(x: Value, size_splits: Value, split_dim: Value, y_num: int, *, num_split: int) -> list[Value]:
    """One size may be -1, for what the others leave."""
    axis, sizes = known_integer("split_dim", split_dim), index_list(size_splits)
    rest = ops.shape(x)[axis] - ops.reduce_sum(sizes) - 1
    known = size_splits.constant
    return ops.split(
        x, sizes if known is not None and -1 not in known else ops.where(sizes < 0, rest, sizes), axis=axis
    )
