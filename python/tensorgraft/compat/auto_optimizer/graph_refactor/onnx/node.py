"""The elements, to and from ONNX's messages."""

from collections.abc import Iterator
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


def _outer_reads(graph: onnx.GraphProto) -> Iterator[str]:
    own = {port.name for port in graph.input} | {tensor.name for tensor in graph.initializer}
    own.update(output for node in graph.node for output in node.output)
    reads = [output.name for output in graph.output]
    reads += [tensor for node in graph.node for tensor in OnnxNode.parse(node)._reads()]
    return (tensor for tensor in reads if tensor not in own)


class OnnxNode(Node):
    @classmethod
    def parse(cls, node: onnx.NodeProto, add_name_suffix: bool = False) -> "OnnxNode":
        name = node.name or f"{node.op_type}_{node.output[0] if node.output else ''}"
        attrs = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        suffix = "_op" if add_name_suffix else ""
        return cls(name + suffix, node.op_type, list(node.input), list(node.output), attrs, node.domain)

    def proto(self) -> onnx.NodeProto:
        node = helper.make_node(
            self.op_type, self.inputs, self.outputs, self.name, domain=self.domain or None
        )
        node.attribute.extend(
            _attribute(name, value) for name, value in self.attrs.items() if value is not None
        )
        return node

    def _reads(self) -> list[str]:
        bodies = (value for value in self.attrs.values() if isinstance(value, onnx.GraphProto))
        return [*self.inputs, *(tensor for body in bodies for tensor in _outer_reads(body))]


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
