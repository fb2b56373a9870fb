"""Seeded graphs of the operators that rules look for."""

import itertools

import numpy as np
import onnx
from onnx import helper

from harness import make_model, random

BOOL, FLOAT, INT64 = onnx.TensorProto.BOOL, onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def declared(name, element, rank):
    return helper.make_tensor_value_info(name, element, [None] * rank)


class RandomGraph:
    """Grows a graph a few nodes at a time. ONNX's names stand beside arrays that only carry a shape."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes = []
        self.constants = {}
        self.count = itertools.count()
        self.opset = self.pick([13, 17, 18, 24])
        shape = self.input_shape()
        self.is_empty = 0 in shape
        self.feeds = {"x": random(*shape, seed=seed), "flag": np.array(self.rng.random() < 0.5)}
        self.shapes = {"x": self.feeds["x"].shape}
        self.grow(self.rng.integers(3, 12))

    def input_shape(self):
        shape = self.rng.integers(1, 4, self.rng.integers(2, 5))
        shape[0] *= self.rng.random() >= 0.15
        return shape

    def steps(self):
        steps = [self.activation, self.constant_operand, self.other_operand, self.product, self.convolution]
        steps += [self.transpose, self.reshape, self.reshape_by_shape, self.attention, self.norm]
        return [*steps, self.branch, self.loop, self.masked_attention, self.batch_norm]

    def grow(self, count):
        steps = self.steps()
        for _ in range(count):
            names = list(self.shapes)
            name = names[-1] if self.rng.random() < 0.8 else self.pick(names)
            result, shape = self.pick(steps)(name, self.shapes[name])
            self.shapes[result] = tuple(shape)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def add(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{next(self.count)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def weight(self, *shape):
        return self.constant(self.rng.uniform(-0.7, 0.7, shape))

    def either_order(self, op, a, b):
        return self.add(op, a, b) if self.rng.random() < 0.5 else self.add(op, b, a)

    def thinned(self, shape):
        """A shape that broadcasts with `shape`, and may have a higher rank."""
        sizes = [size if self.rng.random() < 0.5 else 1 for size in (1, *shape)]
        return sizes[self.rng.integers(len(shape) > 4, len(sizes) + 1) :]

    def activation(self, x, shape):
        if self.rng.random() < 0.2:
            return self.either_order("Mul", x, self.add("Sigmoid", x)), shape
        return self.add(
            self.pick(
                ["Relu", "Tanh", "Sigmoid", "Identity", "Softsign" if self.opset < 14 else "HardSwish"]
            ),
            x,
        ), shape

    def constant_operand(self, x, shape):
        sizes = self.thinned(shape)
        operand = self.weight(*sizes) if self.rng.random() < 0.7 else self.constant(np.ones(sizes))
        return self.either_order(self.pick(["Add", "Mul", "Sub"]), x, operand), np.broadcast_shapes(
            shape, sizes
        )

    def other_operand(self, x, shape):
        other = self.pick([name for name, sizes in self.shapes.items() if sizes == shape])
        return self.either_order(self.pick(["Add", "Add", "Mul"]), x, other), shape

    def product(self, x, shape):
        columns = self.pick([shape[-1], 2])
        matrix = self.weight(shape[-1], columns)
        if self.rng.random() < 0.3:
            matrix = self.add("Transpose", self.weight(columns, shape[-1]))
        return self.add("MatMul", x, matrix), (*shape[:-1], columns)

    def convolution(self, x, shape):
        spatial = len(shape) - 2
        if spatial not in (1, 2) or 0 in shape[2:]:
            return x, shape
        padded = self.add("Pad", x, self.constant([0, 0, *[1] * spatial] + [0] * len(shape), np.int64))
        bias = [self.weight(shape[1])] if self.rng.random() < 0.5 else []
        return self.add("Conv", padded, self.weight(shape[1], shape[1], *[2] * spatial), *bias), shape

    def transpose(self, x, shape):
        order = self.rng.permutation(len(shape)).tolist()
        return self.add("Transpose", x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        axis = int(self.rng.integers(len(shape) + 1))
        if len(shape) < 4 and self.rng.random() < 0.5:
            return self.add("Unsqueeze", x, self.constant([axis], np.int64)), (
                *shape[:axis],
                1,
                *shape[axis:],
            )
        return self.add("Flatten", x, axis=axis), [
            int(np.prod(part)) for part in (shape[:axis], shape[axis:])
        ]

    def reshape_by_shape(self, x, shape):
        other = self.pick([name for name, sizes in self.shapes.items() if np.prod(sizes) == np.prod(shape)])
        if 0 in shape:  # A size of 0 in a target means something else.
            return x, shape
        order = self.rng.permutation(len(self.shapes[other]))
        target = self.add("Gather", self.add("Shape", other), self.constant(order, np.int64))
        return self.add("Reshape", x, target), [self.shapes[other][axis] for axis in order]

    def attention(self, x, shape):
        rank = len(shape)
        scores = self.add("MatMul", x, self.add("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2]))
        sizes = (*shape[:-1], shape[-2])
        for _ in range(self.rng.integers(3)):
            scores, sizes = self.constant_operand(scores, sizes)
        return self.add("MatMul", self.add("Softmax", scores), x), (*sizes[:-1], shape[-1])

    def masked_attention(self, x, shape):
        """Any of the queries, keys and values may be constant, so that an element reaches just the others."""
        rank, length = len(shape), shape[-2]
        q, k, v = (x if self.rng.random() < 0.6 else self.weight(*shape[-2:]) for _ in range(3))
        if x not in (q, k, v):
            k = x
        order = [*range(rank - 2), rank - 1, rank - 2] if k == x else [1, 0]
        scores = self.add("MatMul", q, self.add("Transpose", k, perm=order))
        scores = self.add("Mul", scores, self.constant(1 / max(shape[-1], 1)))
        for _ in range(self.rng.integers(1, 3)):
            flags = self.pick([np.tri(length), np.arange(length) <= length / 2, np.eye(length)])
            flags = (flags > 0) | (self.rng.random(flags.shape) < self.pick([0, 0.3]))
            fill = self.constant(self.pick([-np.inf, -np.inf, np.finfo(np.float32).min]))
            keep = self.constant(flags, bool)
            if self.rng.random() < 0.5:  # Out of the reach of folding.
                keep = self.add("And", keep, self.add("Or", "flag", self.add("Not", "flag")))
            way = self.rng.integers(3)
            if way == 0:
                scores = self.add("Where", keep, scores, fill)
            elif way == 1:
                scores = self.add("Where", self.add("Not", keep), fill, scores)
            else:
                scores = self.add("Add", scores, self.add("Where", keep, self.constant(0), fill))
        weights = self.add("Softmax", scores)
        if self.rng.random() < 0.3:
            weights = self.add("Where", self.add("IsNaN", weights), self.constant(0), weights)
        return self.add("MatMul", weights, v), shape

    def batch_norm(self, x, shape):
        variance = self.constant(self.rng.uniform(0.5, 2, shape[1]))
        return self.add("BatchNormalization", x, *(self.weight(shape[1]) for _ in range(3)), variance), shape

    def norm(self, x, shape):
        def mean(value):
            axes = [self.pick([-1, -1, -1, -2])]
            if self.opset < 18:
                return self.add("ReduceMean", value, axes=axes)
            return self.add("ReduceMean", value, self.constant(axes, np.int64))

        centred = self.add("Sub", x, mean(x)) if self.rng.random() < 0.6 else x
        variance = self.either_order("Add", mean(self.add("Mul", centred, centred)), self.constant(0.1))
        return self.add("Div", centred, self.add("Sqrt", variance)), shape

    def body(self, x, shape):
        """Nodes that grow from `x` and may read any outer value, and a result of its shape."""
        outer = self.nodes, self.shapes
        self.nodes = []
        self.shapes = {name: sizes for name, sizes in self.shapes.items() if name != x} | {x: shape}
        self.grow(self.rng.integers(3))
        result = self.add("Identity", [name for name, sizes in self.shapes.items() if sizes == shape][-1])
        nodes = self.nodes
        self.nodes, self.shapes = outer
        return nodes, result

    def branch(self, x, shape):
        branches = {}
        for name in ("then_branch", "else_branch"):
            nodes, result = self.body(x, shape)
            branches[name] = helper.make_graph(nodes, name, [], [declared(result, FLOAT, len(shape))])
        return self.add("If", self.pick(["flag", "flag", self.constant(True, bool)]), **branches), shape

    def loop(self, x, shape):
        counter, go, on, state = (f"v{next(self.count)}" for _ in range(4))
        nodes, result = self.body(state, shape)
        body = helper.make_graph(
            [*nodes, helper.make_node("Identity", [go], [on])],
            "body",
            [declared(counter, INT64, 0), declared(go, BOOL, 0), declared(state, FLOAT, len(shape))],
            [declared(on, BOOL, 0), declared(result, FLOAT, len(shape))],
        )
        return self.add("Loop", self.constant(self.rng.integers(3), np.int64), "", x, body=body), shape

    def model(self):
        names = list(self.shapes)
        outputs = sorted({names[-1], self.pick(names) if self.rng.random() < 0.3 else names[-1]})
        model = make_model(self.nodes, self.feeds, outputs, self.constants, opset=self.opset)
        for output in model.graph.output:
            output.CopyFrom(declared(output.name, FLOAT, len(self.shapes[output.name])))
        for axis, size in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
            if self.rng.random() < 0.4:
                size.dim_param = f"n{axis}"
        return model


class WideGraph(RandomGraph):
    """Images and sequences large enough for Winograd's method, separable blocks and skipping masked keys."""

    def input_shape(self):
        return self.pick([(1, 32, 17, 14), (1, 48, 16, 16), (1, 2, 130, 8), (2, 1, 100, 19)])

    def steps(self):
        shape = self.feeds["x"].shape
        image = [self.window, self.window, self.window, self.pool, self.batch_norm]
        sequence = [self.masked_attention, self.masked_attention, self.norm]
        return [self.activation, self.other_operand, *(image if shape[1] > 2 else sequence)]

    def grow(self, count):
        super().grow(count // 3)

    def window(self, x, shape):
        channels = shape[1]
        size, group = self.pick([(3, 1), (3, 1), (1, 1), (3, channels), (3, channels // 4), (5, 2)])
        filters = self.rng.standard_normal((channels, channels // group, size, size))
        filters = self.constant(filters / np.sqrt(filters[0].size))
        op = self.pick(["Conv", "Conv", "Conv", "ConvTranspose"])
        return self.add(op, x, filters, self.weight(channels), pads=[size // 2] * 4, group=group), shape

    def pool(self, x, shape):
        return self.add(self.pick(["MaxPool", "AveragePool"]), x, kernel_shape=[3, 3], pads=[1] * 4), shape
