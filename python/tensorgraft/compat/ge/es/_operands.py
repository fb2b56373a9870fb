"""From the operands that Graph Engine's operators accept to those that ONNX's do."""

from typing import Any

import numpy as np

from tensorgraft import InvalidArgumentError, Value, ops

from .._checks import unsupported


def dtype_of(x: Value) -> np.dtype[Any]:
    if x.dtype is None:
        unsupported(f"a value whose data type depends on the data, as that of {x.name} does")
    return x.dtype


def shape_of(x: Value) -> tuple[int | str | None, ...]:
    if x.shape is None:
        unsupported(f"this use of {x.name}, whose rank depends on the data")
    return x.shape


def is_whole(x: Value) -> bool:
    return dtype_of(x).kind in "iub"


def cast(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else ops.cast(x, dtype)


def promoted(*values: Value) -> list[Value]:
    """In one type: a float's where floats meet integers, and otherwise one that holds them all."""
    floats = {dtype_of(x) for x in values if not is_whole(x)}
    if len(floats) > 1:
        dtype = np.dtype(np.float64 if np.dtype(np.float64) in floats else np.float32)
    else:
        dtype = floats.pop() if floats else np.result_type(*map(dtype_of, values))
    return [cast(x, dtype) for x in values]


def as_indices(x: Value) -> Value:
    if not is_whole(x):
        raise InvalidArgumentError(f"{x.name or 'a constant'} gives sizes or indices but is {x.dtype}")
    return cast(x, "int64")


def index_list(x: Value) -> Value:
    return ops.reshape(as_indices(x), -1)


def known_list(what: str, x: Value) -> list[int]:
    """For an input of Graph Engine's that is an attribute in ONNX."""
    as_indices(x)
    if x.constant is None:
        unsupported(f"a {what} that is not a constant")
    return [int(item) for item in x.constant.ravel()]


def known_integer(what: str, x: Value) -> int:
    if len(items := known_list(what, x)) != 1:
        raise InvalidArgumentError(f"{what} must be one integer but is {items}")
    return items[0]


def swap_last_axes(x: Value) -> Value:
    *batch, rows, columns = range(max(len(shape_of(x)), 2))
    return ops.transpose(x, perm=[*batch, columns, rows])
