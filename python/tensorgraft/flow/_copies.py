"""Copies of items, for stages that would otherwise see each other's changes."""

import copy
import io
import pickle
from typing import Any

import numpy as np

_CONSTANTS = frozenset({int, float, complex, bool, str, bytes, type(None)})
# Stands for an object that has to be taken apart.
_COMPOSITE = object()


def _whole(item: Any) -> Any:
    kind: Any = type(item)
    if kind in _CONSTANTS or kind.__eq__ is object.__eq__ or isinstance(item, np.generic):
        return item
    if isinstance(item, np.ndarray) and not item.dtype.hasobject:
        return item.copy("K") if item.flags.writeable else item
    return copy.deepcopy(item) if hasattr(kind, "__deepcopy__") else _COMPOSITE


class _Taker(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        # By id, each object that is not pickled and what takes its place.
        self.kept: dict[int, tuple[Any, Any]] = {}

    def persistent_id(self, item: Any) -> int | None:
        if type(item) in (int, float):
            return None
        if id(item) not in self.kept:
            if (whole := _whole(item)) is _COMPOSITE:
                return None
            self.kept[id(item)] = item, whole
        return id(item)


class _Builder(pickle.Unpickler):
    kept: dict[int, tuple[Any, Any]]

    def persistent_load(self, key: int) -> Any:
        return self.kept[key][1]


def own_copy(item: Any) -> Any:
    """A deep copy of the data in it. An object that equals only itself, such as a connection, is shared."""
    if (whole := _whole(item)) is not _COMPOSITE:
        return whole
    file = io.BytesIO()
    taker = _Taker(file)
    taker.dump(item)
    file.seek(0)
    builder = _Builder(file)
    builder.kept = taker.kept
    return builder.load()
