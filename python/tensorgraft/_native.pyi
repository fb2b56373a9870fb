import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from tensorgraft._value_info import ValueInfo

__version__: str

class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...

_Path: TypeAlias = str | os.PathLike[str]
_Source: TypeAlias = _Path | bytes | bytearray | memoryview | _ModelProto

class Graph:
    """A model: its graph, weights and metadata. `load` makes one."""

    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    def save(self, path: _Path, *, external_data: bool = False) -> None:
        """Writes ONNX, whole or not at all. The weights go in a file beside it if asked, and past 2 GB."""

    def to_bytes(self) -> bytes:
        """The serialised ModelProto, which cannot exceed 2 GB."""

    def text(self) -> str:
        """The graph for people to read, a node to a line."""

    @property
    def body(self) -> Body:
        """The main graph's nodes and values."""

    def _metadata(self) -> dict[str, Any]: ...

class Value:
    """An input, a constant or a node's result."""

    @property
    def is_alive(self) -> bool: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def body(self) -> Body: ...
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any] | None: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...
    @property
    def producer(self) -> Node | None: ...
    @property
    def users(self) -> list[Node]: ...
    @property
    def constant(self) -> npt.NDArray[Any] | None: ...

class Node:
    """An operator applied to values."""

    @property
    def is_alive(self) -> bool: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def body(self) -> Body: ...
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def op_type(self) -> str: ...
    @property
    def domain(self) -> str: ...
    @property
    def inputs(self) -> tuple[Value | None, ...]: ...
    @property
    def outputs(self) -> tuple[Value | None, ...]: ...
    @property
    def output(self) -> Value: ...
    @property
    def attributes(self) -> Mapping[str, Any]: ...
    @property
    def bodies(self) -> Mapping[str, Body]: ...

class Body:
    """The main graph, or a graph that a node such as If or Loop owns."""

    @property
    def is_alive(self) -> bool: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def owner(self) -> Node | None: ...
    @property
    def inputs(self) -> tuple[Value, ...]: ...
    @property
    def outputs(self) -> tuple[Value, ...]: ...
    @property
    def nodes(self) -> tuple[Node, ...]: ...

class StopFlag:
    raised: bool

class Session:
    """A graph made ready to run. Any number of threads may call `run` at once."""

    def __init__(
        self,
        model: Graph | _Source,
        *,
        threads: int | None = 0,
        engine: Literal["tuned", "reference"] = "tuned",
        precision: Literal["f32"] = "f32",
    ) -> None: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def threads(self) -> int: ...
    def run(self, feeds: Mapping[str, Any], outputs: Iterable[str] | None = None) -> dict[str, Any]:
        """Returns the graph's outputs by name, or else the values of the main graph that `outputs` names.

        Contiguous NumPy and DLPack feeds are read in place. A sequence is a list, and an empty optional
        is None.
        """

    def _run_until(
        self, feeds: Mapping[str, Any], outputs: Iterable[str] | None, stop: StopFlag | None
    ) -> dict[str, Any]: ...

def load(source: _Source) -> Graph:
    """Reads an ONNX model. A file is mapped, and its weights are read only when something needs them."""

def _rewrite(source: Graph | _Source, skip: Iterable[str] = ()) -> dict[str, Any]: ...
def _pass_names() -> list[str]: ...
def dtype_of_code(code: int, /) -> np.dtype[Any]: ...
def bits_of_code(code: int, /) -> int: ...
def code_of_array(array: npt.NDArray[Any], /) -> int: ...
def operators() -> list[tuple[str, str, int, bool]]:
    """Each record of the registry: its domain, type, first version, and whether it has a kernel."""

def run_command(arguments: list[bytes], /) -> int: ...
