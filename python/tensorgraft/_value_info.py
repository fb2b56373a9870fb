from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ValueInfo:
    """An input or output as its model declares it. Of a sequence, `dtype` and `shape` describe an element."""

    name: str
    dtype: np.dtype[Any] | None
    """`object` for strings; None for maps, and if the model does not say."""
    shape: tuple[int | str | None, ...] | None
    """A dynamic dimension is its name, or None. The whole is None if even the rank is unknown."""
    is_sequence: bool
    is_optional: bool
    has_default: bool
    """An input that need not be fed, as an initializer stands behind it."""
