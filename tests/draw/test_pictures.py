"""What a picture shows, read back from Graphviz's SVG."""

import dataclasses
import signal
import subprocess

import numpy as np
import onnx
import pytest
from drawn import AWKWARD_NAMES, SVG, Drawn, layers, named, small, with_loop

import tensorgraft as tg
from harness import parse_model, random
from tensorgraft import flow, ops

ADDED, REMOVED, CHANGED, SAME = "#d3f5dc", "#ffdcd9", "#fff0b8", "#f8fafc"


def test_nodes_have_their_constants_and_wires_their_shapes():
    drawn = Drawn(tg.draw(small()))
    assert sorted(drawn.wires) == [
        ("LeakyRelu", "Mul", "n×3"),
        ("MatMul", "LeakyRelu", "n×3"),
        ("Mul", "y", "n×3"),
        ("x", "MatMul", "n×4"),
    ]
    assert drawn.lines_of("MatMul") == ["project", "weight 4×3"]
    assert drawn.lines_of("LeakyRelu") == ["activate", "alpha=0.5"]
    assert drawn.lines_of("Mul") == ["scale", "2"]


def test_small_bodies_are_open_and_read_outer_values():
    drawn = Drawn(tg.draw(with_loop()))
    assert sorted(drawn.frames) == ["body", "else_branch", "then_branch"]
    assert {("Abs", "Add", "2"), ("s", "Sin", "2"), ("t", "Loop", "")} <= set(drawn.wires)


def test_blocks_fold_by_their_names():
    drawn = Drawn(tg.draw(layers()))
    assert drawn.titles == sorted(["x", "Abs", "layer.0 to layer.11", "Neg", "y"])
    assert drawn.lines_of("layer.0 to layer.11") == ["12 × 6 nodes", "12 MatMul, 12 Softmax, 24 Add, 12 Mul"]
    drawn = Drawn(tg.draw(layers(10)))
    assert drawn.titles == sorted(["x", "Abs", *(f"layer.{i}" for i in range(10)), "Neg", "y"])
    assert drawn.lines_of("layer.3")[0] == "6 nodes"
    assert ("layer.3", "layer.4", "n×8") in drawn.wires
    unfolded = Drawn(tg.draw(layers(), unfold=True))
    assert (len(unfolded.frames), len(unfolded.boxes)) == (12, 12 * 6 + 4)


def test_a_node_added_within_a_block_folds_with_it():
    graph = layers(10)
    tanh = graph.nodes("Tanh")[3].output
    graph.insert_after(tanh, graph.add_node("Sin", [tanh]).output)
    assert Drawn(tg.draw(graph)).lines_of("layer.3")[0] == "7 nodes"


def test_blocks_fold_by_their_operators_where_names_say_nothing():
    drawn = Drawn(tg.draw(layers(scoped=False)))
    assert drawn.titles == sorted(["x", "Abs", "block 1 to block 12", "Neg", "y"])
    assert drawn.lines_of("block 1 to block 12")[0] == "12 × 6 nodes"


def test_arithmetic_on_sizes_folds():
    graph = layers()
    x = graph.value("x")
    tg.Builder(graph).output("z", ops.reshape(x, ops.concat([ops.shape(x)[:1] * 2, [4]], 0)))
    drawn = Drawn(tg.draw(graph))
    assert {("x", "sizes", "n×8"), ("sizes", "Reshape", "")} <= set(drawn.wires)
    assert "Shape" not in drawn.titles


def test_a_long_graph_without_a_pattern_is_cut_into_parts():
    b = tg.Builder()
    x = b.input("x", "float32", [2])
    unary = [ops.abs, ops.neg, ops.sin, ops.cos, ops.exp, ops.tanh, ops.relu]
    for choice in np.random.default_rng(0).integers(0, len(unary), 3000):
        x = unary[choice](x)
    b.output("y", x)
    drawn = Drawn(tg.draw(b.graph))
    assert len(drawn.boxes) <= 14
    assert {"x", "y"} < set(drawn.titles)
    assert sum(int(lines[1].split()[0]) for lines in drawn.boxes if len(lines) > 1) == 3000


