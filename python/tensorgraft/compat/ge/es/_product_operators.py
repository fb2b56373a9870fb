"""Matrix products, convolutions and pools. `Prototype` explains the annotations."""

from typing import Any

from tensorgraft import InvalidArgumentError, Value, ops

from .._checks import unsupported
from ..graph import Format
from ._operands import cast, promoted, shape_of, swap_last_axes
from ._prototypes import operator

_IMAGE_LAYOUTS = {Format.FORMAT_NCHW: "NCHW", Format.FORMAT_NHWC: "NHWC"}
_FILTER_LAYOUTS = _IMAGE_LAYOUTS | {Format.FORMAT_HWCN: "HWCN"}


def _product(a: Value, b: Value, bias: Value | None, transpose_a: bool, transpose_b: bool) -> Value:
    a, b = promoted(a, b)
    product = (swap_last_axes(a) if transpose_a else a) @ (swap_last_axes(b) if transpose_b else b)
    return product if bias is None else cast(ops.add(*promoted(product, bias)), product.dtype)


def _check_matrices(x1: Value, x2: Value) -> None:
    if len(shape_of(x1)) != 2 or len(shape_of(x2)) != 2:
        raise InvalidArgumentError(f"MatMul takes two matrices but has the shapes {x1.shape} and {x2.shape}")


def _check_not_quantised(x: Value, offset_w: Value | None, offset_x: int) -> None:
    if offset_w is not None or offset_x or x.dtype == "int8":
        unsupported("quantised products, with int8 operands, offset_w or offset_x")


@operator()
def MatMul(
    x1: Value, x2: Value, bias: Value | None = None, *, transpose_x1: bool = False, transpose_x2: bool = False
) -> Value:
    _check_matrices(x1, x2)
    return _product(x1, x2, bias, transpose_x1, transpose_x2)


@operator()
def MatMulV2(
    x1: Value,
    x2: Value,
    bias: Value | None = None,
    offset_w: Value | None = None,
    *,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    offset_x: int = 0,
) -> Value:
    _check_matrices(x1, x2)
    _check_not_quantised(x1, offset_w, offset_x)
    return _product(x1, x2, bias, transpose_x1, transpose_x2)


@operator()
def BatchMatMul(x1: Value, x2: Value, *, adj_x1: bool = False, adj_x2: bool = False) -> Value:
    return _product(x1, x2, None, adj_x1, adj_x2)


@operator()
def BatchMatMulV2(
    x1: Value,
    x2: Value,
    bias: Value | None = None,
    offset_w: Value | None = None,
    *,
    adj_x1: bool = False,
    adj_x2: bool = False,
    offset_x: int = 0,
) -> Value:
    _check_not_quantised(x1, offset_w, offset_x)
    return _product(x1, x2, bias, adj_x1, adj_x2)


@operator()
def GEMM(
    a: Value,
    b: Value,
    c: Value,
    alpha: Value,
    beta: Value,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Value:
    _check_not_quantised(a, None, 0)
    product = _product(a, b, None, transpose_a, transpose_b)
    terms = [ops.mul(*promoted(x, ops.reshape(factor, []))) for x, factor in ((product, alpha), (c, beta))]
    return cast(ops.add(*promoted(*terms)), product.dtype)


def _rearranged(x: Value, layout: str, wanted: str) -> Value:
    if not {layout, wanted} <= set(_FILTER_LAYOUTS.values()):
        unsupported(f"the data_format '{layout}'")
    return x if layout == wanted else ops.transpose(x, perm=[layout.index(axis) for axis in wanted])


def _spatial(name: str, sizes: list[int], layout: str) -> list[int]:
    if len(sizes) != 4 or any(sizes[layout.index(axis)] != 1 for axis in "NC"):
        raise InvalidArgumentError(
            f"{name} must have four sizes as in {layout}, 1 for N and C, but is {sizes}"
        )
    return [sizes[layout.index(axis)] for axis in "HW"]


@operator()
def Conv2D(
    x: Value,
    filter: Value,
    bias: Value | None = None,
    offset_w: Value | None = None,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int] = [1, 1, 1, 1],  # noqa: B006 (a node records a copy)
    groups: int = 1,
    data_format: str = "NHWC",
    offset_x: int = 0,
    _formats: list[Format],
) -> Value:
    """The inputs' formats give the layouts. Without them `data_format` does, with HWCN filters for NHWC."""
    _check_not_quantised(x, offset_w, offset_x)
    if len(pads) != 4:
        raise InvalidArgumentError(f"pads must be top, bottom, left and right but is {pads}")
    layout = _IMAGE_LAYOUTS.get(_formats[0], data_format)
    filter_layout = _FILTER_LAYOUTS.get(_formats[1], "NCHW" if layout == "NCHW" else "HWCN")
    x, filter = promoted(x, filter)
    y = ops.conv(
        _rearranged(x, layout, "NCHW"),
        _rearranged(filter, filter_layout, "NCHW"),
        None if bias is None else cast(bias, x.dtype),
        strides=_spatial("strides", strides, layout),
        dilations=_spatial("dilations", dilations, layout),
        pads=pads[0::2] + pads[1::2],
        group=groups,
    )
    return _rearranged(y, "NCHW", layout)


def _pool(pool: Any, x: Value, ksize: list[int], strides: list[int], padding: str, layout: str) -> Value:
    if padding not in ("SAME", "VALID"):
        raise InvalidArgumentError(f"padding must be SAME or VALID but is '{padding}'")
    y = pool(
        _rearranged(x, layout, "NCHW"),
        _spatial("ksize", ksize, layout),
        strides=_spatial("strides", strides, layout),
        auto_pad="SAME_UPPER" if padding == "SAME" else "VALID",
    )
    return _rearranged(y, "NCHW", layout)


@operator()
def MaxPool(
    x: Value, *, ksize: list[int], strides: list[int], padding: str, data_format: str = "NHWC"
) -> Value:
    return _pool(ops.max_pool, x, ksize, strides, padding, data_format)


@operator()
def AvgPool(
    x: Value, *, ksize: list[int], strides: list[int], padding: str, data_format: str = "NHWC"
) -> Value:
    return _pool(ops.average_pool, x, ksize, strides, padding, data_format)
