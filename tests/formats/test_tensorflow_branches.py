"""Switch and Merge, in GraphDefs that are written without TensorFlow."""

import numpy as np
import pytest

import tensorgraft as tg
from graph_defs import BOOL, FLOAT, constant, field, node, placeholder
from harness import check_model

X = np.float32([-1, 2, 3])
FED = placeholder("training", (), BOOL)
SWITCH = placeholder("x") + node("switch", "Switch", "x", "training")


def fixed(flag):
    return constant("training", BOOL, (), field(11, int(flag)))


def choice(when_training):
    graph = SWITCH + node("test", "Relu", "switch") + node("train", when_training, "switch:1")
    return graph + node("y", "Merge", "test", "train")


@pytest.mark.parametrize("flag", [False, True])
def test_one_side_runs(flag):
    wanted = (-X if flag else np.maximum(X, 0), np.int32(flag))
    known = tg.load(fixed(flag) + choice("Neg"), outputs=["y", "y:1"])
    assert [each.op_type for each in known.nodes()] == ["Neg" if flag else "Relu"]
    check_model(known, {"x": X}, wanted)
    check_model(
        tg.load(FED + choice("Neg"), outputs=["y", "y:1"]), {"x": X, "training": np.array(flag)}, wanted
    )


def test_only_a_side_that_may_run_has_to_be_supported():
    check_model(fixed(False) + choice("Zeta"), {"x": X}, np.maximum(X, 0))
    for flag in (fixed(True), FED):
        with pytest.raises(tg.UnsupportedError, match=r"not supported: Zeta \(at 'train'\)$"):
            tg.load(flag + choice("Zeta"))


def test_results_that_share_random_numbers_get_the_same():
    graph = FED + SWITCH + node("size", "Shape", "switch:1")
    graph += node("noise", "RandomUniform", "size", dtype=field(6, FLOAT)) + node("minus", "Neg", "noise")
    graph += node("a", "Merge", "switch", "noise") + node("b", "Merge", "switch", "minus")
    a, b = tg.Session(graph).run({"x": X, "training": np.array(True)}).values()
    assert len(set(a)) == 3
    np.testing.assert_array_equal(a, -b)


@pytest.mark.parametrize(
    ("graph", "outputs", "message"),
    [
        (fixed(False) + choice("Neg"), ["train"], "'train' lies in a branch that is never taken"),
        (FED + choice("Neg"), ["train"], "'train' lies in a branch that is not always taken"),
        (FED + SWITCH + node("y", "Add", "switch", "switch:1"), ["y"], "come from different branches"),
        (FED + SWITCH + node("y", "Merge", "x", "switch"), ["y"], "not the two sides of one condition"),
        (placeholder("training") + choice("Neg"), ["y"], "its condition must be one bool"),
        (placeholder("x") + node("y", "Switch", "x"), ["y"], "must have 2 inputs"),
    ],
    ids=range(6),
)
def test_bad_branches(graph, outputs, message):
    with pytest.raises(tg.Error, match=message):
        tg.load(graph, outputs=outputs)
