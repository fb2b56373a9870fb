"""The elements, to and from ONNX's messages."""

import copy
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorgraft import UnsupportedError

from ..interface.base_node import Initializer, Node, PlaceHolder

__all__ = ["Initializer", "Node", "OnnxInitializer", "OnnxNode", "OnnxPlaceHolder", "PlaceHolder"]


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        value = numpy_helper.from_array(value) if name == "value" or value.ndim > 1 else value.tolist()
    is_empty = isinstance(value, list | tuple) and not value
    return helper.make_attribute(name, value, attr_type=onnx.AttributeProto.INTS if is_empty else None)


def _own_names(graph: onnx.GraphProto) -> set[str]:
    own = {port.name for port in graph.input} | {tensor.name for tensor in graph.initializer}
    return own.union(output for node in graph.node for output in node.output)


def _rename_in_body(body: onnx.GraphProto, outer_names: Mapping[str, str]) -> None:
    """Renames what it reads from outside. A tensor of its own that has one of the new names makes way."""
    own, reads = _own_names(body), set(_outer_reads(body))
    names = {old: outer_names[old] for old in reads if old in outer_names}
    taken = own | reads | set(names.values())
    for name in sorted(own.intersection(names.values())):
        names[name] = next(fresh for count in itertools.count(1) if (fresh := f"{name}_{count}") not in taken)
        taken.add(names[name])
    for port in (*body.input, *body.output, *body.initializer, *body.value_info):
        port.name = names.get(port.name, port.name)
    for node in body.node:
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(tensor, tensor) for tensor in tensors]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename_in_body(attribute.g, names)


def _outer_reads(graph: onnx.GraphProto) -> Iterator[str]:
    own = _own_names(graph)
    reads = [output.name for output in graph.output]
    reads += [tensor for node in graph.node for tensor in OnnxNode.parse(node)._reads()]
    return (tensor for tensor in reads if tensor not in own)


class OnnxNode(Node):
    _overload = ""

    @classmethod
    def parse(cls, node: onnx.NodeProto, add_name_suffix: bool = False) -> "OnnxNode":
        name = node.name or f"{node.op_type}_{node.output[0] if node.output else ''}"
        attrs = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        suffix = "_op" if add_name_suffix else ""
        parsed = cls(name + suffix, node.op_type, list(node.input), list(node.output), attrs, node.domain)
        parsed._overload = node.overload
        return parsed

    def proto(self) -> onnx.NodeProto:
        node = helper.make_node(self.op_type, self.inputs, self.outputs, self.name, domain=self.domain)
        if self._overload:
            node.overload = self._overload
        node.attribute.extend(
            _attribute(name, value) for name, value in self.attrs.items() if value is not None
        )
        return node

    def _bodies(self) -> dict[str, onnx.GraphProto]:
        return {name: value for name, value in self._attrs.items() if isinstance(value, onnx.GraphProto)}

    def _captures(self) -> list[str]:
        return [tensor for body in self._bodies().values() for tensor in _outer_reads(body)]

    def _rename_reads(self, names: Mapping[str, str]) -> None:
        super()._rename_reads(names)
        for name, body in self._bodies().items():
            # The body may still be a part of the message that was parsed.
            self.attrs[name] = renamed = copy.deepcopy(body)
            _rename_in_body(renamed, names)


class OnnxInitializer(Initializer):
    @classmethod
    def parse(cls, node: onnx.TensorProto | onnx.NodeProto) -> "OnnxInitializer":
        """From an initializer, or from a Constant node that holds a tensor."""
        if isinstance(node, onnx.NodeProto):
            return cls(node.output[0], numpy_helper.to_array(node.attribute[0].t).copy())
        return cls(node.name, numpy_helper.to_array(node).copy())

    def proto(self) -> onnx.TensorProto:
        return numpy_helper.from_array(np.asarray(self.value), self.name)


class OnnxPlaceHolder(PlaceHolder):
    @classmethod
    def parse(cls, node: onnx.ValueInfoProto) -> "OnnxPlaceHolder":
        tensor = node.type.tensor_type
        if not tensor.elem_type:
            raise UnsupportedError(
                f"'{node.name}' is not a tensor of a declared type; edit this model with tensorgraft.load"
            )
        shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim]
        return cls(node.name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)

    def proto(self) -> onnx.ValueInfoProto:
        shape = [
            (size or None) if isinstance(size, str) else "-1" if size == -1 else int(size)
            for size in self.shape
        ]
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        return helper.make_tensor_value_info(self.name, element, shape or None)
