"""Graphs of any length, each in a form that would show up a pass whose cost is not linear.

Each takes `x`, float32[rows, WIDTH], and gives `y`.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 32
HEADS = 2


class Writer:
    """Writes nodes as an exporter would. The onnx package does it, so that only loading is ours."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self._numbers = itertools.count()
        self._random = np.random.default_rng(0)

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{next(self._numbers)}"
        self.nodes.append(helper.make_node(op, inputs, [name], f"node_{name}", **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), f"w{next(self._numbers)}"))
        return self.weights[-1].name

    def ints(self, value: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(value, np.int64)))

    def weight(self, *shape: int) -> str:
        return self.constant(self._random.standard_normal(shape) / np.sqrt(np.prod(shape) / shape[-1] + 8))

    def dense(self, x: str) -> str:
        return self("Add", self("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH))

    def body(self, inputs: Mapping[str, int], write: Callable[[], list[str]]) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        outputs = [onnx.ValueInfoProto(name=name) for name in write()]
        inner, self.nodes = self.nodes, outer
        declared = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in inputs.items()]
        return helper.make_graph(inner, "body", declared, outputs)

    def repeat(self, block: Callable[[Writer, str], str], x: str, nodes: int) -> str:
        while len(self.nodes) < nodes:
            x = block(self, x)
        return x


def transformer_block(w: Writer, x: str) -> str:
    """Attention within groups of eight rows, so that the work is linear in them."""
    centred = w("Sub", x, w("ReduceMean", x, axes=[-1]))
    variance = w("ReduceMean", w("Pow", centred, w.constant(2)), axes=[-1])
    normal = w("Div", centred, w("Sqrt", w("Add", variance, w.constant(1e-5))))
    normal = w("Add", w("Mul", normal, w.weight(WIDTH)), w.weight(WIDTH))
    groups = w("Unsqueeze", w("Div", w("Gather", w("Shape", x), w.ints(0)), w.ints(8)), w.ints([0]))
    split = w("Concat", groups, w.ints([8, HEADS, WIDTH // HEADS]), axis=0)
    q, k, v = (
        w("Transpose", w("Reshape", w.dense(normal), split), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    mixed = w("MatMul", w("Softmax", w("Mul", w("MatMul", q, k), w.constant(0.25)), axis=-1), v)
    hidden = w.dense(w("Reshape", w("Transpose", mixed, perm=[0, 2, 1, 3]), w.ints([-1, WIDTH])))
    gate = w("Add", w("Erf", w("Div", hidden, w.constant(2**0.5))), w.constant(1))
    return w("Add", x, w.dense(w("Mul", w("Mul", hidden, gate), w.constant(0.5))))


def transformer(w: Writer, nodes: int) -> str:
    return w.repeat(transformer_block, "x", nodes)


def convolutions(w: Writer, nodes: int) -> str:
    def block(w: Writer, x: str) -> str:
        statistics = [w.weight(4), w.weight(4), w.weight(4), w.constant(np.full(4, 9))]
        normal = w("BatchNormalization", w("Conv", x, w.weight(4, 4, 3, 3), pads=[1] * 4), *statistics)
        return w("Tanh", w("Add", x, w("Relu", normal)))

    return w.repeat(block, w("Reshape", "x", w.ints([-1, 4, 8, 8])), nodes)


def elementwise(w: Writer, nodes: int) -> str:
    """One chain, in which a few constants have thousands of uses."""
    scale, shift = w.constant(0.9), w.weight(WIDTH)
    return w.repeat(lambda w, x: w("Identity", w("Tanh", w("Add", w("Mul", x, scale), shift))), "x", nodes)


def branches(w: Writer, nodes: int) -> str:
    """One value with thousands of readers, whose results are all alive at once."""
    parts = [w("ReduceMax", w("MatMul", "x", w.weight(WIDTH, 4)), axes=[1]) for _ in range(nodes // 2)]
    return w("Concat", *parts, axis=1)


def data_dependent(w: Writer, nodes: int) -> str:
    """Thousands of sizes that are known only while running."""

    def block(w: Writer, x: str) -> str:
        keep = w("Less", w("ReduceMax", x, axes=[1], keepdims=0), w.constant(1e9))
        return w("Tanh", w("Compress", x, keep, axis=0))

    return w.repeat(block, "x", nodes)


def conditions(w: Writer, nodes: int) -> str:
    def block(w: Writer, x: str) -> str:
        return w(
            "If",
            w("Greater", w("ReduceMax", x, keepdims=0), w.constant(0)),
            then_branch=w.body({}, lambda: [w("Tanh", x)]),
            else_branch=w.body({}, lambda: [w("Neg", x)]),
        )

    return w.repeat(block, "x", nodes * 3 // 5)


def loop(w: Writer, nodes: int) -> str:
    """One body that reads thousands of weights from outside."""
    inputs = {"trip": TensorProto.INT64, "go": TensorProto.BOOL, "state": TensorProto.FLOAT}
    body = w.body(inputs, lambda: [w("Identity", "go"), w.repeat(transformer_block, "state", nodes)])
    body.input[2].CopyFrom(helper.make_tensor_value_info("state", TensorProto.FLOAT, ["rows", WIDTH]))
    return w("Loop", w.ints(2), "", "x", body=body)


FORMS = {
    form.__name__: form
    for form in (transformer, convolutions, elementwise, branches, data_dependent, conditions, loop)
}


def model_of(form: str, nodes: int) -> onnx.ModelProto:
    w = Writer()
    w.nodes.append(helper.make_node("Identity", [FORMS[form](w, nodes)], ["y"]))
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", WIDTH])
    graph = helper.make_graph(w.nodes, form, [x], [onnx.ValueInfoProto(name="y")], w.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
