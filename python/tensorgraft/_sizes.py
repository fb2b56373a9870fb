"""What the `infer` of a Python operator is given."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from tensorgraft import _native


class UndeterminedError(Exception):
    """Ends an `infer` that needs the value of a size that only a run will tell."""


class Size:
    """A size that only a run will tell, such as a dynamic batch.

    It takes `+`, `-`, `*` and `//`. Asking for its value, or comparing it where the answer depends on the
    run, ends `infer`, and the results' types are then unknown until the real sizes are.
    """

    def __init__(self, expression: _native.Expression) -> None:
        self._expression = expression

    def __add__(self, other: Size | int) -> Size | int:
        return _combine("+", self, other)

    def __sub__(self, other: Size | int) -> Size | int:
        return _combine("-", self, other)

    def __rsub__(self, other: int) -> Size | int:
        return _combine("-", other, self)

    def __mul__(self, other: Size | int) -> Size | int:
        return _combine("*", self, other)

    def __floordiv__(self, other: Size | int) -> Size | int:
        return _combine("/", self, other)

    def __rfloordiv__(self, other: int) -> Size | int:
        return _combine("/", other, self)

    def __eq__(self, other: object) -> bool:
        return not self - other if isinstance(other, Size | int) else self._undetermined()

    def __repr__(self) -> str:
        return _native.size_text(self._expression)

    def _undetermined(self, *_: object) -> NoReturn:
        raise UndeterminedError

    __radd__ = __add__
    __rmul__ = __mul__
    __bool__ = __index__ = __float__ = __hash__ = __lt__ = __le__ = __gt__ = __ge__ = _undetermined
    __mod__ = __rmod__ = __truediv__ = __rtruediv__ = __pow__ = __neg__ = _undetermined


class TensorType(NamedTuple):
    """An element type and a shape. In a result's shape, None is a size that depends on the data."""

    dtype: Any
    """The type of the elements."""
    shape: tuple[Any, ...]
    """The sizes. A dynamic one is a Size."""


def wrap(size: _native.Expression | int) -> Size | int:
    return size if isinstance(size, int) else Size(size)


def unwrap(size: object) -> object:
    return size._expression if isinstance(size, Size) else size


def _combine(operation: str, a: Size | int, b: Size | int) -> Size | int:
    return wrap(_native.combine_sizes(operation, unwrap(a), unwrap(b)))
