"""Fixing a dimension, and freeing a batch size."""

import numpy as np
import pytest
from edit_models import HIDDEN, X, check_graph, check_refused, dense

import tensorgraft as tg
from harness import parse_model, random, run_onnxruntime


def test_fix_dimension():
    graph = dense()
    check_refused(
        graph, "no input has a dimension named 'm'; the nearest is 'n'", graph.fix_dimension, "m", 2
    )
    graph.fix_dimension("n", 2)
    assert (graph.inputs[0].shape, graph.value("hidden").shape, graph.outputs[0].shape) == (
        (2, 4),
        (2, 3),
        (2, 3),
    )
    check_graph(graph, {"x": X}, -HIDDEN)


def through(*steps, batch=1):
    """x of [batch, 6, 8] is reshaped to each list or transposed by each tuple, with a Softmax after each."""
    lines, targets = [], {}
    for i, step in enumerate(steps):
        if isinstance(step, list):
            targets[f"to{i}"] = np.array(step)
            lines.append(f"m{i} = Reshape(v{i}, to{i})")
        else:
            lines.append(f"m{i} = Transpose<perm = {list(step)}>(v{i})")
        lines.append(f"v{i + 1} = Softmax(m{i})")
    body = f"v0 = Neg(x) {' '.join(lines)} y = Neg(v{len(steps)})"
    return parse_model(f"g (float[{batch}, 6, 8] x) => (float[{batch}, ?, ?] y) {{ {body} }}", **targets)


BAKED = {
    "heads": through([1, 6, 2, 4], (0, 2, 1, 3), [2, 6, 4], [1, 2, 6, 4], [1, -1, 8]),
    "rows": through([6, 8], [1, 6, 8]),
    "sequence first": through((1, 0, 2), [6, 2, 4], [6, 1, 8], [6, 8], [6, 1, 8], (1, 0, 2)),
    "batch of two": through([4, 3, 8], [2, 3, 16], batch=2),
    "class token": parse_model(
        "g (float[1, 6, 8] x) => (float[1, 7, 8] y) { y = Concat<axis = 1>(token, x) }", token=random(1, 1, 8)
    ),
    "resize": parse_model(
        'g (float[1, 6, 8] x) => (float[1, 6, 16] y) { y = Resize(x, "", "", to) }', to=[1, 6, 16]
    ),
    "expand": parse_model(
        "g (float[2, 6, 8] x) => (float[2, 6, 3] y) { m = ReduceMax(x, last) y = Expand(m, to) }",
        last=[2],
        to=[2, 6, 3],
    ),
    **{
        f"{name} of length {length}": parse_model(
            f"g (float[1, {length}, 8] x) => (float[1, ?, ?] y) {{ rows = Reshape(x, flat) {rest} }}",
            flat=[-1, 8],
            picks=[[4, 0, -1]],
            to=[1, -1, 4],
        )
        for length in (6, "s")
        for name, rest in [("picks", "y = Gather(rows, picks)"), ("rows", "e = Exp(rows) y = Reshape(e, to)")]
    },
    "dynamic length": parse_model(
        "g (float[1, s, 8] x) => (float[1, ?, 4] y) { y = Reshape(x, to) }", to=[1, -1, 4]
    ),
}


@pytest.mark.parametrize("case", BAKED)
def test_a_freed_batch_gives_what_separate_runs_do(case):
    graph = tg.load(BAKED[case])
    batch = graph.inputs[0].shape[0]
    graph.free_batch()
    assert graph.inputs[0].shape[0] == graph.outputs[0].shape[0] == "batch"
    x = random(3 * batch, 6, 8)
    expected = np.concatenate([run_onnxruntime(BAKED[case], {"x": part})[0] for part in np.split(x, 3)])
    check_graph(graph, {"x": x}, expected)


def test_a_batch_that_cannot_be_freed():
    graph = tg.load(parse_model("g (float[2, 4] x) => (float[2, 4] y) { [shift] y = Add(x, rows) }", rows=X))
    check_refused(graph, "at a batch of 3, shift: cannot broadcast", graph.free_batch)


def test_baked_indices_of_rows_are_not_freed_in_silence():
    text = (
        "g (float[1, 4] x) => (float[4, 1] y) { flat = Flatten<axis = 2>(x) [pick] y = Gather(flat, rows) }"
    )
    graph = tg.load(parse_model(text, rows=[3, 2, 1, 0]))
    check_refused(graph, "pick: it still picks the rows of the old batch", graph.free_batch)
