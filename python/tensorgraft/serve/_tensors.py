"""Tensors as the Open Inference Protocol writes them: in JSON, or in Triton's binary form."""

import itertools
import math
import struct
from typing import Any, NoReturn, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from tensorgraft.serve._refusals import RefusalError

Array: TypeAlias = npt.NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{
        f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits}")
        for kind in ("INT", "UINT")
        for bits in (8, 16, 32, 64)
    },
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "BYTES": np.dtype(object),
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}

# JSON has no such numbers. These are the words of Protocol Buffers' JSON form.
_WORDS = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_LENGTH = struct.Struct("<I")
_STRING_BYTES = 64  # About what a short one takes in memory.


class Reader:
    """Makes the array of one input. Elements of BYTES are `bytes`."""

    def __init__(self, name: str, datatype: str, shape: list[int], most_bytes: int) -> None:
        self._name = name
        self._datatype = datatype
        self._dtype = DTYPES[datatype]
        self._shape = shape
        self._count = math.prod(shape)
        # An empty tensor with a huge axis can still make a model do huge work.
        width = _STRING_BYTES if datatype == "BYTES" else self._dtype.itemsize
        if math.prod(max(size, 1) for size in shape) * width > most_bytes:
            self._refuse(f"of shape {shape} is over the limit of {most_bytes} bytes", 413)

    def _refuse(self, fault: str, status: int = 400) -> NoReturn:
        raise RefusalError(status, f"input '{self._name}' {fault}")

    def from_binary(self, data: memoryview) -> Array:
        if self._datatype == "BYTES":
            return self._objects(self._split(data))
        if len(data) != (size := self._count * self._dtype.itemsize):
            self._refuse(f"of shape {self._shape} needs {size} bytes but has {len(data)}")
        if self._datatype == "BOOL" and np.frombuffer(data, np.uint8).max(initial=0) > 1:
            self._refuse("is BOOL, so its bytes must be 0 or 1")
        # The copy is aligned, and a stage may change it.
        return np.frombuffer(data, self._dtype).reshape(self._shape).copy()

    def _split(self, data: memoryview) -> list[bytes]:
        strings: list[bytes] = []
        end = 0
        while end + _LENGTH.size <= len(data) and len(strings) < self._count:
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            strings.append(bytes(data[start:end]))
        if end != len(data) or len(strings) != self._count:
            self._refuse(f"must be {self._count} strings, each after its length in four bytes")
        return strings

    def _objects(self, strings: list[bytes]) -> Array:
        return np.array(strings, object).reshape(self._shape)

    def from_json(self, data: list[Any]) -> Array:
        nesting = [len(data)]
        while (types := set(map(type, data))) == {list} and len(set(map(len, data))) == 1:
            nesting.append(len(data[0]))
            data = list(itertools.chain.from_iterable(data))
        if list in types:
            self._refuse("has nested arrays of different lengths")
        if len(data) != self._count or (len(nesting) > 1 and self._count and nesting != self._shape):
            self._refuse(f"has the shape {self._shape}, but its data has the shape {nesting}")
        if self._datatype == "BYTES":
            self._expect(types <= {str}, "strings")
            try:
                return self._objects([text.encode() for text in data])
            except UnicodeEncodeError:
                self._refuse("holds half of a surrogate pair")
        if self._datatype == "BOOL":
            self._expect(types <= {bool}, "true or false")
        elif self._dtype.kind in "iu":
            bounds = np.iinfo(self._dtype)
            is_whole = types <= {int} or (types <= {int, float} and all(x % 1 == 0 for x in data))
            fits = is_whole and min(data, default=0) >= bounds.min and max(data, default=0) <= bounds.max
            self._expect(fits, f"integers from {bounds.min} to {bounds.max}")
        else:
            return self._floats(data, types)
        return np.array(data, self._dtype).reshape(self._shape)

    def _floats(self, data: list[Any], types: set[type]) -> Array:
        if str in types:
            data = [_WORDS.get(x, x) if isinstance(x, str) else x for x in data]
            types = set(map(type, data))
        self._expect(types <= {int, float}, "numbers")
        try:
            wide = np.array(data, np.float64).reshape(self._shape)
        except OverflowError:
            self._refuse(f"holds a number that is too large for {self._datatype}")
        with np.errstate(over="ignore"):
            narrow = wide.astype(self._dtype)
        if (np.isinf(narrow) != np.isinf(wide)).any():
            self._refuse(f"holds a number that is too large for {self._datatype}")
        return narrow

    def _expect(self, holds: bool, what: str) -> None:
        if not holds:
            self._refuse(f"is {self._datatype}, so its data must be {what}")


def decoded(name: str, strings: Array) -> Array:
    try:
        return np.array([each.decode() for each in strings.flat], object).reshape(strings.shape)
    except UnicodeDecodeError:
        raise RefusalError(400, f"input '{name}' must be text in UTF-8") from None


def _encoded(strings: Array) -> list[bytes]:
    return [each.encode(errors="surrogateescape") if isinstance(each, str) else each for each in strings.flat]


def to_binary(array: Array) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(_LENGTH.pack(len(each)) + each for each in _encoded(array))


def to_data(name: str, array: Array) -> Array | list[Any]:
    """Flat, for `to_json`."""
    if array.dtype == object:
        try:
            return [each.decode() for each in _encoded(array)]
        except UnicodeDecodeError:
            raise RefusalError(400, f"output '{name}' is not text, so ask for it as binary_data") from None
    flat = array.ravel()
    if flat.dtype.kind in "biu":
        return flat
    if flat.itemsize < 4:
        flat = flat.astype(np.float32)
    if np.isfinite(flat).all():
        return flat
    return [
        x if math.isfinite(x) else "NaN" if x != x else "Infinity" if x > 0 else "-Infinity"
        for x in flat.tolist()
    ]
