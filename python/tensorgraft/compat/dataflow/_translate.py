"""Turns nodes into the stages of a pipeline."""

import dataclasses
from collections.abc import Mapping, Sequence

from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._exceptions import Exceptions
from tensorgraft.compat.dataflow._nodes import FlowData, FlowNode, FlowOutput, Unit
from tensorgraft.flow import Port
from tensorgraft.flow._options import Options


def walk_back(outputs: Sequence[FlowOutput]) -> tuple[list[FlowData], list[FlowNode]]:
    """The inputs, in the order in which they were made, and the nodes."""
    inputs: set[FlowData] = set()
    nodes = list(dict.fromkeys(output.node for output in outputs))
    for node in nodes:
        for index, source in enumerate(node._sources):
            if source is None:
                raise DfException(f"input {index} of node '{node._label()}' is not wired")
            if isinstance(source, FlowData):
                inputs.add(source)
            elif source.node not in nodes:
                nodes.append(source.node)
    return sorted(inputs, key=lambda data: data._serial), nodes


def _balanced(name: str, port: Port) -> Port:
    """The scheduler reads an item's lane from a mark that the stage before it makes."""
    marking = Options(lane_of=lambda packet: packet.lane, pinned="it only marks items")
    return port._wiring.add(name, lambda *_: lambda packet: packet, marking, (port,))[0]


class Translation:
    def __init__(
        self,
        nodes: list[FlowNode],
        inputs: Mapping[FlowData, Port],
        prefix: str,
        options: Options,
        replicas: Mapping[str, int],
        exceptions: Exceptions | None,
    ) -> None:
        self._ports: dict[FlowData | FlowOutput, Port] = dict(inputs.items())
        self._prefix = prefix
        self._options = options
        self._replicas = replicas
        waiting = [(node, unit) for node in nodes for unit in node._units(exceptions)]
        while waiting:
            blocked = [(node, unit) for node, unit in waiting if not self._wire(node, unit)]
            if len(blocked) == len(waiting):
                names = ", ".join(node._label() + unit.suffix for node, unit in blocked)
                raise DfException(f"the graph has a cycle among {names}")
            waiting = blocked

    def port(self, output: FlowOutput) -> Port:
        return self._ports[output]

    def _wire(self, node: FlowNode, unit: Unit) -> bool:
        """Returns False if an input of the unit has yet to be wired."""
        name = self._prefix + node._label() + unit.suffix
        if not unit.inputs:
            raise DfException(f"node '{name}' has no input, so it would never run")
        if any(node._sources[index] not in self._ports for index in unit.inputs):
            return False
        ports = []
        for index in unit.inputs:
            source = node._sources[index]
            assert source is not None
            port = self._ports[source]
            for batch in node._batches.get(index, ()):
                port = batch._wire(f"{name}/batch{index}", port)
            ports.append(port)
        # A graph that is nested in a node takes that node's policy at its own inputs.
        is_first = any(isinstance(node._sources[index], FlowData) for index in unit.inputs)
        options = dataclasses.replace(
            self._options,
            outputs=max(1, len(unit.outputs)),
            replicas=self._replicas.get(node._label(), self._options.replicas),
            capacity=node._depth,
            overwrites=node._overwrites or (is_first and self._options.overwrites),
        )
        for index, port in zip(unit.outputs, unit.wire(name, options, tuple(ports))):
            self._ports[FlowOutput(node, index)] = (
                _balanced(f"{name}/balance", port) if node._balance else port
            )
        return True
