"""`free_batch` runs a batch against its rows before it changes the graph."""

import numpy as np
import pytest
from edit_models import check_refused

import tensorgraft as tg
from harness import parse_model, random

FLOAT, INT, BOOL = "float[1, 2, 2] x", "int64[1, 2, 2] x", "bool[1, 2, 2] x"
MIXING = "a = Reshape(f, rows) [culprit] b = Softmax<axis = 0>(a) c = Reshape(b, back)"
CONSTANTS = {
    "rows": [2, 2],
    "back": [1, 2, 2],
    "zero": [0],
    "one": [1],
    "four": [4],
    "first": np.int64(0),
    "five": np.float32(5),
    "huge": np.float32(1e6),
    "tiny": np.float32(1e-9),
    "corner": [[0, 0, 0]],
    "patch": np.float32([7]),
}


def graph_of(inputs, body, outputs="y", **constants):
    return tg.load(parse_model(f"g ({inputs}) => ({outputs}) {{ {body} }}", **CONSTANTS | constants))


WRONG = {
    "softmax over rows": (FLOAT, f"f = Neg(x) {MIXING} y = Neg(c)"),
    "of integers": (INT, f"f = Cast<to = 1>(x) {MIXING} y = Neg(c)"),
    "of booleans": (BOOL, f"f = Cast<to = 1>(x) {MIXING} y = Neg(c)"),
    "behind a logarithm": (FLOAT, f"n = Mul(x, five) f = Log(n) {MIXING} y = Neg(c)"),
    "in tiny numbers": (FLOAT, f"f = Neg(x) {MIXING} y = Mul(c, tiny)"),
    "behind a threshold that is never met": (FLOAT, f"f = Neg(x) {MIXING} y = Greater(c, huge)"),
    "beside noise": (FLOAT, f"n = RandomNormalLike(x) f = Add(x, n) {MIXING} y = Neg(c)"),
    "mean of all": ("float[1, 20000] x", "[culprit] m = ReduceMean(x) y = Sub(x, m)"),
    "running sum": (FLOAT, "[culprit] y = CumSum(x, first)"),
    "largest of all": (INT, "[culprit] m = ReduceMax(x) y = Sub(x, m)"),
    "scale of all": (FLOAT, "[culprit] y, s, z = DynamicQuantizeLinear(x)"),
    "scatter into the first row": (FLOAT, "[culprit] y = ScatterND(x, corner, patch)"),
    "the first four rows": (FLOAT, "[culprit] y = Slice(x, zero, four, zero)"),
    "squeeze of every axis": (FLOAT, "[culprit] y = Squeeze(x)"),
    "positions of rows": (BOOL, "[culprit] y = NonZero(x)"),
    "division by the size": (FLOAT, "n = Size(x) f = Cast<to = 1>(n) [culprit] y = Div(x, f)"),
    "one draw for all": (FLOAT, "[culprit] n = RandomNormal<shape = [1, 2, 2]>() y = Add(x, n)"),
    "along a dynamic axis": ("float[1, s] x", "t = Flatten<axis = 0>(x) [culprit] y = Softmax(t)"),
    "in one branch": (
        f"{FLOAT}, bool flag",
        """[culprit] y = If(flag) <then_branch = t () => (r) { r = Neg(x) },
            else_branch = e () => (r) { r = Softmax<axis = 0>(x) }>""",
    ),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_model_that_mixes_its_rows_is_refused_with_the_node(case):
    graph = graph_of(*WRONG[case])
    check_refused(graph, "cannot free the batch size: .*culprit", graph.free_batch)


RIGHT = {
    "noise": (FLOAT, "n = RandomUniformLike(x) y = Add(x, n)"),
    "coins": (FLOAT, "p = Sigmoid(x) y = Bernoulli(p)"),
    "draws": ("float[1, 5] x", "y = Multinomial<sample_size = 2>(x)"),
    "dropout": (FLOAT, "r = Constant<value_float = 0.5>() t = Cast<to = 9>(r) y = Dropout(x, r, t)"),
    "not a number": (FLOAT, "n = Neg(x) y = Log(n)"),
    "class": ("float[1, 7] x", "y = ArgMax<axis = 1, keepdims = 0>(x)"),
    "batch in the middle": (FLOAT, "y = Transpose<perm = [1, 0, 2]>(x)"),
    "constant": (FLOAT, "y = Neg(patch)"),
    "divisor": (INT, "y = Mod(four, x)"),
    "sequence": (FLOAT, "y = SplitToSequence<axis = 1>(x)"),
    "input that is dynamic already": (f"{FLOAT}, float[batch, 2, 2] z", "y = Add(x, z)"),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_model_that_keeps_its_rows_apart_is_freed(case):
    graph = graph_of(*RIGHT[case])
    graph.free_batch()
    assert graph.inputs[0].shape[0] == "batch"


def test_a_class_that_rounding_decides_is_no_fault():
    # The columns differ by less than the sums' rounding, which depends on the count of rows.
    weights = random(300, 1) + 1e-7 * random(300, 40)
    graph = graph_of("float[1, 5, 300] x", "p = MatMul(x, w) y = ArgMax<axis = 2>(p)", w=weights)
    graph.free_batch()
    assert graph.outputs[0].shape == ("batch", 5, 1)


def test_samples_serve_where_made_up_inputs_do_not():
    graph = graph_of("float[1, 12] x, int64[3] sizes", "y = Reshape(x, sizes)")
    check_refused(graph, "give samples", graph.free_batch)
    graph.free_batch(samples=[{"sizes": [-1, 3, 4]}])
    x = random(4, 12)
    y = tg.Session(graph).run({"x": x, "sizes": [-1, 3, 4]})["y"]
    np.testing.assert_array_equal(y, x.reshape(4, 3, 4))


def test_a_model_that_cannot_be_checked_is_refused():
    graph = graph_of(FLOAT, "y = com.microsoft.Unheard(x)")
    check_refused(graph, "cannot be run to check it: .*Unheard", graph.free_batch)
    graph = graph_of(FLOAT, "z = Sub(x, x) y = Div(z, z)")
    check_refused(graph, "output 'y' has no finite number", graph.free_batch)
