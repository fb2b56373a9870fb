"""A recorded graph as a TensorGraft graph of opaque nodes, which the rule driver and the editor work on.

A recorded graph may have loose edges and has no types, so it cannot be one of ours itself. It follows its
mirror: after each rewrite, the edges of the nodes that took part are read back.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import tensorgraft as tg

from .._checks import expect
from .._lowering import WRITERS, needed, sink_of
from ..graph import Graph, Node
from ..graph.node import INPUT_TYPES

DOMAIN = "ge"
Source = tuple[Node, int]
# The index of the value that stands for a node with several outputs. A pattern follows only the first result
# of a node, so that is the only one here, and further nodes pick the outputs from it.
WHOLE = -1


def outputs_of(graph: Graph) -> list[Source]:
    sink = sink_of(graph)
    return [sink.get_in_data_nodes_and_port_indexes(i) for i in range(len(sink._inputs))] if sink else []


def whole(node: Node) -> Source:
    return node, 0 if len(node._outputs) == 1 else WHOLE


def spelling(source: Source) -> tuple[str, list[Source]]:
    """Its operator and operands. The operator tells which inputs are given, so that they must agree."""
    node, index = source
    if source != whole(node):
        return f"output {index}", [whole(node)]
    given = {index: port.source for index, port in enumerate(node._inputs) if port.source}
    return f"{node.type}{list(given)} gives {len(node._outputs)}", list(given.values())


class Mirror:
    def __init__(self, recorded: Graph) -> None:
        self.recorded, self.revision = recorded, recorded._revision
        self._sources: list[Source] = []
        self._values: dict[Source, tg.Value] = {}
        # What the last replacement added, replaced and reconnected, until the recorded graph has followed.
        self._pending: tuple[list[Node], list[Node], list[Node]] = ([], [], [])
        builder = tg.Builder()
        self.graph = builder.graph
        self._add: Callable[..., tg.Value] = self._with(builder)
        for number, node in enumerate(needed(*recorded._nodes)):
            value = self.value(whole(node))
            # As outputs, the nodes that write a variable, or that nothing reads, stay.
            if node.type in WRITERS or not any(port.readers for port in node._outputs):
                builder.output(f"end_{number}", value, [])
        self._add = self._with_editor

    @staticmethod
    def of(recorded: Graph) -> "Mirror":
        """The one that was made last, unless the graph has been edited in another way since."""
        if recorded._mirror is None or recorded._mirror.revision != recorded._revision:
            recorded._mirror = Mirror(recorded)
        mirror: Mirror = recorded._mirror
        return mirror

    def value(self, source: Source) -> tg.Value:
        if source not in self._values or not self._values[source].is_alive:
            op_type, operands = spelling(source)
            values = [self.value(operand) for operand in operands]
            self._values[source] = self._add(op_type, values, {"source": len(self._sources)})
            self._sources.append(source)
        return self._values[source]

    def source(self, value: tg.Value) -> Source:
        assert value.producer is not None
        return self._sources[int(value.producer.attributes["source"])]

    def apply(
        self, name: str, pattern: tg.pattern.Pattern, replace: Callable[[Any], tg.Value | None]
    ) -> None:
        """Gives the driver a rule, whose function may call `emit`."""

        def rule(match: Any, builder: tg.Builder) -> tg.Value | None:
            self._add = self._with(builder)
            try:
                self._follow()
                return replace(match)
            except tg.Error as error:  # The driver would take it for a near miss.
                raise RuntimeError(str(error)) from error
            finally:
                self._add = self._with_editor

        tg.optimize(self.graph, rules=[tg.Rule(name, pattern, rule)], only=[name])
        self._follow()

    def emit(self, replacement: Graph, inputs: Mapping[int, Source], outputs: list[Source]) -> list[tg.Value]:
        """Adds the replacement's nodes to both graphs, and gives the values that are to replace `outputs`."""
        expect("a replacement", replacement, Graph)
        results = outputs_of(replacement)
        if not results or len(results) != len(outputs):
            raise RuntimeError(f"'{replacement.name}' has {len(results)} outputs but replaces {len(outputs)}")
        nodes = list(needed(*(node for node, _ in results)))
        given = {}
        for node in nodes:
            if node.type in INPUT_TYPES:
                if (index := node._attrs["index"]) not in inputs:
                    raise RuntimeError(f"'{replacement.name}' reads input {index}, which the boundary lacks")
                given[node, 0] = inputs[index]
        last = outputs[0][0]
        copies = self.recorded._add_copies([n for n in nodes if (n, 0) not in given], f"{last.name}/")

        def placed(source: Source) -> Source:
            return given.get(source) or (copies[source[0]], source[1])

        for node, copy in copies.items():
            # It takes the turn of what it replaces, which decides what it reads of a variable.
            self.recorded._nodes[copy] = self.recorded._nodes[last]
            for index, port in enumerate(node._inputs):
                copy._connect(index, port.source and placed(port.source))
            self.value(whole(copy))
        for result, (node, index) in zip(results, outputs):
            if result not in given:
                # For the hooks of the next matches, which come before the graph is inferred again.
                desc = node._outputs[index].desc
                copies[result[0]]._outputs[result[1]].desc.set_shape(desc.shape).set_data_type(desc.data_type)
        readers = [reader for node, index in outputs for reader, _ in node._outputs[index].readers]
        self._pending = list(copies.values()), [node for node, _ in outputs], readers
        return [self.value(placed(result)) for result in results]

    def replace(self, replacement: Graph, inputs: Mapping[int, Source], outputs: list[Source]) -> None:
        """For a part that no rule can name. Raises RuntimeError, and changes nothing, if it does not fit."""
        values = self.emit(replacement, inputs, outputs)
        old = list(map(self.value, outputs))
        try:
            for value, new in zip(old, values):
                self.graph.replace(value, new)
        except tg.Error as error:
            self.recorded._mirror = None
            for node in self._pending[0]:
                self.recorded.remove_node(node)
            raise RuntimeError("an input of the boundary depends on the part itself") from error
        # `prune` would visit the whole graph, for each of a pass's replacements.
        unused = [*old, *values]
        while unused:
            if (value := unused.pop()).is_alive and (producer := value.producer):
                operands = [operand for operand in producer.inputs if operand is not None]
                with suppress(tg.InvalidArgumentError):  # It stays if it is read.
                    self.graph.remove(producer)
                    unused += operands
        self._follow()

    def _follow(self) -> None:
        """Gives the recorded graph the edges of the last replacement, and takes out the nodes that went."""
        (added, gone, readers), self._pending = self._pending, ([], [], [])
        is_current = self.revision == self.recorded._revision
        if gone:
            self.recorded._touch()
        for node in filter(self._is_alive, readers):
            producer = self._values[whole(node)].producer
            assert producer is not None
            ports = [index for index, port in enumerate(node._inputs) if port.source]
            for index, value in zip(ports, producer.inputs):
                assert value is not None
                node._connect(index, self.source(value))
        heirs = [node for node in added if self._is_alive(node) and node.type != "Const"]
        gone += added
        while gone:
            node = gone.pop()
            if node in self.recorded._nodes and node.type not in INPUT_TYPES and not self._is_alive(node):
                gone += [port.source[0] for port in node._inputs if port.source]
                for heir in heirs:
                    heir._run_after(list(node._after))
                for later in node._before:
                    later._run_after(heirs or list(node._after))
                self.recorded.remove_node(node)
        if is_current:
            self.revision = self.recorded._revision

    def _is_alive(self, node: Node) -> bool:
        return self._values[whole(node)].is_alive

    @staticmethod
    def _with(builder: tg.Builder) -> Callable[..., tg.Value]:
        return lambda *arguments: builder.node(*arguments, domain=DOMAIN)[0]

    def _with_editor(self, op_type: str, operands: list[tg.Value], attributes: dict[str, int]) -> tg.Value:
        return self.graph.add_node(op_type, operands, attributes, domain=DOMAIN).output
