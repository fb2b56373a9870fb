"""Element types."""

import enum
from typing import Any

import numpy as np

from tensorgraft.compat.dataflow._codes import BAD_DTYPE, DfException


class DType(enum.Enum):
    """Each value is NumPy's type."""

    DT_FLOAT = np.float32
    DT_FLOAT16 = np.float16
    DT_DOUBLE = np.float64
    DT_INT8 = np.int8
    DT_INT16 = np.int16
    DT_INT32 = np.int32
    DT_INT64 = np.int64
    DT_UINT8 = np.uint8
    DT_UINT16 = np.uint16
    DT_UINT32 = np.uint32
    DT_UINT64 = np.uint64
    DT_BOOL = np.bool_
    DT_STRING = np.str_

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


def _dtype_of(dtype: Any) -> DType:
    """Takes one of ours or anything that NumPy does."""
    if isinstance(dtype, DType):
        return dtype
    try:
        found = np.dtype(dtype)
        return DType.DT_STRING if found.kind in "SU" else DType(np.dtype(found.name).type)
    except (TypeError, ValueError):
        raise DfException(f"{dtype} is not a supported element type", BAD_DTYPE) from None


DT_FLOAT = DType.DT_FLOAT
DT_FLOAT16 = DType.DT_FLOAT16
DT_DOUBLE = DType.DT_DOUBLE
DT_INT8 = DType.DT_INT8
DT_INT16 = DType.DT_INT16
DT_INT32 = DType.DT_INT32
DT_INT64 = DType.DT_INT64
DT_UINT8 = DType.DT_UINT8
DT_UINT16 = DType.DT_UINT16
DT_UINT32 = DType.DT_UINT32
DT_UINT64 = DType.DT_UINT64
DT_BOOL = DType.DT_BOOL
DT_STRING = DType.DT_STRING
