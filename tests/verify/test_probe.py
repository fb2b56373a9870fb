"""`tensorgraft probe`, on decoders whose limits are known from how they are written."""

import json
import time

import numpy as np
import onnx
import pytest
from onnx import helper

import tensorgraft as tg
from harness import parse_model, run_onnxruntime
from loop_decoder import loop_decoder
from programs import command, command_error, command_json, launch, write_model
from runtime.decoder_styles import decoder

FIGURES = ("tokens_including_bos", "generated_tokens", "last_token", "eos_present")


def figures(*arguments):
    report = command_json("probe", *arguments)
    return tuple(report[name] for name in FIGURES)


@pytest.mark.parametrize(
    ("style", "expected"), [("paddle", (2561, 2560, 7, False)), ("pytorch", (1537, 1536, 2, True))]
)
def test_both_exporter_styles(tmp_path, style, expected):
    small = tmp_path / "small.onnx"
    assert figures(write_model(tmp_path, decoder(style)), "--save", small) == expected
    assert not tg.load(small).nodes("MatMul")
    onnx.checker.check_model(small)
    (tokens,) = run_onnxruntime(onnx.load(small), {})
    assert (tokens.size, tokens[0, -1]) == (expected[0], expected[2])


def test_pinning_the_end_token_stops_at_once(tmp_path):
    path = write_model(tmp_path, decoder("paddle"))
    assert figures(path, "--token", 2) == (2, 1, 2, True)
    assert "did not come (token 2)" in command("probe", path)


def test_the_workload(tmp_path):
    path = write_model(tmp_path, loop_decoder(max_tokens=40, width=32, heads=4, vocab=200))
    assert figures(path) == (41, 40, 2, True)


def test_weights_are_never_read(tmp_path):
    """The projection to the vocabulary becomes 8 GB of a sparse file."""
    model = decoder("pytorch")
    (weight,) = (tensor for tensor in model.graph.initializer if tensor.name == "to_logits")
    weight.dims[1] = 1 << 28
    onnx.external_data_helper.set_external_data(weight, "weights.data")
    weight.ClearField("raw_data")
    with (tmp_path / "weights.data").open("wb") as data:
        data.truncate(8 << 30)
    path = write_model(tmp_path, model)
    started = time.monotonic()
    assert figures(path) == (1537, 1536, 2, True)
    assert time.monotonic() - started < 3


def test_candidates_are_listed(tmp_path):
    model = decoder("pytorch")
    model.graph.node[-1].attribute[0].g.node.append(helper.make_node("ArgMax", ["z"], ["other"], "spare"))
    path = write_model(tmp_path, model)
    assert "among Loop(t)/body/ArgMax(best) and Loop(t)/body/spare" in command_error("probe", path)
    assert figures(path, "--argmax", "Loop(t)/body/ArgMax(best)")[1] == 1536
    assert "the nearest are 'spare'" in command_error("probe", path, "--argmax", "spar")
    assert "no output named 'ids'" in command_error("probe", path, "--argmax", "spare", "--output", "ids")


def test_a_loop_without_a_limit_is_stopped(tmp_path):
    text = """g (float[1, 5] logits) => (int64[n, 1] tokens) {
        tokens = Loop("", yes) <body = step (int64 i, bool go) => (bool[1] more, int64[1] best) {
            best = ArgMax<axis = 1, keepdims = 0>(logits)
            ended = Equal(best, eos)
            more = Not(ended)
        }>
    }"""
    path = write_model(tmp_path, parse_model(text, yes=np.True_, eos=np.int64(4)))
    result = launch("probe", path, "--max-tokens", 50, "--json")
    assert (result.returncode, json.loads(result.stdout)["stopped"], json.loads(result.stdout)["eos"]) == (
        1,
        False,
        4,
    )


def test_a_model_without_a_decoder(tmp_path):
    path = write_model(tmp_path, parse_model("g (float[2] x) => (int64[1] y) { y = ArgMax(x) }"))
    assert "no Loop with an ArgMax" in command_error("probe", path)
