"""A function for each operator that `custom_op.register_op` has declared."""

from collections.abc import Callable
from typing import Any

from ..custom_op import declared_operator


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("__") or (function := declared_operator(name)) is None:
        raise AttributeError(f"no custom operator {name} has been declared with register_op")
    return function
