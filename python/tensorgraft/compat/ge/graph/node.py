"""A node, as its script described it, and the block that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._checks import Uncopyable, expect
from .tensor_desc import TensorDesc

INPUT_TYPES = ("Data", "RefData", "AippData", "AnyData")


@dataclass
class Port:
    """An input or an output. `source` is the node and output that an input reads, unless it is left out,
    and `readers` are the nodes and inputs that read an output.
    """

    name: str
    source: "tuple[Node, int] | None" = None
    desc: TensorDesc = field(default_factory=TensorDesc)
    attrs: dict[str, Any] = field(default_factory=dict)
    readers: "dict[tuple[Node, int], None]" = field(default_factory=dict)
    is_left_out: bool = False

    def blank(self) -> "Port":
        """A copy without edges."""
        return Port(self.name, None, self.desc._copy(), dict(self.attrs), is_left_out=self.is_left_out)


def read_attr(attrs: dict[str, Any], key: str, owner: str) -> Any:
    expect("Attribute key", key, str)
    if key not in attrs:
        raise RuntimeError(f"{owner} has no attribute '{key}', only {sorted(attrs)}")
    return attrs[key]


class Block(Uncopyable):
    """What a graph holds. `Graph` adds the interface that scripts use."""

    def __init__(self, name: str = "graph") -> None:
        expect("Graph name", name, str)
        self._name = name
        self._nodes: dict[Node, int] = {}  # Each with a number that rises in their order.
        self._attrs: dict[str, Any] = {}
        self._parent: Block | None = None
        self._revision = 0

    @property
    def name(self) -> str:
        return self._name

    def _touch(self) -> None:
        """Records an edit that can change results."""
        self._revision += 1
        if self._parent is not None:
            self._parent._touch()


class Node(Uncopyable):
    def __init__(self, graph: Block, name: str, type: str, inputs: list[Port], outputs: list[Port]) -> None:
        self._graph = graph
        self._name = name
        self._type = type
        self._inputs = inputs
        self._outputs = outputs
        self._attrs: dict[str, Any] = {}
        # Its control edges: the nodes that it runs after, and those that it runs before.
        self._after: dict[Node, None] = {}
        self._before: dict[Node, None] = {}
        self._bodies: Mapping[str, Block] = {}
        for index, port in enumerate(inputs):
            self._connect(index, port.source)

    @property
    def name(self) -> str:
        return self._name

    @property
    def type(self) -> str:
        return self._type

    def has_attr(self, key: str) -> bool:
        expect("key", key, str)
        return key in self._attrs

    def get_attr(self, key: str) -> Any:
        return read_attr(self._attrs, key, self._name)

    def set_attr(self, key: str, value: Any) -> None:
        expect("Attribute key", key, str)
        self._attrs[key] = value
        self._graph._touch()

    def get_inputs_size(self) -> int:
        """The optional inputs that were left out at the end do not count."""
        given = [i for i, port in enumerate(self._inputs) if port.source or not port.is_left_out]
        return given[-1] + 1 if given else 0

    def get_outputs_size(self) -> int:
        return len(self._outputs)

    def get_in_data_nodes_and_port_indexes(self, in_index: int) -> "tuple[Node, int]":
        source = self._input(in_index).source
        if source is None:
            raise RuntimeError(f"input {in_index} of {self._name} is not connected")
        return source

    def get_out_data_nodes_and_port_indexes(self, out_index: int) -> "list[tuple[Node, int]]":
        readers = self._output(out_index).readers
        return sorted(readers, key=lambda reader: (self._graph._nodes[reader[0]], reader[1]))

    def get_in_control_nodes(self) -> "list[Node]":
        return list(self._after)

    def get_out_control_nodes(self) -> "list[Node]":
        return sorted(self._before, key=self._graph._nodes.__getitem__)

    def get_input_desc(self, index: int) -> TensorDesc:
        return self._input(index).desc._copy()

    def get_output_desc(self, index: int) -> TensorDesc:
        return self._output(index).desc._copy()

    def update_input_desc(self, index: int, tensor_desc: TensorDesc) -> None:
        expect("tensor_desc", tensor_desc, TensorDesc)
        self._input(index).desc = tensor_desc._copy()
        self._graph._touch()

    def update_output_desc(self, index: int, tensor_desc: TensorDesc) -> None:
        expect("tensor_desc", tensor_desc, TensorDesc)
        self._output(index).desc = tensor_desc._copy()
        self._graph._touch()

    def get_input_attr(self, attr_name: str, input_index: int) -> Any:
        return read_attr(self._input(input_index).attrs, attr_name, f"input {input_index} of {self._name}")

    def get_output_attr(self, attr_name: str, output_index: int) -> Any:
        return read_attr(
            self._output(output_index).attrs, attr_name, f"output {output_index} of {self._name}"
        )

    def set_input_attr(self, attr_name: str, input_index: int, value: Any) -> None:
        expect("attr_name", attr_name, str)
        self._input(input_index).attrs[attr_name] = value

    def set_output_attr(self, attr_name: str, output_index: int, value: Any) -> None:
        expect("attr_name", attr_name, str)
        self._output(output_index).attrs[attr_name] = value

    def _input(self, index: int) -> Port:
        return self._port("input", self._inputs, index)

    def _output(self, index: int) -> Port:
        return self._port("output", self._outputs, index)

    def _port(self, kind: str, ports: list[Port], index: int) -> Port:
        expect(f"{kind.capitalize()} index", index, int)
        if not 0 <= index < len(ports):
            raise RuntimeError(f"{self._name} has no {kind} {index}: it has {len(ports)}")
        return ports[index]

    def _run_after(self, others: "list[Node]") -> None:
        for other in others:
            self._after[other] = other._before[self] = None

    def _connect(self, index: int, source: "tuple[Node, int] | None") -> None:
        port = self._inputs[index]
        if port.source:
            port.source[0]._outputs[port.source[1]].readers.pop((self, index), None)
        port.source = source
        if source:
            source[0]._outputs[source[1]].readers[self, index] = None

    def __repr__(self) -> str:
        return f"<Node {self._name}: {self._type}>"
