"""Records nodes in a Graph."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import partialmethod
from typing import Any

from .._checks import Uncopyable, expect, expect_list
from ..graph import DataType, Format, Graph, Node, Tensor, TensorDesc
from ..graph.node import Port
from ..graph.tensor import flat_array, shaped

__all__ = ["GraphBuilder", "InputType", "TensorHolder", "attr_scope", "control_dependency_scope"]

_scoped_attrs: ContextVar[tuple[tuple[str, Any], ...]] = ContextVar("attrs", default=())
_scoped_dependencies: ContextVar[tuple["TensorHolder", ...]] = ContextVar("dependencies", default=())


class InputType(str, Enum):
    DATA = "Data"
    REF_DATA = "RefData"
    AIPP_DATA = "AippData"
    ANY_DATA = "AnyData"


class TensorHolder:
    """An output of a node."""

    _builder: "GraphBuilder"
    _node: Node
    _index: int
    # Keeps NumPy from applying an operator to each element of an array on the left.
    __array_ufunc__ = None

    def __init__(self) -> None:
        raise RuntimeError("a TensorHolder comes from a GraphBuilder or an operator")

    @property
    def name(self) -> str:
        return self._node.name

    def get_owner_builder(self) -> "GraphBuilder":
        return self._builder

    def set_data_type(self, data_type: DataType) -> "TensorHolder":
        self._port().desc.set_data_type(data_type)
        return self

    def set_format(self, format: Format) -> "TensorHolder":
        self._port().desc.set_format(format)
        return self

    def set_shape(self, shape: list[int]) -> "TensorHolder":
        self._port().desc.set_shape(shape)
        return self

    def _get_node_snapshot(self) -> Node:
        return self._node

    def _port(self) -> Port:
        self._builder._open_graph()
        return self._node._outputs[self._index]

    def _combine(self, op_type: str, other: Any, is_reflected: bool = False) -> "TensorHolder":
        operands = [self, self._builder._operand(self._builder._check_operand(other))]
        inputs = dict(zip(("x1", "x2"), operands[::-1] if is_reflected else operands))
        return self._builder._add_node(op_type, inputs, ["y"])[0]

    add = __add__ = __radd__ = partialmethod(_combine, "Add")
    sub = __sub__ = partialmethod(_combine, "Sub")
    mul = __mul__ = __rmul__ = partialmethod(_combine, "Mul")
    div = __truediv__ = partialmethod(_combine, "Div")
    __rsub__ = partialmethod(_combine, "Sub", is_reflected=True)
    __rtruediv__ = partialmethod(_combine, "Div", is_reflected=True)


def _literal_tensor(literal: Any) -> Tensor:
    """float32 if any number is a float, and otherwise int64."""
    shape, level = [], [literal]
    while level and all(isinstance(item, list) for item in level):
        if len(lengths := set(map(len, level))) > 1:
            raise ValueError(f"the lists of a literal must have one length but have {sorted(lengths)}")
        shape.append(len(level[0]))
        level = [item for items in level for item in items]
    kinds = set(map(type, level))
    if list in kinds:
        raise ValueError("a literal cannot mix lists and numbers at one depth")
    for kind in kinds:
        if not issubclass(kind, int | float):
            raise TypeError(f"an input must be a TensorHolder, a number or a list, not {kind.__name__}")
    is_float = any(issubclass(kind, float) for kind in kinds)
    return Tensor(level, None, DataType.DT_FLOAT if is_float else DataType.DT_INT64, shape=shape)


def _check_index(kind: str, index: int, taken: dict[int, Any]) -> None:
    expect(f"an {kind}'s index", index, int)
    if index < 0 or index in taken:
        raise RuntimeError(f"{kind} index {index} is {'negative' if index < 0 else 'taken already'}")


def _check_no_gaps(kind: str, taken: dict[int, Any]) -> None:
    if sorted(taken) != list(range(len(taken))):
        raise RuntimeError(f"{kind} indexes must run from 0 without gaps but are {sorted(taken)}")


class GraphBuilder(Uncopyable):
    def __init__(self, name: str | None = None) -> None:
        self._graph = Graph("graph" if name is None else name)
        self._is_built = False
        self._count = 0
        self._inputs: dict[int, TensorHolder] = {}
        self._outputs: dict[int, TensorHolder] = {}

    @property
    def name(self) -> str:
        return self._graph.name

    def create_input(
        self,
        index: int,
        *,
        name: str | None = None,
        type_str: InputType = InputType.DATA,
        data_type: DataType = DataType.DT_FLOAT,
        format: Format = Format.FORMAT_ND,
        shape: list[int] | None = None,
    ) -> TensorHolder:
        """The type and the shape are not binding: those of the tensor that is fed count."""
        name = f"input_{index}" if name is None else name
        expect("name", name, str)
        expect("type_str", type_str, InputType)
        desc = TensorDesc(shape, format, data_type)
        _check_index("input", index, self._inputs)
        holder = self._inputs[index] = self._add_node(type_str.value, {}, ["y"], {"index": index}, name)[0]
        holder._port().desc = desc
        return holder

    def create_inputs(self, num: int, start_index: int = 0) -> list[TensorHolder]:
        expect("num", num, int)
        if num <= 0:
            raise TypeError(f"num must be positive but is {num}")
        return [self.create_input(index) for index in range(start_index, start_index + num)]

    def create_variable(self, index: int, name: str) -> TensorHolder:
        expect("index", index, int)
        expect("name", name, str)
        return self._add_node("Variable", {}, ["y"], {"index": index}, name)[0]

    def _create_const(self, data_type: DataType, value: Any, shape: list[int] | None = None) -> TensorHolder:
        values = value if isinstance(value, list) else [value]
        if data_type != DataType.DT_FLOAT:
            expect_list("value", values, int)
        if shape is None:
            shape = [len(value)] if isinstance(value, list) else []
        expect_list("shape", shape, int)
        return self._add_constant(Tensor._of(shaped(flat_array(values, data_type), shape)))

    def _create_scalar(self, data_type: DataType, value: float) -> TensorHolder:
        expect("value", value, int, float)
        return self._create_const(data_type, value)

    create_const_int64 = partialmethod(_create_const, DataType.DT_INT64)
    create_const_int32 = partialmethod(_create_const, DataType.DT_INT32)
    create_const_uint64 = partialmethod(_create_const, DataType.DT_UINT64)
    create_const_uint32 = partialmethod(_create_const, DataType.DT_UINT32)
    create_const_float = partialmethod(_create_const, DataType.DT_FLOAT)
    create_scalar_int64 = partialmethod(_create_scalar, DataType.DT_INT64)
    create_scalar_int32 = partialmethod(_create_scalar, DataType.DT_INT32)
    create_scalar_uint64 = partialmethod(_create_scalar, DataType.DT_UINT64)
    create_scalar_uint32 = partialmethod(_create_scalar, DataType.DT_UINT32)
    create_scalar_float = partialmethod(_create_scalar, DataType.DT_FLOAT)

    def create_vector_int64(self, value: list[int]) -> TensorHolder:
        expect("value", value, list)
        return self._create_const(DataType.DT_INT64, value)

    def _set_graph_attr(self, kind: type, attr_name: str, value: Any) -> None:
        expect("value", value, kind)
        self._open_graph().set_attr(attr_name, value)

    def _set_node_attr(self, kind: type, tensor: TensorHolder, attr_name: str, value: Any) -> None:
        expect("value", value, kind)
        self._own(tensor)._node.set_attr(attr_name, value)

    def _set_tensor_attr(self, kind: type, tensor: TensorHolder, attr_name: str, value: Any) -> None:
        expect("value", value, kind)
        self._own(tensor)._node.set_output_attr(attr_name, tensor._index, value)

    set_graph_attr_int64 = partialmethod(_set_graph_attr, int)
    set_graph_attr_string = partialmethod(_set_graph_attr, str)
    set_graph_attr_bool = partialmethod(_set_graph_attr, bool)
    set_node_attr_int64 = partialmethod(_set_node_attr, int)
    set_node_attr_string = partialmethod(_set_node_attr, str)
    set_node_attr_bool = partialmethod(_set_node_attr, bool)
    set_tensor_attr_int64 = partialmethod(_set_tensor_attr, int)
    set_tensor_attr_string = partialmethod(_set_tensor_attr, str)
    set_tensor_attr_bool = partialmethod(_set_tensor_attr, bool)

    def add_control_dependency(self, dst_tensor: TensorHolder, src_tensors: list[TensorHolder]) -> None:
        expect("src_tensors", src_tensors, list)
        self._own(dst_tensor)._node._run_after([self._own(source)._node for source in src_tensors])

    def set_graph_output(self, tensor: TensorHolder, output_index: int) -> None:
        _check_index("output", output_index, self._outputs)
        self._outputs[output_index] = self._own(tensor)

    def build_and_reset(self, outputs: list[TensorHolder] | None = None) -> Graph:
        graph = self._open_graph()
        expect("outputs", [] if outputs is None else outputs, list)
        results = dict(self._outputs)
        for index, tensor in enumerate(outputs or []):
            _check_index("output", index, results)
            results[index] = self._own(tensor)
        _check_no_gaps("input", self._inputs)
        _check_no_gaps("output", results)
        ports = [self._reader(f"output_{index}", results[index]) for index in sorted(results)]
        graph._add(Node(graph, f"NetOutput_{graph.name}", "NetOutput", ports, []))
        self._is_built = True
        return graph

    def _open_graph(self) -> Graph:
        if self._is_built:
            raise RuntimeError(f"graph '{self.name}' has been built, and its builder cannot be used again")
        return self._graph

    def _own(self, tensor: TensorHolder) -> TensorHolder:
        expect("a tensor", tensor, TensorHolder)
        if tensor._builder is not self:
            raise ValueError(f"{tensor.name} belongs to another GraphBuilder, '{tensor._builder.name}'")
        self._open_graph()
        return tensor

    def _check_operand(self, operand: Any) -> "TensorHolder | Tensor":
        return self._own(operand) if isinstance(operand, TensorHolder) else _literal_tensor(operand)

    def _operand(self, operand: "TensorHolder | Tensor") -> TensorHolder:
        return operand if isinstance(operand, TensorHolder) else self._add_constant(operand)

    def _add_constant(self, tensor: Tensor) -> TensorHolder:
        holder = self._add_node("Const", {}, ["y"], {"value": tensor})[0]
        holder._port().desc = tensor.get_tensor_desc()
        return holder

    @staticmethod
    def _reader(name: str, tensor: TensorHolder | None) -> Port:
        if tensor is None:
            return Port(name, is_left_out=True)
        return Port(name, (tensor._node, tensor._index), tensor._port().desc._copy())

    def _add_node(
        self,
        op_type: str,
        inputs: Mapping[str, TensorHolder | None],
        outputs: list[str],
        attrs: dict[str, Any] | None = None,
        name: str | None = None,
    ) -> list[TensorHolder]:
        graph = self._open_graph()
        if name is None:
            name = f"{op_type}_{self._count}"
            self._count += 1
        ports = [self._reader(*entry) for entry in inputs.items()]
        node = Node(graph, name, op_type, ports, [Port(output) for output in outputs])
        node._attrs = dict(_scoped_attrs.get()) | (attrs or {})
        # A subgraph may be built inside a scope of its parent's.
        node._run_after([tensor._node for tensor in _scoped_dependencies.get() if tensor._builder is self])
        graph._add(node)
        holders = [object.__new__(TensorHolder) for _ in outputs]
        for index, holder in enumerate(holders):
            holder._builder, holder._node, holder._index = self, node, index
        return holders


@contextmanager
def _extended(variable: ContextVar[tuple[Any, ...]], items: Iterable[Any]) -> Iterator[None]:
    token = variable.set((*variable.get(), *items))
    try:
        yield
    finally:
        variable.reset(token)


def _is_attribute(value: object) -> bool:
    if isinstance(value, list):
        return any(all(isinstance(item, kind) for item in value) for kind in (float, int, str))
    return isinstance(value, str | float | int | Tensor)


def attr_scope(attrs: dict[str, Any]) -> AbstractContextManager[None]:
    """Sets attributes on the nodes that this thread makes meanwhile. An inner scope's value wins."""
    expect("attrs", attrs, dict)
    for name, value in attrs.items():
        expect("an attribute's name", name, str)
        if not _is_attribute(value):
            kinds = "a string, a number, a Tensor, or a list of strings or of numbers of one type"
            raise ValueError(f"attribute '{name}' must be {kinds}, not {value!r}")
    return _extended(_scoped_attrs, attrs.items())


def control_dependency_scope(tensors: list[TensorHolder]) -> AbstractContextManager[None]:
    """Orders the nodes that this thread makes meanwhile after the producers of `tensors`."""
    expect_list("tensors", tensors, TensorHolder)
    return _extended(_scoped_dependencies, tensors)
