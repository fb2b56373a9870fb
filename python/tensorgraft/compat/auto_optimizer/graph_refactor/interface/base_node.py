"""The elements of a graph: plain records that refer to tensors by name."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Generic, TypeVar, cast

import numpy as np
import numpy.typing as npt

Part = TypeVar("Part")


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        has_floats = all(np.asarray(array).dtype.kind in "fc" for array in (left, right))
        return np.array_equal(left, right, equal_nan=has_floats)
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return bool(left == right)


class BaseNode:
    def __init__(self, name: str, op_type: str) -> None:
        self._name = name
        self._op_type = op_type
        # For each graph that has it, where that graph collects the elements that may have changed.
        self._watchers: list[dict[int, BaseNode]] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_watchers": []}

    def _touch(self) -> None:
        for touched in self._watchers:
            touched[id(self)] = self

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name
        self._touch()

    @property
    def op_type(self) -> str:
        return self._op_type

    def _contents(self) -> dict[str, Any]:
        return {}

    def __hash__(self) -> int:
        return hash((self.name, self.op_type))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BaseNode) or (self.name, self.op_type) != (other.name, other.op_type):
            return False
        return self is other or _same(self._contents(), other._contents())

    def __repr__(self) -> str:
        fields = "".join(f", {name}={value!r}" for name, value in self._contents().items())
        return f"{self.op_type}({self.name!r}{fields})"


class _Lent(Generic[Part]):
    """A node's list or dict. Whoever asks for it may edit it, so the node's graphs are told."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._field = f"_{name}"

    def __get__(self, node: BaseNode, owner: type) -> Part:
        if node is None:
            raise AttributeError(f"only a node has {self._field[1:]}")
        node._touch()
        return cast(Part, getattr(node, self._field))

    def __set__(self, node: BaseNode, part: Part) -> None:
        node._touch()
        setattr(node, self._field, part)


# What is counted for a list that only its owner holds, which differs between versions of Python.
_OWNER = SimpleNamespace(part=[])
_SOLE = sys.getrefcount(_OWNER.part)


class Node(BaseNode):
    """An operator. Its lists and its dict are the caller's own, and may be edited in place."""

    def __init__(
        self,
        name: str,
        op_type: str,
        inputs: list[str] | None = None,
        outputs: list[str] | None = None,
        attrs: dict[str, Any] | None = None,
        domain: str = "",
    ) -> None:
        super().__init__(name, op_type)
        self._inputs = [] if inputs is None else inputs
        self._outputs = [] if outputs is None else outputs
        self._attrs = {} if attrs is None else attrs
        self.domain = domain

    inputs = _Lent[list[str]]()
    outputs = _Lent[list[str]]()
    attrs = _Lent[dict[str, Any]]()

    def _is_lent(self) -> bool:
        """Whether a script still holds one of its lists, and so may change that at any time."""
        return sys.getrefcount(self._inputs) > _SOLE or sys.getrefcount(self._outputs) > _SOLE

    def _contents(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "outputs": self.outputs, "attrs": self.attrs, "domain": self.domain}

    def _captures(self) -> list[str]:
        """The tensors that its bodies read from outside."""
        return []

    def _reads(self) -> list[str]:
        """The tensors that must exist before it can run."""
        return [*self._inputs, *self._captures()]

    def _rename_reads(self, names: Mapping[str, str]) -> None:
        self.inputs[:] = [names.get(tensor, tensor) for tensor in self._inputs]

    def __getitem__(self, key: str) -> Any:
        if key not in self.attrs:
            raise KeyError(f"node '{self.name}' has no attribute '{key}'")
        return self.attrs[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.attrs:
            warnings.warn(f"node '{self.name}' had no attribute '{key}'; it is added", stacklevel=2)
        self.attrs[key] = value

    def get_input_id(self, node_input: str) -> int:
        if node_input not in self.inputs:
            raise RuntimeError(f"'{node_input}' is not an input of node '{self.name}'")
        return self.inputs.index(node_input)

    def get_input_ids(self, node_input: str) -> list[int]:
        return [index for index, name in enumerate(self.inputs) if name == node_input]

    def get_output_id(self, output: str) -> int:
        if output not in self.outputs:
            raise RuntimeError(f"'{output}' is not an output of node '{self.name}'")
        return self.outputs.index(output)


class Initializer(BaseNode):
    def __init__(self, name: str, value: npt.NDArray[Any] | None = None) -> None:
        super().__init__(name, "Initializer")
        self.value = np.array([]) if value is None else value

    def _contents(self) -> dict[str, Any]:
        return {"dtype": np.asarray(self.value).dtype, "value": self.value}


class PlaceHolder(BaseNode):
    """An input, an output or a value info. The shape `[]` stands for a scalar and for an unknown rank."""

    def __init__(
        self, name: str, dtype: npt.DTypeLike = np.int64, shape: Sequence[int | str] | None = None
    ) -> None:
        super().__init__(name, "PlaceHolder")
        self.dtype = dtype
        self._shape = [] if shape is None else list(shape)

    def _contents(self) -> dict[str, Any]:
        return {"dtype": np.dtype(self.dtype), "shape": self.shape}

    @property
    def shape(self) -> list[int | str]:
        return self._shape

    @shape.setter
    def shape(self, shape: Sequence[int | str]) -> None:
        if -1 in shape:
            warnings.warn(f"the size -1 of '{self.name}' becomes a dimension named '-1'", stacklevel=2)
        self._shape = ["-1" if size == -1 else size for size in shape]
