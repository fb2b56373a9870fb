from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ValueInfo:
    """An input or output as its model declares it. Of a sequence, `dtype` and `shape` describe an element."""

    name: str
    """The name by which it is fed or returned."""
    dtype: np.dtype[Any] | None
    """The type of its elements: `object` for strings, and None for a map or if the model does not say."""
    shape: tuple[int | str | None, ...] | None
    """Its sizes, or None if its rank is unknown. A dynamic dimension is its name, or None."""
    is_sequence: bool
    """Whether it is a list of tensors."""
    is_optional: bool
    """Whether it may be None."""
    has_default: bool
    """Whether it is an input that you may leave out, because the model holds a value for it."""
