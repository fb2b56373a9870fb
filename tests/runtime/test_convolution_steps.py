"""Convolutions that share a step or have a kernel of their own, against ONNX Runtime."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import (
    Const,
    assert_close,
    check_error,
    check_model,
    check_op,
    parse_model,
    random,
    run_onnxruntime,
)

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def filters(*shape):
    return random(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


def check_threads(model, feeds):
    """Each count of threads cuts the work in another way. Returns the steps."""
    expected = run_onnxruntime(model, feeds)
    for threads in (1, 2, 3, 16):
        session = tg.Session(model, threads=threads)
        for actual, wanted in zip(session.run(feeds).values(), expected, strict=True):
            assert_close(actual, wanted, **CLOSE, label=f"{threads} threads")
    return [step for step in session.profile(feeds).steps if step.flops > 0]


@pytest.mark.parametrize("seed", range(48))
def test_a_separable_block_is_one_step(seed):
    rng = np.random.default_rng(seed)
    before = ["pointwise", "pointwise", "first", None][seed % 4]
    wide = int(rng.choice([16, 40, 70, 144, 200]))
    inputs = {"pointwise": 11, "first": 3, None: wide}[before]
    kernel = [int(rng.integers(1, 6)), int(rng.choice([3, 5, 7]))]
    strides = [int(rng.integers(1, 5)), int(rng.integers(1, 3))]
    size = [(7, 7), (40, 61), (9, 300), (14, 14)][rng.integers(4)]
    activation = rng.choice(["Relu", "Tanh", "HardSwish"])
    constants = {"d": filters(wide, 1, *kernel), "b": random(wide)}
    text = "e = Identity(x)"
    if before == "pointwise":
        constants["w"] = filters(wide, inputs, 1, 1)
        text = f"c = Conv(x, w, b) e = {activation}(c)"
    elif before == "first":
        constants["w"] = filters(wide, inputs, 3, 3)
        text = f"c = Conv <strides = [2, {1 + seed % 3 % 2}], pads = [4, 3, 1, 4]> (x, w) e = {activation}(c)"
    text += (
        f" f = Conv <group = {wide}, strides = {strides}, pads = {rng.integers(0, 7, 4).tolist()}> (e, d, b)"
    )
    if before is None or rng.random() < 0.7:
        constants["p"] = filters(24, wide, 1, 1)
        text += f" g = {activation}(f) y = Conv(g, p)"
    else:
        text += f" y = {activation}(f)"
    model = parse_model(f"g (float[n, {inputs}, h, w_] x) => (y) {{ {text} }}", **constants)
    assert len(check_threads(model, {"x": random(int(rng.choice([1, 1, 3])), inputs, *size)})) == 1


def inverted_residual(outputs, tail="p = Conv(g, narrow) y = Add(p, x)"):
    text = f"""g (float[n, 24, h, w] x) => ({outputs}) {{
        c = Conv(x, widen, b) e = Relu(c)
        f = Conv <group = 144, pads = [1, 1, 1, 1]> (e, d, b) g = Relu(f) {tail} }}"""
    weights = {"widen": filters(144, 24, 1, 1), "d": filters(144, 1, 3, 3), "narrow": filters(24, 144, 1, 1)}
    return parse_model(text, b=random(144), **weights)


@pytest.mark.parametrize("size", [(1, 1), (5, 6), (57, 50)])
@pytest.mark.parametrize(("outputs", "steps"), [("y", 1), ("y, e", 2), ("y, g", 2), ("y, e, g", 3)])
def test_a_wide_image_that_is_read_elsewhere_is_kept(size, outputs, steps):
    assert len(check_threads(inverted_residual(outputs), {"x": random(2, 24, *size)})) == steps


@pytest.mark.parametrize("size", [(1, 3), (3, 50), (7, 7)])
@pytest.mark.parametrize("wide", [261, 500])
def test_slices_of_a_small_wide_image_add_up(size, wide):
    text = f"""g (float[1, 150, h, w] x) => (y) {{
        e = Conv(x, widen) f = Conv <group = {wide}, pads = [1, 1, 1, 1]> (e, d)
        p = Conv(f, narrow, b) s = Add(p, x) y = Tanh(s) }}"""
    weights = {
        "widen": filters(wide, 150, 1, 1),
        "narrow": filters(150, wide, 1, 1),
        "d": filters(wide, 1, 3, 3),
    }
    assert len(check_threads(parse_model(text, b=random(150), **weights), {"x": random(1, 150, *size)})) == 1


def test_a_block_that_ends_with_a_residual_of_its_depthwise_convolution():
    text = """g (float[1, 8, 9, 10] x, float[1, 150, 9, 10] r) => (y) {
        e = Conv(x, w) f = Conv <group = 150, pads = [2, 2, 2, 2]> (e, d) s = Add(f, r) y = Conv(s, p) }"""
    model = parse_model(text, w=filters(150, 8, 1, 1), d=filters(150, 1, 5, 5), p=filters(20, 150, 1, 1))
    assert len(check_threads(model, {"x": random(1, 8, 9, 10), "r": random(1, 150, 9, 10)})) == 2


def test_the_profile_names_every_node_of_a_block():
    model = inverted_residual("y")
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    (step,) = check_threads(model, {"x": random(1, 24, 4, 4)})
    assert sorted(step.nodes) == sorted(node.name for node in model.graph.node)
    assert step.flops == 2 * 16 * 144 * (24 + 9 + 24)


def test_an_error_in_a_block_names_its_node():
    text = "g (float[1, 8, h, w] x) => (y) { e = Conv(x, widen) f = Conv <group = 16> (e, d) y = Conv(f, p) }"
    model = parse_model(text, widen=filters(16, 8, 1, 1), d=filters(16, 1, 5, 5), p=filters(16, 16, 1, 1))
    model.graph.node[1].name = "depthwise"
    check_error(model, {"x": random(1, 8, 3, 3)}, "depthwise.*a window of size 5 does not fit")


@pytest.mark.parametrize("outputs", [1, 16, 21, 70])
@pytest.mark.parametrize(
    ("size", "kernel", "attributes"),
    [
        ((600,), (10,), {"strides": [2], "pads": [30, 9]}),
        ((11, 37), (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        ((5, 9), (3, 3), {"dilations": [1, 2], "pads": [4, 2, 0, 2]}),
        ((3, 4, 24), (2, 3, 1), {}),
    ],
)
def test_a_first_layer(outputs, size, kernel, attributes):
    inputs = [random(2, 3, *size), Const(filters(outputs, 3, *kernel)), Const(random(outputs))]
    check_op("Conv", inputs, **attributes, **CLOSE)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize(
    ("groups", "inputs", "outputs"),
    [
        (9, 4, 4),
        (5, 8, 8),
        (17, 1, 2),
        (18, 1, 3),
        (6, 3, 3),
        (8, 4, 2),
        (3, 24, 24),
        (2, 9, 70),
        (1, 50, 1),
        (1, 64, 3),
        (1, 33, 40),
        (1, 26, 24),
        (1, 48, 13),
        (4, 16, 16),
        (2, 8, 140),
    ],
)
def test_narrow_and_grouped_filters(groups, inputs, outputs, kernel, constant):
    channels = groups * outputs
    w = {"w": filters(channels, inputs, kernel, kernel), "b": random(channels)}
    feeds = {"x": random(2, groups * inputs, 19, 21), "r": random(2, channels, 19, 21)} | (
        {} if constant else w
    )
    declared = ", ".join(f"float{list(value.shape)} {name}" for name, value in feeds.items())
    text = f"""g ({declared}) => (y) {{
        c = Conv <group = {groups}, pads = {[kernel // 2] * 4}> (x, w, b) s = Add(c, r) y = Relu(s) }}"""
    assert len(check_threads(parse_model(text, **(w if constant else {})), feeds)) == 1


def test_threads_divide_the_groups_of_a_small_image():
    model = parse_model(
        "g (float[1, 160, 5, 6] x) => (y) { y = Conv <group = 5> (x, w) }", w=filters(160, 32, 3, 3)
    )
    check_threads(model, {"x": random(1, 160, 5, 6)})


@pytest.mark.parametrize("dilation", [2, 3, 9])
@pytest.mark.parametrize("length", [20, 83, 700])
def test_a_dilated_depthwise_convolution(dilation, length):
    text = f"""g (float[2, 40, {length}] x) => (y) {{
        c = Conv <group = 40, dilations = [{dilation}], pads = [{dilation - 1}, {3 * dilation + 1}]> (x, w)
        y = Add(c, x) }}"""
    check_threads(parse_model(text, w=filters(40, 1, 5)), {"x": random(2, 40, length)})


@pytest.mark.parametrize("shape", [(1, 24, 70, 50), (3, 7, 9, 11), (3, 500, 2, 1), (2, 600, 3, 3)])
def test_squeezing_and_exciting(shape):
    text = f"""g (float{list(shape)} x) => (y) {{
        c = Conv(x, w) a = GlobalAveragePool(c) m = GlobalMaxPool(c)
        s = Mul(c, a) t = Sub(s, m) y = Add(t, b) }}"""
    model = parse_model(text, w=filters(shape[1], shape[1], 1, 1), b=random(shape[1], 1, 1))
    check_threads(model, {"x": random(*shape)})


@pytest.mark.parametrize("pool", ["GlobalMaxPool", "MaxPool <kernel_shape = [9, 9]>"])
def test_a_maximum_keeps_a_nan(pool):
    x = random(1, 30, 30, 20)
    x[0, 4, 7, 3] = np.nan
    model = parse_model(
        f"g (float[1, 30, 30, 20] x) => (y) {{ t = Transpose <perm = [0, 3, 1, 2]> (x) y = {pool}(t) }}"
    )
    size = (30, 30) if pool == "GlobalMaxPool" else (9, 9)
    windows = np.lib.stride_tricks.sliding_window_view(x.transpose(0, 3, 1, 2), size, (2, 3))
    check_model(model, {"x": x}, windows.max((4, 5)))


def test_a_nan_stays_in_its_group():
    x = random(1, 32, 5, 5)
    x[0, 5, 2, 2] = np.nan
    check_op("Conv", [x, Const(filters(32, 4, 3, 3))], group=8, pads=[1, 1, 1, 1], **CLOSE)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_filters_that_change_between_runs(op):
    text = f"""g (float[1, 20, 9, 8] x, float[3, 2, 20, 20] t) => (y) {{
        w = Transpose <perm = [3, 2, 0, 1]> (t) y = {op} <strides = [2, 1]> (x, w) }}"""
    model = parse_model(text)
    session = tg.Session(model)
    for seed in range(2):
        feeds = {"x": random(1, 20, 9, 8), "t": random(3, 2, 20, 20, seed=seed) / 10}
        assert_close(session.run(feeds)["y"], run_onnxruntime(model, feeds)[0], **CLOSE)


@pytest.mark.parametrize(
    ("attributes", "scales"),
    [
        ('mode = "nearest", coordinate_transformation_mode = "asymmetric"', [1, 1, 2, 3]),
        ('mode = "linear", coordinate_transformation_mode = "align_corners"', [1, 1, 2, 1.5]),
        ('mode = "linear", antialias = 1', [1, 1, 0.4, 0.7]),
        ('mode = "cubic"', [1, 1, 1, 2.5]),
        ('mode = "nearest"', [2, 1, 1, 1]),
        ('mode = "nearest"', [1, 2, 1, 2]),
        ('mode = "nearest", nearest_mode = "floor"', [1, 1.04, 2, 2]),
    ],
)
def test_resizing_a_channels_last_image(attributes, scales):
    text = f"g (float[n, 21, 9, 10] x) => (y) {{ c = Conv(x, w) y = Resize <{attributes}> (c, , scales) }}"
    model = parse_model(text, w=filters(21, 21, 1, 1), scales=np.float32(scales))
    check_model(model, {"x": random(2, 21, 9, 10)}, **CLOSE)