def test_a_neighbourhood():
    graph = layers()
    tanh = graph.nodes("Tanh")[5]
    for around in (tanh, tanh.output, tanh.path):
        assert Drawn(tg.draw(graph, around=around, depth=1)).titles == ["Add", "MatMul", "Softmax", "Tanh"]
    assert Drawn(tg.draw(small(), around="x", depth=1)).titles == ["MatMul", "x"]
    inside = Drawn(tg.draw(with_loop(), around="repeat/body/choose/else_branch/inner", depth=1))
    assert inside.titles == ["Sin", "r", "s"]


def test_the_difference_of_two_graphs():
    graph = small()
    graph.set_attribute("activate", "alpha", 0.25)
    graph.replace("y", graph.add_node("Exp", ["hidden"]).output)
    graph.prune()
    fills = Drawn(tg.draw(graph, against=small())).fills
    assert [fills[title] for title in ("MatMul", "LeakyRelu", "Mul", "Exp")] == [
        SAME,
        CHANGED,
        REMOVED,
        ADDED,
    ]


def test_a_difference_sees_one_element_of_a_weight_and_a_new_size():
    graph = small()
    weight = graph.value("w").constant.copy()
    weight[3, 2] += 1
    graph.replace_weight("w", weight)
    graph.fix_dimension("n", 5)
    drawn = Drawn(tg.draw(graph, against=small()))
    assert [drawn.fills[title] for title in ("x", "MatMul", "Mul")] == [CHANGED, CHANGED, SAME]
    assert ("x", "MatMul", "n×4 → 5×4") in drawn.wires


def test_a_difference_follows_the_wires_where_names_differ():
    def model(body):
        return parse_model(f"g (float[2] x) => (float[2] y) {{ {body} }}")

    before = model("a = Abs(x) b = Sin(a) c = Cos(b) y = Neg(c)")
    fills = Drawn(tg.draw(model("p = Abs(x) q = Exp(p) r = Cos(q) y = Neg(r)"), against=before)).fills
    assert [fills[title] for title in ("Abs", "Sin", "Exp", "Cos")] == [SAME, REMOVED, ADDED, SAME]


def test_a_difference_reaches_into_folds_and_bodies():
    graph = layers(10)
    graph.bypass(graph.nodes("Tanh")[7])
    drawn = Drawn(tg.draw(graph, against=layers(10)))
    assert (drawn.fills["layer.6"], drawn.lines_of("layer.7")[::2]) == (SAME, ["6 nodes", "1 removed"])
    graph = with_loop()
    graph.bypass("repeat", 2)
    drawn = Drawn(tg.draw(graph, against=with_loop()))
    assert (drawn.fills["Sin"], len(drawn.frames)) == (REMOVED, 3)


def test_a_fused_step_colours_its_product():
    measured = tg.Session(small()).profile({"x": random(2, 4)})
    (step,) = (step for step in measured.steps if "project" in step.nodes)
    assert "activate" in step.nodes
    profile = dataclasses.replace(measured, seconds=0.008, steps=[dataclasses.replace(step, seconds=0.002)])
    drawn = Drawn(tg.draw(small(), profile=profile))
    assert drawn.lines_of("MatMul")[-1] == "2 ms, 25%"
    assert drawn.fills["MatMul"] != drawn.fills["LeakyRelu"] == SAME
    with pytest.raises(tg.Error, match="the profile is of another graph"):
        tg.draw(layers(), profile=profile)


@pytest.mark.parametrize(("flag", "timed", "idle"), [(True, "Add", "Sin"), (False, "Sin", "Add")])
def test_time_goes_to_the_branch_that_ran(flag, timed, idle):
    profile = tg.Session(with_loop()).profile({"x": random(2), "flag": np.array(flag)})
    fills = Drawn(tg.draw(with_loop(), profile=profile)).fills
    assert fills[timed] != fills[idle] == SAME


