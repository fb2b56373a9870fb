"""The feeds that ONNX Runtime takes and a Session does not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import tensorgraft as tg


class FeedRules:
    def __init__(self, inputs: Sequence[tg.ValueInfo]) -> None:
        tensors = [info for info in inputs if not info.is_sequence and info.dtype is not None]
        self._dtypes = {info.name: info.dtype for info in tensors}
        self._scalars = [info.name for info in tensors if info.shape == () and not info.is_optional]

    def typed(self, name: str, value: Any) -> Any:
        """A list takes its input's element type, whatever it holds."""
        dtype = self._dtypes.get(name) if isinstance(value, list) else None
        if dtype is None:
            return value
        try:
            array = np.array(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise tg.InvalidArgumentError(
                f"input '{name}' must be {dtype}, but its list is not: {error}"
            ) from None
        if dtype.kind == "O":
            array.flat[:] = [x if isinstance(x, str | bytes | list | dict) else str(x) for x in array.flat]
        return array

    def ranks_of_scalars(self, feeds: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
        """ONNX Runtime checks no shape against a scalar input, and scripts often feed it a list."""
        if not self._scalars:
            return ()
        ranks = ((name, len(getattr(feeds.get(name), "shape", ()))) for name in self._scalars)
        return tuple((name, rank) for name, rank in ranks if rank > 0)
