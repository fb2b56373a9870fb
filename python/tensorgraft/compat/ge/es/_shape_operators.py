"""The operators that join, cut and pad tensors. `Prototype` explains the annotations."""

from typing import Any

import numpy as np

from tensorgraft import InvalidArgumentError, Value, ops

from ._operands import as_indices, cast, index_list, known_integer, known_list, promoted, shape_of
from ._prototypes import operator


@operator()
def Concat(concat_dim: Value, x: list[Value], *, N: int = 1) -> Value:
    if not x:
        raise InvalidArgumentError("Concat needs at least one tensor")
    return ops.concat(promoted(*x), known_integer("concat_dim", concat_dim))


@operator()
def ConcatV2D(x: list[Value], *, concat_dim: int, N: int = 1) -> Value:
    return ops.concat(promoted(*x), concat_dim)


@operator()
def Pack(x: list[Value], *, axis: int = 0, N: int = 1) -> Value:
    return ops.concat([ops.unsqueeze(item, [axis]) for item in promoted(*x)], axis)


@operator()
def Unpack(x: Value, y_num: int, *, num: int, axis: int = 0) -> list[Value]:
    return [ops.squeeze(part, [axis]) for part in ops.split(x, [1] * num, axis=axis)]


@operator()
def Squeeze(x: Value, *, axis: list[int] = []) -> Value:  # noqa: B006 (a node records a copy)
    return ops.squeeze(x, axis or None)


@operator()
def ExpandDims(x: Value, axis: Value) -> Value:
    return ops.unsqueeze(x, index_list(axis))


@operator()
def Flatten(x: Value, *, axis: int = 1) -> Value:
    return ops.flatten(x, axis=axis)


@operator()
def TransposeD(x: Value, *, perm: list[int]) -> Value:
    return ops.transpose(x, perm=[axis + len(perm) if axis < 0 else axis for axis in perm])


@operator()
def Tile(x: Value, multiples: Value) -> Value:
    return ops.tile(x, index_list(multiples))


@operator()
def Slice(x: Value, offsets: Value, size: Value) -> Value:
    """A size of -1 takes the rest of its axis."""
    starts, sizes = index_list(offsets), index_list(size)
    return ops.slice(x, starts, ops.where(sizes < 0, np.iinfo(np.int64).max, starts + sizes))


@operator()
def StridedSlice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    bounds = known_list("begin", begin), known_list("end", end), known_list("strides", strides)
    if len(set(map(len, bounds))) > 1:
        raise InvalidArgumentError(f"begin, end and strides must have one length but are {bounds}")

    def part(bit: int, start: int, stop: int, step: int) -> Any:
        if (ellipsis_mask | new_axis_mask) & bit:
            return ... if ellipsis_mask & bit else None
        if shrink_axis_mask & bit:
            return start
        return slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)

    return x[tuple(part(1 << i, *entry) for i, entry in enumerate(zip(*bounds)))]


@operator()
def GatherNd(x: Value, indices: Value, *, negative_index_support: bool = False) -> Value:
    return ops.gather_nd(x, as_indices(indices))


@operator()
def OneHot(x: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int = -1) -> Value:
    """An index out of range, a negative one too, turns nothing on."""
    indices = ops.unsqueeze(as_indices(x), [axis])
    rank = len(shape_of(indices))
    classes = ops.range(0, ops.reshape(as_indices(depth), []), 1)
    is_on = ops.equal(indices, ops.reshape(classes, [-1] + [1] * (rank - 1 - axis % rank)))
    return ops.where(is_on, *(ops.reshape(value, []) for value in promoted(on_value, off_value)))


def _starts_then_ends(pairs: Value) -> Value:
    return index_list(ops.transpose(ops.reshape(pairs, [-1, 2])))


@operator()
def Pad(x: Value, paddings: Value) -> Value:
    return ops.pad(x, _starts_then_ends(paddings))


@operator()
def PadV3(
    x: Value,
    paddings: Value,
    constant_values: Value | None = None,
    *,
    mode: str = "constant",
    paddings_contiguous: bool = True,
) -> Value:
    pads = _starts_then_ends(paddings) if paddings_contiguous else index_list(paddings)
    fill = None if constant_values is None else ops.reshape(cast(constant_values, x.dtype), [])
    return ops.pad(x, pads, fill, mode="wrap" if mode == "circular" else mode)


@operator()
def Range(start: Value, limit: Value, delta: Value) -> Value:
    return ops.range(*(ops.reshape(bound, []) for bound in promoted(start, limit, delta)))
