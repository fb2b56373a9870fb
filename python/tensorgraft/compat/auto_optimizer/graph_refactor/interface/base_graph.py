"""The edits that rewire a graph by names. None of them asks whether the graph is whole."""

from collections.abc import Mapping, Sequence

from ._elements import Elements
from ._wiring import Wiring
from .base_node import BaseNode, Initializer, Node, PlaceHolder

__all__ = ["BaseGraph", "Initializer", "Node", "NodeNotExistException", "PlaceHolder"]


def _rename(names: list[str], old: str, new: str) -> None:
    for index, name in enumerate(names):
        if name == old:
            names[index] = new


class NodeNotExistException(KeyError):
    def __init__(self, node_name: str) -> None:
        super().__init__(f"You are trying to remove node '{node_name}', which does not exist!")


class BaseGraph(Elements):
    def _current(self) -> Wiring:
        self._catch_up()
        self._is_behind = True
        return self._wiring

    def _is_output(self, element: BaseNode | None) -> bool:
        entry = self._current().entries.get(id(element))
        return entry is not None and entry.home is self.outputs

    def _consumers(self, tensor: str, but: Node | None) -> list[Node]:
        """With those whose bodies read it."""
        wiring = self._current()
        readers = (*wiring.consumers.get(tensor, ()), *wiring.capturers.get(tensor, ()))
        return list({id(node): node for node in readers if node is not but}.values())

    def _producer(self, tensor: str, but: Node) -> Node | None:
        return next((node for node in self._current().producers.get(tensor, ()) if node is not but), None)

    def _redirect(self, old: str, new: str, but: Node | None) -> None:
        for consumer in self._consumers(old, but):
            consumer._rename_reads({old: new})

    def _rename_tensor(self, old: str, new: str, but: Node) -> None:
        if producer := self._producer(old, but):
            _rename(producer.outputs, old, new)
        self._redirect(old, new, but)

    def _find_slots(self, entry: str) -> tuple[BaseNode, list[int]]:
        """From 'Op' or 'Op:0,1'. An element's own name may hold a colon."""
        name, _, slots = entry.rpartition(":")
        if entry in self.node_map or not slots.replace(",", "").replace("-", "").isdigit():
            return self[entry], [0]
        return self[name], [int(slot) for slot in slots.split(",")]

    def insert_node(
        self, refer_name: str, insert_node: Node, refer_index: int = 0, mode: str = "after"
    ) -> None:
        """Splices in a node from `add_node`, giving it one input and one output."""
        reference = self[refer_name]
        if mode not in ("after", "before"):
            raise ValueError(f"mode must be 'after' or 'before', not {mode!r}")
        if isinstance(reference, Node) and mode == "after":
            result = reference.outputs[refer_index]
            source = reference.outputs[refer_index] = f"{reference.name}/{insert_node.name}"
        elif isinstance(reference, Node):
            source = reference.inputs[refer_index]
            result = reference.inputs[refer_index] = f"{insert_node.name}/{reference.name}"
        elif self._is_output(reference):
            producer = self._producer(refer_name, insert_node)
            if mode != "before" or producer is None:
                raise RuntimeError(f"a node can only go before output '{refer_name}', which needs a producer")
            source, result = f"{producer.name}/{insert_node.name}", refer_name
            for consumer in self._consumers(result, insert_node):
                self._wiring.note_arrival(source, consumer)
            self._rename_tensor(result, source, insert_node)
        else:
            consumers = self._consumers(refer_name, insert_node)
            if mode != "after" or not consumers:
                raise RuntimeError(f"a node can only go after '{refer_name}', which needs a consumer")
            source, result = refer_name, f"{insert_node.name}/{consumers[0].name}"
            self._redirect(source, result, insert_node)
        insert_node.inputs, insert_node.outputs = [source], [result]
        self._is_behind = True

    def connect_node(
        self, insert_node: Node, prev_nodes_info: Sequence[str], next_nodes_info: Sequence[str]
    ) -> None:
        """Wires a node from 'Op:k' entries to 'A;B:0,1' entries, one for each of its inputs and outputs."""
        sources = [self._find_slots(entry) for entry in prev_nodes_info]
        targets = [[self._find_slots(part) for part in entry.split(";")] for entry in next_nodes_info]
        for source, _ in sources:
            if self._is_output(source):
                raise RuntimeError(f"output '{source.name}' cannot come before a node")
        for target, _ in (part for parts in targets for part in parts):
            if not isinstance(target, Node) and not self._is_output(target):
                raise RuntimeError(
                    f"'{target.name}' is an input or an initializer, and cannot come after a node"
                )

        inputs = [
            source.outputs[slots[0]] if isinstance(source, Node) else source.name for source, slots in sources
        ]
        outputs = [
            next(
                (target.name for target, _ in parts if self._is_output(target)),
                f"{insert_node.name}_out_{index}",
            )
            for index, parts in enumerate(targets)
        ]
        for output in outputs:
            # The node takes over a graph's output, so whatever made that before needs another name for it.
            renamed = (
                f"{insert_node.name}_in_{inputs.index(output)}"
                if output in inputs
                else f"{output}/{insert_node.name}"
            )
            self._rename_tensor(output, renamed, insert_node)
            _rename(inputs, output, renamed)
        for output, parts in zip(outputs, targets):
            for target, slots in parts:
                if isinstance(target, Node):
                    for slot in slots:
                        target.inputs[slot] = output
        insert_node.inputs, insert_node.outputs = inputs, outputs
        self._is_behind = True

    def remove(self, name: str, mapping: Mapping[int, int] | None = None) -> bool:
        """`mapping` joins inputs to outputs by position. It is {0: 0} by default, and {} joins nothing."""
        if name not in self.node_map:
            raise NodeNotExistException(name)
        element = self[name]
        if isinstance(element, Node):
            for input_index, output_index in ({0: 0} if mapping is None else mapping).items():
                if input_index < len(element.inputs) and output_index < len(element.outputs):
                    self._join(element.inputs[input_index], element.outputs[output_index], element)
        elif not self._is_output(element):
            self._wiring.removed_sources.add(name)
        self._drop(element)
        return True

    def _join(self, source: str, result: str, removed: Node) -> None:
        self._catch_up()
        is_source_output, is_result_output = (
            self._is_output(self.node_map.get(name)) for name in (source, result)
        )
        if is_result_output and not is_source_output and self._producer(source, removed):
            self._rename_tensor(source, result, removed)
        elif result:
            for consumer in self._wiring.consumers_by_arrival(result):
                self._wiring.note_arrival(source, consumer)
            self._redirect(result, source, removed)

    def __setitem__(self, name: str, replacement: BaseNode) -> None:
        """Puts an element that was added already in the place of an operator or an initializer.

        Only an operator for an operator, or an input, is wired in. Otherwise the script does that.
        """
        element = self[name]
        entry = self._current().entries.get(id(replacement))
        is_input = entry is not None and entry.home is self.inputs
        if replacement is element:
            return
        if isinstance(element, Node) and isinstance(replacement, Node):
            replacement.inputs, replacement.outputs = list(element.inputs), list(element.outputs)
            for tensor in element.inputs:
                self._wiring.note_arrival(tensor, replacement)
        elif element.op_type == "PlaceHolder":
            raise RuntimeError(f"'{name}' is an input or an output, and cannot be replaced")
        elif is_input:
            tensor = element.outputs[0] if isinstance(element, Node) else name
            self._redirect(tensor, replacement.name, None)
        self._drop(element)
