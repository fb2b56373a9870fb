"""Seeded graphs of the operators that rules look for must give the same results however they are run."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tensorgraft as tg
from harness import assert_close, make_model, random, run
from tensorgraft import _native


class RandomGraph:
    """Grows a graph a few nodes at a time. ONNX's names stand beside arrays that only carry a shape."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes = []
        self.constants = {}
        self.feeds = {"x": random(*self.rng.integers(1, 4, self.rng.integers(2, 5)), seed=seed)}
        self.shapes = {"x": self.feeds["x"].shape}
        steps = [self.activation, self.constant_operand, self.other_operand, self.product, self.convolution]
        steps += [self.transpose, self.reshape, self.reshape_by_shape, self.attention, self.norm]
        for _ in range(self.rng.integers(3, 12)):
            names = list(self.shapes)
            name = names[-1] if self.rng.random() < 0.8 else self.pick(names)
            result, shape = self.pick(steps)(name, self.shapes[name])
            self.shapes[result] = tuple(shape)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def add(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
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
        return self.add(self.pick(["Relu", "Tanh", "Sigmoid", "Identity", "HardSwish"]), x), shape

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
        if spatial not in (1, 2):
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

    def norm(self, x, shape):
        def mean(value):
            return self.add("ReduceMean", value, self.constant([self.pick([-1, -1, -1, -2])], np.int64))

        centred = self.add("Sub", x, mean(x)) if self.rng.random() < 0.6 else x
        variance = self.either_order("Add", mean(self.add("Mul", centred, centred)), self.constant(0.1))
        return self.add("Div", centred, self.add("Sqrt", variance)), shape

    def model(self):
        names = list(self.shapes)
        outputs = sorted({names[-1], self.pick(names) if self.rng.random() < 0.3 else names[-1]})
        model = make_model(self.nodes, self.feeds, outputs, self.constants, opset=18)
        for axis, size in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
            if self.rng.random() < 0.4:
                size.dim_param = f"n{axis}"
        return model


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_random_graphs(first_seed):
    for seed in range(first_seed, first_seed + 100):
        source = RandomGraph(seed)
        model = source.model()
        graph = tg.load(model)
        expected = run(graph, source.feeds, "reference")
        label = f"seed {seed}\n{onnx.printer.to_text(model.graph)}"
        assert_close(
            run(_native._rewrite(graph)["graph"], source.feeds, "reference"), expected, 1e-4, 1e-4, label
        )
        assert_close(run(graph, source.feeds, "tuned"), expected, 1e-4, 1e-4, label)
