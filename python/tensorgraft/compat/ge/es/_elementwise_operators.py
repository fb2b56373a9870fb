"""Functions of elements, and comparisons. `Prototype` explains the annotations."""

import math
from collections.abc import Callable
from functools import reduce

from tensorgraft import InvalidArgumentError, Value, ops

from ._operands import cast, is_whole, promoted, shape_of
from ._prototypes import operator


def _unary(name: str, formula: Callable[[Value], Value]) -> None:
    def function(x: Value) -> Value:
        return formula(x)

    function.__name__ = function.__qualname__ = name
    operator()(function)


def _binary(name: str, formula: Callable[[Value, Value], Value]) -> None:
    def function(x1: Value, x2: Value) -> Value:
        return formula(*promoted(x1, x2))

    function.__name__ = function.__qualname__ = name
    operator()(function)


_unary("Abs", ops.abs)
_unary("Ceil", ops.ceil)
_unary("Erf", ops.erf)
_unary("Floor", ops.floor)
_unary("Gelu", lambda x: ops.gelu(x, approximate="tanh"))
_unary("Neg", ops.neg)
_unary("OnesLike", lambda x: ops.cast_like(ops.constant_of_shape(ops.shape(x)) + 1, x))
_unary("Reciprocal", ops.reciprocal)
_unary("Relu6", lambda x: ops.clip(x, 0, 6))
_unary("Rsqrt", lambda x: ops.reciprocal(ops.sqrt(x)))
_unary("Sqrt", ops.sqrt)
_unary("Square", lambda x: x * x)
_unary("Tanh", ops.tanh)
_unary("TensorMove", lambda x: x)

_binary("Equal", ops.equal)
_binary("FloorDiv", lambda a, b: a // b)
_binary("FloorMod", lambda a, b: a % b)
_binary("Greater", ops.greater)
_binary("GreaterEqual", ops.greater_or_equal)
_binary("Less", ops.less)
_binary("LessEqual", ops.less_or_equal)
_binary("LogicalAnd", ops.and_)
_binary("LogicalOr", ops.or_)
_binary("Maximum", lambda a, b: ops.max([a, b]))
_binary("Minimum", lambda a, b: ops.min([a, b]))
_binary("NotEqual", lambda a, b: ops.not_(ops.equal(a, b)))
_binary("Pow", ops.pow)


def _log_of(base: float) -> float:
    if base != -1 and base <= 0:
        raise InvalidArgumentError(f"base must be positive, or -1 for e, but is {base}")
    return 1.0 if base == -1 else math.log(base)


@operator()
def Exp(x: Value, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> Value:
    return ops.exp((x * scale + shift) * _log_of(base))


@operator()
def Log(x: Value, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> Value:
    return ops.log(x * scale + shift) / _log_of(base)


@operator()
def Swish(x: Value, *, scale: float = 1.0) -> Value:
    return x * ops.sigmoid(x * scale)


@operator()
def Elu(x: Value, *, alpha: float = 1.0) -> Value:
    return ops.elu(x, alpha=alpha)


@operator()
def Threshold(x: Value, *, threshold: float = 0.0) -> Value:
    return ops.cast_like(x > threshold, x)


@operator()
def LeakyRelu(x: Value, *, negative_slope: float = 0.0) -> Value:
    return ops.leaky_relu(x, alpha=negative_slope)


def _with_number(formula: Callable[..., Value], x: Value, value: float) -> Value:
    if not is_whole(x):
        return formula(x, value)
    return formula(x, int(value)) if value % 1 == 0 else cast(formula(cast(x, "float64"), value), x.dtype)


@operator()
def Adds(x: Value, *, value: float) -> Value:
    return _with_number(ops.add, x, value)


@operator()
def Muls(x: Value, *, value: float) -> Value:
    return _with_number(ops.mul, x, value)


@operator()
def AddN(x: list[Value], *, N: int) -> Value:
    """The length of `x` counts, and not `N`."""
    return reduce(ops.add, promoted(*x))


@operator()
def BiasAdd(x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    later_axes = len(shape_of(x)) - 2 if data_format.startswith("NC") else 0
    return x + ops.reshape(cast(bias, x.dtype), [-1] + [1] * later_axes)


@operator()
def ClipByValue(x: Value, clip_value_min: Value, clip_value_max: Value) -> Value:
    x, low, high = promoted(x, clip_value_min, clip_value_max)
    return ops.max([ops.min([x, high]), low])


@operator()
def Select(condition: Value, x1: Value, x2: Value) -> Value:
    """A vector of conditions chooses along the first axis."""
    if len(shape_of(condition)) == 1:
        condition = ops.reshape(condition, [-1] + [1] * (len(shape_of(x1)) - 1))
    return ops.where(condition, *promoted(x1, x2))


@operator("result")
def SelectV2(condition: Value, then: Value, else_: Value) -> Value:
    return ops.where(condition, *promoted(then, else_))