def test_a_pipeline():
    split = flow.stage(lambda x: (x, x), name="split", outputs=2, replicas=3)
    join = flow.stage(lambda a, b: a, name="join", batch=4)
    with flow.Pipeline(lambda x: join(*split(x))) as pipeline:
        drawn = Drawn(pipeline._repr_mimebundle_()["image/svg+xml"])
        assert sorted(drawn.wires) == [
            ("input", "split", ""),
            ("join", "output", ""),
            ("split", "join", "2 values"),
        ]
        assert (drawn.lines_of("split"), drawn.lines_of("join")) == (["3 replicas"], ["batches of 4"])
        assert list(pipeline.map(range(8))) == list(range(8))
        assert Drawn(tg.draw(pipeline)).lines_of("split")[-1].endswith("%")


def test_only_small_graphs_show_themselves_in_a_notebook():
    assert (
        Drawn(small()._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"]).titles[0] == "LeakyRelu"
    )
    assert layers(40)._repr_mimebundle_() == {}
    assert "layer.0 to layer.39" in Drawn(tg.draw(layers(40))._repr_svg_()).titles


def test_graphs_with_nothing_or_nothing_known():
    assert Drawn(tg.draw(tg.Builder().graph)).boxes == []
    text = "g (float[2] x) => (float[2] y, float[1] w) { a, b = other.Mystery(x, x) y = Neg(b) }"
    drawn = Drawn(tg.draw(parse_model(text, w=random(1))))
    assert drawn.titles == ["Mystery", "Neg", "w", "x", "y"]
    assert ("Mystery", "Neg", "") in drawn.wires


@pytest.mark.parametrize(("name", "shown"), AWKWARD_NAMES.items(), ids=range(len(AWKWARD_NAMES)))
def test_names_stay_text(name, shown):
    picture = tg.draw(named(name))
    by_hand = subprocess.run(
        ["dot", "-Tsvg"], input=picture.dot(), capture_output=True, text=True, check=True
    )
    for drawn in (Drawn(picture), Drawn(by_hand.stdout)):
        assert sorted(drawn.wires) == sorted(
            [(shown, "Add", shown), ("Add", "Neg", shown), ("Neg", "y", shown)]
        )
        tags = {part.tag.removeprefix(SVG) for part in drawn.root.iter()}
        assert tags <= {"svg", "g", "title", "path", "polygon", "text"}
    assert shown in [title.text for title in Drawn(picture).root.iter(f"{SVG}title")]


@pytest.mark.parametrize("name", [" ", "/", "a//", "x" * 100_000], ids=range(4))
def test_blank_and_long_names(name):
    model = onnx.load_from_string(small().to_bytes())
    model.graph.node[0].name = model.graph.node[0].op_type = name
    assert len(Drawn(tg.draw(model)).wires) == 4


def test_without_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    picture, path = tg.draw(small()), tmp_path / "old.svg"
    path.write_text("precious")
    with pytest.raises(tg.UnsupportedError, match="apt-get install graphviz"):
        picture.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]
    assert small()._repr_mimebundle_() == {}
    assert picture.dot().startswith("digraph")


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ("echo no fonts >&2; exit 1", tg.FileError, "`dot` failed: no fonts"),
        ("kill -INT $PPID; exec /bin/sleep 30", KeyboardInterrupt, None),
    ],
)
def test_a_graphviz_that_fails_or_is_interrupted(script, error, message, tmp_path, monkeypatch):
    (tmp_path / "dot").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(error, match=message):
            tg.draw(small()).svg()
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"around": "strat"}, "no node or computed value named 'strat'; the nearest .*'start'"),
        ({"around": "inner"}, "could be any of .*else_branch/inner"),
        ({"around": 3}, "around must be"),
        ({"depth": -1}, "depth must be"),
        ({"profile": {}}, "profile must come from"),
        ({"against": 3}, "a model must be"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        tg.draw(with_loop(), **options)
