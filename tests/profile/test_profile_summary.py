"""The summary from end to end. Which sentences follow from which figures is in summary_test.cpp."""

import re
import shlex

import numpy as np
import pytest

import tensorgraft as tg
from generate.tiny_decoder import LAYERS, POSITIONS, WIDTH, TinyDecoder
from harness import parse_model, random
from models.tiny_models import tiny_folder
from programs import command, command_error, command_json, write_model
from text.scripted_models import python_command

LAYER = "g (float[n, 64] x) => (float[n, 64] y) { [product] p = MatMul(x, w) [count] y = CumSum(p, axis) }"


def layer():
    return parse_model(LAYER, w=random(64, 64), axis=np.int64(1))


def test_a_step_knows_its_weights_precision_and_kernel():
    feeds = {"x": random(8, 64)}
    steps = {step.name: step for step in tg.Session(layer()).profile(feeds).steps}
    product = steps["product"]
    assert (product.precision, product.weight_bytes, product.is_reference) == ("float32", 4 * 64 * 64, False)
    graph = tg.load(layer())
    tg.quantize(graph, "int8")
    assert [step.precision for step in tg.Session(graph).profile(feeds).steps if step.flops] == ["int8"]


def test_a_reference_kernel_is_named():
    @tg.operator("Halve", "profiled", replace=True)
    def halve(x):
        return x / np.float32(2)

    session = tg.Session(parse_model("g (float[4] x) => (float[4] y) { y = profiled.Halve(x) }"))
    profile = session.profile({"x": random(4)})
    assert [step.type for step in profile.steps if step.is_reference] == ["Halve"]
    assert "1 step ran on plain reference kernels" in profile.summary()


def test_printing_begins_with_the_summary():
    profile = tg.Session(layer()).profile({"x": random(8, 64)})
    assert profile.summary().startswith("One run takes ")
    assert str(profile).startswith(profile.summary())
    assert "Slowest steps" in str(profile).removeprefix(profile.summary())


def test_the_command_begins_with_the_summary(tmp_path):
    path = write_model(tmp_path, layer())
    assert command("profile", path).startswith("One run takes ")
    report = command_json("profile", path)
    assert next(iter(report)) == "summary"
    assert {"headlines", "time", "peak", "fusions", "fallbacks", "suggestions"} == set(report["summary"])
    assert report["peak_int8_per_second"] > 0


def test_a_suggested_command_runs_whatever_the_file_is_called(tmp_path):
    path = write_model(tmp_path, layer()).rename(tmp_path / "it's $(a) `model`; *.onnx")
    sizes = command_json("profile", path, "--threads", 1)["summary"]["suggestions"][0]
    words = shlex.split(sizes["commands"][0])
    assert words == ["tensorgraft", "profile", str(path), "--threads", "1", "--shape", "x=1,64"]
    assert "sizes" not in [found["name"] for found in command_json(*words[1:])["summary"]["suggestions"]]


def test_fixing_sizes(tmp_path):
    path, fixed = write_model(tmp_path, layer()), tmp_path / "fixed.onnx"
    for sizes in ("n=3", "x=3,64"):
        command("optimize", path, "-o", fixed, "--fix", sizes, "--check")
        assert tg.load(fixed).inputs[0].shape == (3, 64)
    assert "does not fit" in command_error("optimize", path, "-o", fixed, "--fix", "x=3,65")
    assert "--fix x must name" in command_error("optimize", path, "-o", fixed, "--fix", "x")


def projections(profile):
    """The work of the products with square weights: three in each layer."""
    return sum(step.flops for step in profile.steps if step.type == "Dense" and "logits" not in step.name)


@pytest.mark.parametrize("hides", [None, "READ"])
def test_a_decoder_has_a_prompt_and_a_step(hides):
    profile = tg.profile_generation(TinyDecoder(hides=hides).model, prompt_tokens=20, batch=3)
    per_token = 2 * WIDTH * WIDTH * 3 * LAYERS
    assert (projections(profile.prompt), projections(profile.step)) == (20 * per_token, 3 * per_token)
    assert re.match(r"Reading a prompt of 20 tokens .*\nDecoding the next token of 3 texts", str(profile))
    assert str(profile.step).startswith("One run takes")


def test_the_command_on_a_decoder(tmp_path):
    path = write_model(tmp_path, TinyDecoder().model)
    report = command_json("profile", path, "--runs", 1)
    assert (report["prompt"]["tokens"], report["batch"]) == (128, 1)
    assert report["steps"] and report["prompt"]["steps"]
    assert "prompt" not in command_json("profile", path, "--shape", "n=1,p=1,t=2")
    command("draw", path, "--profile", "--prompt-tokens", 9, "-o", tmp_path / "a.html")
    assert "One decoding step after 9 tokens takes" in (tmp_path / "a.html").read_text()
    exported = python_command("profile", str(tmp_path), "--runs", "1")
    assert exported.stdout.startswith("Reading a prompt of 128 tokens"), exported.stderr


def test_a_folder_is_quantised_as_it_loads(tmp_path):
    tiny_folder(tmp_path / "model", "smollm2")
    steps = command_json("profile", tmp_path / "model", "--quantize", "int8", "--prompt-tokens", 4)["steps"]
    assert "int8" in {step["precision"] for step in steps}


def test_refusals(tmp_path):
    path = write_model(tmp_path, TinyDecoder().model)
    assert f"has {POSITIONS} positions" in command_error("profile", path, "--prompt-tokens", POSITIONS)
    assert "from 1 to 128" in command_error("profile", path, "--batch", 1000)
    assert "cannot go with" in command_error("profile", path, "--batch", 2, "--shape", "n=1")
    assert "int8 or int4" in command_error("profile", path, "--quantize", "int3")
    assert "only the tuned engine" in command_error("profile", path, "--engine", "reference")
    assert "for a decoder" in command_error("profile", write_model(tmp_path, layer()), "--batch", 2)
    with pytest.raises(tg.InvalidArgumentError, match="batch must be a count"):
        tg.profile_generation(path, batch=0)
    with pytest.raises(tg.UnsupportedError, match="cannot be fed"):
        tg.profile_generation(layer())
