"""The builder's functions for com.microsoft and tensorgraft."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi._pybind_state import get_all_operator_schema

import tensorgraft as tg
from harness import random
from tensorgraft import _native, ops

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate_ops.py"))


@pytest.mark.parametrize("domain", GENERATOR["DOMAINS"])
def test_each_operator_has_a_function(domain):
    # CheckedLengths is only a step in the expansion of other operators.
    registered = {name for owner, name, *_ in _native.operators() if owner == domain} - {"CheckedLengths"}
    assert {function.schema.name for function in GENERATOR["other_functions"](domain)} == registered


def test_inputs_and_attributes_are_those_of_onnx_runtime():
    schemas = {(schema.domain, schema.name): schema for schema in get_all_operator_schema()}
    for function in GENERATOR["other_functions"]("com.microsoft"):
        ours = function.schema
        theirs = schemas.get((ours.domain, ours.name)) or schemas["", ours.name]
        for mine, other in zip(ours.inputs, theirs.inputs[: len(ours.inputs)], strict=True):
            assert (mine.name, mine.option.name) == (other.name.lower(), other.option.name), ours.name
        for name, mine in ours.attributes.items():
            other = theirs.attributes[name]
            assert (mine.type.name, mine.required) == (other.type.name, other.required), ours.name


def test_a_graph_of_both_domains_runs_here_and_in_onnx_runtime(tmp_path):
    x, weight, bias = random(3, 4), random(4, 5), random(5)
    b = tg.Builder()
    hidden = ops.fused.dense(b.input("x", "float32", ["n", 4]), weight, bias, activation="tanh")
    gate = ops.fused.moe_gate(hidden, 2)
    b.output("y", ops.microsoft.quick_gelu(gate.weights, alpha=1.5))
    best = -np.sort(-np.tanh(x.astype(np.float64) @ weight + bias))[:, :2]
    expected = best / (1 + np.exp(-1.5 * best))
    np.testing.assert_allclose(tg.Session(b.graph).run({"x": x})["y"], expected, atol=1e-6)

    tg.optimize(b.graph, fuse=True)
    b.graph.save(tmp_path / "gate.onnx")
    (y,) = onnxruntime.InferenceSession(tmp_path / "gate.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, expected, atol=1e-6)
