"""The builder's functions for operators that ONNX does not define."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from attention_formula import attention, merged
from onnxruntime.capi._pybind_state import get_all_operator_schema

import tensorgraft as tg
from harness import random
from tensorgraft import _native, ops

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate_ops.py"))


def test_each_operator_has_a_function():
    for domain, name, *_ in _native.operators():
        if domain == "com.microsoft.nchwc" or name in GENERATOR["WITHDRAWN"] | GENERATOR["SEARCHES"]:
            continue
        if domain == "tensorgraft.engine" or onnx.defs.has(name, domain=domain):
            continue
        # ONNX Runtime has this one in both domains, and its function is in `ops.microsoft`.
        module = "microsoft" if name == "SimplifiedLayerNormalization" else GENERATOR["DOMAINS"][domain]
        assert callable(getattr(getattr(ops, module), GENERATOR["snake"](name)))


def test_a_function_takes_every_attribute_of_its_record():
    x, weight, factor = random(3, 4), random(4, 5), random(3, 5)
    b = tg.Builder()
    b.output("y", ops.fused.dense(b.input("x", "float32", [3, 4]), weight, residual=factor, gated=1))
    expected = x.astype(np.float64) @ weight * factor
    np.testing.assert_allclose(tg.Session(b.graph).run({"x": x})["y"], expected, atol=1e-6)


def test_speculative_ascend_and_checking_functions_run():
    b = tg.Builder()
    x = random(1, 2, 3, 4)
    tokens = b.input("x", "float32", [1, 3, 8])
    b.output("flash", ops.ascend.flash_attention_softmax_fp32(*[tokens] * 3, [3], [3], embed_size=4, tor=0.5))
    b.output("prompt", ops.ascend.prompt_flash_attention(*[tokens] * 3, 2, scale_value=0.5))
    probs = b.constant(np.float32([[0.1, 0.6, 0.3]]))
    best = ops.speculative.top_p_candidates(probs, [0.8], np.int32([0]), candidates_len=2, max_seq_len=4)
    b.output("best", best.verify_tokens)
    b.output("length", ops.fused.checked_lengths(b.input("n", "int32", [1]), 0, 3, name="n"))
    b.output("experts", ops.ascend.moe_gating_top_k(probs, 2).expert_idx)
    session = tg.Session(b.graph)
    found = session.run({"x": merged(x), "n": np.int32([2])})
    for name in ("flash", "prompt"):
        np.testing.assert_allclose(found[name], merged(attention(x, x, x)), atol=1e-6)
    assert (found["best"].tolist(), found["length"].tolist()) == ([[1, 2]], [2])
    assert found["experts"].tolist() == [[1, 2]]
    with pytest.raises(tg.Error, match="n must be from 0 to 3 but holds 4"):
        session.run({"x": merged(x), "n": np.int32([4])})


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
