"""`tensorgraft draw`, and how every command prints a model's names."""

import json

import onnx
import pytest
from drawn import Drawn, layers, small

from harness import parse_model, random
from programs import command, command_error, command_json, launch


@pytest.fixture
def model(tmp_path):
    layers().save(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_three_formats(model, tmp_path):
    assert "Its blocks are folded" in command("draw", model, "-o", tmp_path / "a.svg")
    assert "layer.0 to layer.11" in Drawn((tmp_path / "a.svg").read_text()).titles
    assert command_json("draw", model, "-o", tmp_path / "a.html")["nodes"] == 74
    assert "<title>model.onnx</title>" in (tmp_path / "a.html").read_text()
    assert command("draw", model, "-o", tmp_path / "a.dot", "--around", "y", "--depth", 1).startswith(
        "Drew 2 nodes"
    )
    assert (tmp_path / "a.dot").read_text().startswith("digraph")


def test_times_and_differences(model, tmp_path):
    out = tmp_path / "a.svg"
    command("draw", model, "-o", out, "--profile", "--shape", "n=4")
    assert Drawn(out.read_text()).lines_of("layer.0 to layer.11")[-1].endswith("%")
    layers(11).save(tmp_path / "old.onnx")
    found = command_json("draw", model, "-o", out, "--against", model)["difference"]
    assert found == {"added": 0, "removed": 0, "changed": 0}
    assert "6 added, 0 removed" in command("draw", model, "-o", out, "--against", tmp_path / "old.onnx")


def test_refusals(tmp_path):
    model, out = tmp_path / "model.onnx", tmp_path / "a.svg"
    small().save(model)
    assert "give it with -o" in command_error("draw", model)
    assert "must end in .html, .svg or .dot" in command_error("draw", model, "-o", tmp_path / "a.png")
    assert "are for --profile" in command_error("draw", model, "-o", out, "--shape", "n=1")
    assert "give one of them" in command_error("draw", model, "-o", out, "--profile", "--against", model)
    assert "cannot write" in command_error("draw", model, "-o", tmp_path / "nowhere/a.svg")
    assert "install graphviz" in command_error("draw", model, "-o", out, env={"PATH": str(tmp_path)})
    assert list(tmp_path.iterdir()) == [model]


NOISE = "\x1b]0;title\x07\x9b\u202e\r\nFORGED"

DECODER = """g (float[n, 80] x) => (int64[?, 1] y, float[n, 80] z) {
    [shift] z = Add(x, w)
    [decode] last, y = Loop(three, "", z) <body = step (int64 i, bool go, float[n, 80] s)
        => (bool on, float[n, 80] t, int64[1] token) {
        on = Identity(go) t = Sin(s) flat = Reshape(t, all) [choose] token = ArgMax(flat)
    }>
}"""


def add_noise(graph):
    graph.name += NOISE
    for info in (*graph.input, *graph.output, *graph.initializer):
        info.name += NOISE
    for info in (*graph.input, *graph.output):
        for size in info.type.tensor_type.shape.dim:
            if size.dim_param:
                size.dim_param += NOISE
    for node in graph.node:
        node.name += NOISE
        for names in (node.input, node.output):
            names[:] = [name and name + NOISE for name in names]
        for attribute in node.attribute:
            add_noise(attribute.g)


@pytest.mark.parametrize(
    "line",
    [
        "inspect a",
        "inspect a --text",
        "run a",
        "bench a --runs 1",
        "profile a --runs 1",
        "compare a b",
        "optimize a -o out --check",
        "optimize unknown -o out",
        "run unknown",
        "extract a -o out --to z" + NOISE,
        "extract a -o out --to z",
        "probe a --token 1",
        "draw a -o out.dot --around shift",
    ],
    ids=lambda line: line.removesuffix(NOISE),
)
def test_no_command_lets_a_name_reach_the_terminal_raw(line, tmp_path):
    for seed, name in enumerate(["a", "b", "unknown"]):
        model = parse_model(DECODER, w=random(80, seed=seed), three=3, all=[-1])
        add_noise(model.graph)
        model.producer_name = model.doc_string = NOISE
        onnx.helper.set_model_props(model, {NOISE: NOISE})
        model.graph.node[0].op_type += NOISE * (name == "unknown")
        (tmp_path / name).write_bytes(model.SerializeToString())
    result = launch(*line.split(" "), cwd=tmp_path)
    printed = result.stdout + result.stderr
    assert r"\x1b]0;title\x07" in printed
    assert not any(character in printed for character in "\x1b\x07\x9b\u202e")
    assert "\nFORGED" not in printed
    as_json = launch(*line.split(" "), "--json", cwd=tmp_path).stdout
    assert as_json.isascii() and "\x1b" not in as_json
    assert as_json == "" or json.loads(as_json)
