"""The integers by which scripts hold objects, and the codes that calls give."""

import functools
import itertools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, ParamSpec, TypeVar

import tensorgraft as tg

SUCCESS = 0
INVALID_PARAMETER = 100000
OUT_OF_MEMORY = 200000

_T = TypeVar("_T")
_P = ParamSpec("_P")
_objects: dict[int, Any] = {}
_numbers = itertools.count(1)
_recent = threading.local()


@dataclass
class Buffer:
    address: int
    size: int


def keep(thing: object) -> int:
    _objects[handle := next(_numbers)] = thing
    return handle


def find(handle: int, kind: type[_T]) -> _T:
    if not isinstance(thing := _objects.get(handle), kind):
        raise tg.InvalidArgumentError(f"{handle!r} is not the handle of a {kind.__name__} that still exists")
    return thing


def release(handle: int, kind: type[_T]) -> _T:
    thing = find(handle, kind)
    del _objects[handle]
    return thing


def with_status(function: Callable[_P, Any]) -> Callable[_P, tuple[Any, int]]:
    """Gives the result, which is 0 after a failure, and the code."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> tuple[Any, int]:
        try:
            return function(*arguments, **keywords), SUCCESS
        except (tg.Error, OSError, MemoryError) as error:
            _recent.message = f"{function.__name__} failed: {error}"
            logging.getLogger("tensorgraft.compat.acl").error("%s", _recent.message)
            return 0, OUT_OF_MEMORY if isinstance(error, MemoryError) else INVALID_PARAMETER

    return call


def status(function: Callable[_P, None]) -> Callable[_P, int]:
    """Gives only the code."""
    both = with_status(function)

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> int:
        return both(*arguments, **keywords)[1]

    return call


def get_recent_err_msg() -> str | None:
    message: str | None = vars(_recent).pop("message", None)
    return message


def missing(module: str, name: str) -> NoReturn:
    raise AttributeError(
        f"TensorGraft does not provide {module}.{name}: it has what a script needs to run a graph or a model "
        "file, and the rest of acl needs Ascend hardware"
    )
