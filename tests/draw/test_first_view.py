"""A large model opens with a few boxes, whatever its names are and in whatever order its nodes lie."""

import numpy as np
import onnx
import pytest
from drawn import Drawn

import tensorgraft as tg
from harness import random
from tensorgraft import ops


def decoder(count=8):
    """No node has a scope. Each layer has a cache and reads one mask, and only the first makes a shape."""
    b = tg.Builder("decoder")
    x = ops.gather(b.constant(random(20, 8), "embedding"), b.input("ids", "int64", ["n"]))
    mask = ops.log(ops.cast(b.input("mask", "int64", ["t"]), to=1))
    shape = None
    for i in range(count):

        def weight(name, columns=8, rows=8, i=i):
            return ops.transpose(b.constant(random(columns, rows, seed=i), f"model.layers.{i}.{name}.weight"))

        normed = ops.tanh(x)
        shape = shape if shape is not None else ops.shape(normed)
        keys = ops.concat([b.input(f"past.{i}.key", "float32", ["p", 8]), normed @ weight("k")], 0)
        b.output(f"present.{i}.key", ops.identity(keys))
        scores = normed @ weight("q") @ ops.transpose(keys) + mask
        x = x + ops.reshape(ops.softmax(scores) @ keys, shape)
        x = x + ops.relu(x @ weight("up", 16)) @ weight("down", 8, 16)
    b.output("logits", ops.sigmoid(x) @ b.constant(random(8, 20), "head"))
    return onnx.load_from_string(b.graph.to_bytes())


def as_early_as_possible(model):
    """The order of a breadth-first sort, which puts every layer's Transpose at the start."""
    depths, keys = {}, []
    for node in model.graph.node:
        keys.append(1 + max((depths.get(name, 0) for name in node.input), default=0))
        depths |= dict.fromkeys(node.output, keys[-1])
    nodes = [model.graph.node[i] for i in np.argsort(keys, kind="stable")]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


@pytest.mark.parametrize("reorder", [lambda model: model, as_early_as_possible], ids=["written", "sorted"])
def test_layers_are_found_without_scopes_and_named_by_their_weights(reorder):
    drawn = Drawn(tg.draw(reorder(decoder())))
    assert len(drawn.boxes) <= 14
    assert {"ids", "Gather", "Log", "Sigmoid", "logits"} < set(drawn.titles)
    repeats, operators = drawn.lines_of("layers.0 to layers.7")
    assert repeats.startswith("8 × ")
    assert operators.startswith("48 MatMul, 8 Softmax")
    assert (drawn.lines_of("past.*"), drawn.lines_of("present.*")) == (["8 values"], ["8 values"])


def test_a_mask_has_one_wire_to_all_the_layers():
    assert tg.draw(decoder()).html().count("to this and 7 more") >= 1


def test_scopes_with_dots_as_a_folder_has_them():
    b = tg.Builder()
    x = b.input("x", "float32", ["n", 8])
    for i in range(20):
        with b.scope(f"model.layers.{i}.norm"):
            normed = ops.tanh(x * 2)
        with b.scope(f"model.layers.{i}.mlp.up"):
            hidden = ops.relu(normed @ random(8, 8))
        x = ops.softmax(normed + hidden) if i == 19 else normed + hidden
    b.output("y", x)
    drawn = Drawn(tg.draw(b.graph))
    assert drawn.titles == ["Softmax", "layers.0 to layers.19", "x", "y"]
    assert drawn.lines_of("layers.0 to layers.19")[0] == "20 × 5 nodes"


def test_inputs_that_have_nothing_in_common():
    b = tg.Builder()
    names = [first + second for first in "abcdefghijklmnop" for second in "abcdefghijklmnop"]
    b.output("y", ops.concat([b.input(name, "float32", [1]) for name in names], 0))
    drawn = Drawn(tg.draw(b.graph))
    assert drawn.titles == ["Concat", "inputs", "y"]
    assert drawn.lines_of("inputs") == ["256 values"]
