"""Tests a rule: the operators that it leaves, the numbers before and after, and its near misses."""

import re
from collections import Counter

import numpy as np
from onnx import helper

import tensorgraft as tg
from harness import assert_close, parse_model, random, run, run_onnxruntime
from tensorgraft import _native

f32 = np.float32


def ints(*values):
    return np.array(values, np.int64)


def graph(inputs, body, outputs="y", *, opset=18, **constants):
    """A model in ONNX's text syntax, whose outputs have no declared type."""
    return parse_model(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset=opset, **constants)


def seeded_feeds(model, **sizes):
    """Random inputs. A dynamic dimension has the size given under its name, or else 3."""
    feeds = {}
    for seed, value in enumerate(model.graph.input):
        tensor = value.type.tensor_type
        shape = [sizes.get(d.dim_param, 3) if d.dim_param else d.dim_value for d in tensor.shape.dim]
        numbers = random(*shape, seed=seed + 100)
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[value.name] = np.asarray(numbers > 0) if dtype.kind == "b" else numbers.astype(dtype)
    return feeds


def check_rewrite(model, operators, *, feeds=None, expected=None, near_miss=None, tolerance=None):
    """`operators` lists what must remain, in any order. `near_miss` is a pass and its reason.

    The model as written, the rewritten graph and the tuned engine must all give `expected`, or else
    ONNX Runtime's results.
    """
    result = _native._rewrite(model)
    assert result["operators"] == dict(Counter(operators.split())), result["graph"].text()
    if near_miss:
        reasons = [reason for name, _, reason in result["near_misses"] if name == near_miss[0]]
        assert any(re.search(near_miss[1], reason) for reason in reasons), result["near_misses"]
    feeds = seeded_feeds(model) if feeds is None else feeds
    expected = run_onnxruntime(model, feeds) if expected is None else expected
    original = tg.load(model)
    for label, source, engine in [
        ("as written", original, "reference"),
        ("rewritten", result["graph"], "reference"),
        ("tuned", original, "tuned"),
    ]:
        assert_close(run(source, feeds, engine), expected, tolerance, tolerance, label)
    return result
