"""The types of the operators' parameters."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Value

Array: TypeAlias = npt.NDArray[Any]
Argument: TypeAlias = Value | Array | np.generic | bool | int | float | str | Sequence[Any]
DTypeLike: TypeAlias = str | type | np.dtype[Any]


def several(arguments: Sequence[Argument]) -> Sequence[Argument]:
    """Refuses a lone array, which would pass for a list of its rows."""
    if not isinstance(arguments, list | tuple):
        raise InvalidArgumentError(f"expected a list of inputs but got one {type(arguments).__name__}")
    return arguments
