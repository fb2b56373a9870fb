"""A small model for each kind of fault that fuzzing, or reading beside it, has found."""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import ENGINES, Const, check_error, check_op, check_op_error, op_model, parse_model, random

X = random(1, 2, 2)


def test_a_graph_attribute_cannot_switch_off_an_operators_checks():
    body = onnx.parser.parse_graph("g () => (r) { r = Constant<value_int = 1>() }")
    check_error(*op_model("MatMul", [X, random(3, 3)], extra=body), "takes no graph attribute 'extra'")
    check_error(*op_model("MaxUnpool", [X[0], X], kernel_shape=[1], pads=body), "must have rank 3")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("s = MatMul(x) p = Softmax(s) y = MatMul(p, x)", r"MatMul\(s\): MatMul takes 2 inputs but has 1"),
        ("p = Softmax() y = MatMul(p, x)", "Softmax takes 1 input but has 0"),
        ('y = tensorgraft.FusedAttention("", x, x)', "input 0 of FusedAttention cannot be left out"),
    ],
)
def test_optimising_a_node_that_lacks_an_input(nodes, message):
    graph = tg.load(parse_model(f"g (float[1, 2, 2] x) => (y) {{ {nodes} }}"))
    with pytest.raises(tg.InvalidModelError, match=message):
        tg.optimize(graph, fuse=True)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_window_that_is_nearly_all_padding(op):
    whole = X.max(-1, keepdims=True) if op == "MaxPool" else X.mean(-1, keepdims=True)
    check_op(op, [X], whole.repeat(2, -1), kernel_shape=[100_001], auto_pad="SAME_UPPER")
    check_op_error(op, [X], "by over 1048576 elements", kernel_shape=[2**30], auto_pad="SAME_UPPER")


def empty(*shape):
    return np.zeros(shape, np.float32)


TREE = {"nodes_featureids": [0], "nodes_modes": ["LEAF"], "domain": "ai.onnx.ml", "target_weights": [1.0]}
TREE |= {f"nodes_{name}ids": [0] for name in ("tree", "node", "truenode", "falsenode")}
TREE |= {f"target_{name}ids": [0] for name in ("", "tree", "node")} | {"nodes_values": [0.0]}
ROI = [random(1, 1, 4, 4), np.float32([[0, 0, 3, 3]]), np.int64([0])]
GREEDY = {
    "an empty axis to split": ("SplitToSequence", [empty(2**32, 0)], {}),
    "an empty signal": ("STFT", [empty(0, 2**32, 1), Const(np.int64(1))], {}),
    "an empty axis to sort": ("Unique", [empty(2**32, 0)], {"axis": 0}),
    "many parts": ("SplitToSequence", [np.zeros(500_000, bool)], {}),
    "many targets": ("TreeEnsembleRegressor", [X[0]], {"n_targets": 2**31 - 1, **TREE}),
    "wide padding": ("MaxPool", [X], {"kernel_shape": [1], "pads": [2**31 - 1] * 2}),
    "taps on many axes": (
        "GridSample",
        [random(*[1] * 32), empty(*[1] * 31, 30)],
        {"mode": "cubic", "padding_mode": "border"},
    ),
    "many samples": ("RoiAlign", ROI, {"mode": "max", "sampling_ratio": 20_000}),
    "long text": ("StringConcat", [np.array(["a" * 100_000], object), np.full(1000, "b", object)], {}),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", GREEDY)
def test_a_kernels_own_tables_meet_the_memory_limit(case, engine):
    op, inputs, attributes = GREEDY[case]
    model, feeds = op_model(op, inputs, **attributes)
    with pytest.raises(tg.MemoryLimitError):
        tg.Session(model, engine=engine).run(feeds, memory_limit=2_000_000)


ENDLESS = {
    "Einsum": ([random(1000)] * 4, {"equation": "a,b,c,d->"}),
    "RoiAlign": (ROI, {"output_height": 100_000, "sampling_ratio": 1_000_000}),
}


@pytest.mark.parametrize("op", ENDLESS)
def test_one_long_sum_meets_the_timeout(op):
    model, feeds = op_model(op, ENDLESS[op][0], **ENDLESS[op][1])
    with pytest.raises(tg.TimeLimitError):
        tg.Session(model, engine="reference").run(feeds, timeout=0.05)
