"""Nodes, as a script wires them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tensorgraft import UnsupportedError
from tensorgraft.compat.dataflow import _state
from tensorgraft.compat.dataflow._batching import CountBatch, TimeBatch
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._exceptions import Exceptions
from tensorgraft.compat.dataflow._messages import Packet, Tensor, TensorDesc
from tensorgraft.compat.dataflow._pairing import with_pairing
from tensorgraft.flow import Port
from tensorgraft.flow._options import Options
from tensorgraft.flow._wiring import Factory


class Unit(NamedTuple):
    """A part of a process point that fires on its own: a model, a function or one method."""

    suffix: str
    inputs: Sequence[int]
    outputs: Sequence[int]
    # Adds its stages under a name, and returns their ports.
    wire: Callable[[str, Options, tuple[Port, ...]], Sequence[Port]]

    @staticmethod
    def of_stage(
        suffix: str, inputs: Sequence[int], outputs: Sequence[int], make: Factory, **settings: Any
    ) -> "Unit":
        def wire(name: str, options: Options, ports: tuple[Port, ...]) -> list[Port]:
            return ports[0]._wiring.add(name, make, with_pairing(replace(options, **settings), ports), ports)

        return Unit(suffix, inputs, outputs, wire)


class Scope(NamedTuple):
    """What a process point has to know of its node and its graph."""

    inputs: int
    outputs: int
    balances: bool
    # None unless the graph catches them.
    exceptions: Exceptions | None


# Runs a process point on some packets, within a timeout in milliseconds.
Invoker = Callable[[list[Packet], int], list[Packet]]


class ProcessPoint:
    def __init__(self, name: str | None) -> None:
        self.name = _state.unique_name(self, name)

    def _units(self, scope: Scope) -> list[Unit]:
        raise NotImplementedError

    def _invoker(self) -> Invoker:
        raise DfException(f"'{self.name}' is not a model or a graph, so it cannot be invoked")

    def fnode(self, input_num: int, output_num: int, name: str | None = None) -> "FlowNode":
        return FlowNode(input_num, output_num, name).add_process_point(self)


class FlowData:
    _serials = itertools.count()

    def __init__(
        self, data_cls: type = Tensor, schema: TensorDesc | None = None, name: str | None = None
    ) -> None:
        if not isinstance(data_cls, type) or not isinstance(schema, TensorDesc | None):
            raise DfException(f"FlowData takes a class and a TensorDesc, not {data_cls!r} and {schema!r}")
        self.data_cls = data_cls
        self.schema = schema
        self._serial = next(self._serials)
        self.name = _state.unique_name(self, name)


@dataclass(frozen=True)
class FlowOutput:
    node: "FlowNode"
    index: int


class FlowNode:
    def __init__(self, input_num: int, output_num: int, name: str | None = None) -> None:
        if not all(isinstance(count, int) and count >= 0 for count in (input_num, output_num)):
            raise DfException(f"a node cannot have {input_num!r} inputs and {output_num!r} outputs")
        self.name = _state.unique_name(self, name)
        self.alias: str | None = None
        self._sources: list[FlowData | FlowOutput | None] = [None] * input_num
        self.input_num = input_num
        self.output_num = output_num
        self._points: list[ProcessPoint] = []
        # The node's ports, by the process point's.
        self._input_map: dict[tuple[ProcessPoint, int], int] = {}
        self._output_map: dict[tuple[ProcessPoint, int], int] = {}
        self._batches: dict[int, Sequence[CountBatch | TimeBatch]] = {}
        self._depth = 128
        self._overwrites = False
        self._balance: str | None = None

    def __call__(self, *inputs: FlowData | FlowOutput) -> Any:
        return self._connect(range(self.input_num), range(self.output_num), inputs)

    def _connect(self, ports: Sequence[int], outputs: Sequence[int], inputs: Sequence[Any]) -> Any:
        if len(inputs) != len(ports):
            raise DfException(f"node '{self.name}' takes {len(ports)} inputs but was given {len(inputs)}")
        for port, source in zip(ports, inputs):
            if not isinstance(source, FlowData | FlowOutput):
                raise DfException(
                    f"node '{self.name}' takes FlowData or outputs, not a {type(source).__name__}"
                )
            if isinstance(source, FlowOutput) and source.node is self:
                raise DfException(f"node '{self.name}' cannot read its own output")
            if self._sources[port] is not None:
                raise DfException(f"input {port} of node '{self.name}' is wired already; make another node")
        for port, source in zip(ports, inputs):
            self._sources[port] = source
        results = tuple(FlowOutput(self, index) for index in outputs)
        return results[0] if len(results) == 1 else results or None

    def add_process_point(self, pp: ProcessPoint) -> "FlowNode":
        if not isinstance(pp, ProcessPoint):
            raise DfException(f"a {type(pp).__name__} is not a process point")
        self._points.append(pp)
        return self

    def _check_mapping(self, kind: str, index: int, count: int, pp: ProcessPoint) -> None:
        if pp not in self._points:
            raise DfException(f"add the process point to node '{self.name}' before mapping it")
        if not 0 <= index < count:
            raise DfException(f"node '{self.name}' has {count} {kind}s, so there is no {kind} {index}")

    def map_input(
        self,
        node_input_index: int,
        pp: ProcessPoint,
        pp_input_index: int,
        input_attrs: Sequence[CountBatch | TimeBatch] | None = None,
    ) -> "FlowNode":
        self._check_mapping("input", node_input_index, self.input_num, pp)
        if not all(isinstance(attr, CountBatch | TimeBatch) for attr in input_attrs or ()):
            raise DfException(f"input_attrs must be a list of CountBatch or TimeBatch but is {input_attrs!r}")
        self._input_map[pp, pp_input_index] = node_input_index
        self._batches[node_input_index] = input_attrs or ()
        return self

    def map_output(self, node_output_index: int, pp: ProcessPoint, pp_output_index: int) -> "FlowNode":
        self._check_mapping("output", node_output_index, self.output_num, pp)
        self._output_map[pp, pp_output_index] = node_output_index
        return self

    def set_alias(self, name: str) -> "FlowNode":
        if name in _state.names:
            raise ValueError(f"the name '{name}' is in use")
        self.alias = _state.unique_name(self, name)
        return self

    def set_attr(self, attr_name: str, attr_value: Any) -> "FlowNode":
        if attr_name == "_flow_attr_depth":
            if not isinstance(attr_value, int) or attr_value < 2:
                raise DfException(f"a queue's depth must be 2 or more but is {attr_value!r}")
            self._depth = attr_value
        elif attr_name == "_flow_attr_enqueue_policy":
            if attr_value not in ("FIFO", "OVERWRITE"):
                raise DfException(f"a queue's policy must be 'FIFO' or 'OVERWRITE' but is {attr_value!r}")
            self._overwrites = attr_value == "OVERWRITE"
        elif attr_name != "_flow_attr" or not isinstance(attr_value, int):
            raise UnsupportedError(f"the node attribute {attr_name} = {attr_value!r} is not supported")
        return self

    def _set_balance(self, kind: str) -> "FlowNode":
        if self._balance not in (None, kind):
            raise DfException(f"node '{self.name}' cannot both scatter and gather")
        self._balance = kind
        return self

    def set_balance_scatter(self) -> "FlowNode":
        return self._set_balance("scatter")

    def set_balance_gather(self) -> "FlowNode":
        return self._set_balance("gather")

    def _label(self) -> str:
        return self.alias or self.name

    def _units(self, exceptions: Exceptions | None) -> list[Unit]:
        """With the node's own port numbers."""
        scope = Scope(self.input_num, self.output_num, self._balance is not None, exceptions)
        units = [
            unit._replace(
                inputs=[self._input_map.get((point, index), index) for index in unit.inputs],
                outputs=[self._output_map.get((point, index), index) for index in unit.outputs],
            )
            for point in self._points
            for unit in point._units(scope)
        ]
        inputs = sorted({index for unit in units for index in unit.inputs})
        outputs = sorted(index for unit in units for index in unit.outputs)
        if inputs != list(range(self.input_num)) or outputs != list(range(self.output_num)):
            raise DfException(
                f"node '{self._label()}' has {self.input_num} inputs and {self.output_num} outputs, "
                f"but its process points use inputs {inputs} and outputs {outputs}"
            )
        return units
