"""Convolutions that are not summed window by window, against direct sums in float64."""

import itertools

import numpy as np
import pytest

import tensorgraft as tg
from harness import Const, assert_close, check_op, parse_model, random, run_onnxruntime

f32, f64 = np.float32, np.float64


def filters(*shape):
    return random(*shape) / f32(np.prod(shape[1:]) ** 0.5)


def taps_of(kernel, sizes, strides, dilations):
    """Each tap, and what it reaches of the larger image from `sizes` positions in the smaller."""
    for tap in itertools.product(*map(range, kernel)):
        steps = zip(tap, sizes, strides, dilations, strict=True)
        yield (..., *tap), (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in steps))


def convolved(x, w, pads, strides, dilations, group=1):
    axes = x.ndim - 2
    x = np.pad(f64(x), [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)])
    steps = zip(x.shape[2:], w.shape[2:], strides, dilations, strict=True)
    sizes = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in steps]
    x, w = x.reshape(len(x), group, -1, *x.shape[2:]), f64(w).reshape(group, -1, *w.shape[1:])
    taps = taps_of(w.shape[3:], sizes, strides, dilations)
    y = sum(np.einsum("ngc...,goc->ngo...", x[reach], w[tap]) for tap, reach in taps)
    return y.reshape(len(x), -1, *sizes)


def spread(x, w, pads, strides, dilations, output_padding):
    steps = zip(x.shape[2:], w.shape[2:], strides, dilations, output_padding, strict=True)
    y = np.zeros((len(x), w.shape[1], *((n - 1) * s + (k - 1) * d + 1 + p for n, k, s, d, p in steps)))
    for tap, reach in taps_of(w.shape[2:], x.shape[2:], strides, dilations):
        y[reach] += np.einsum("nc...,co->no...", f64(x), f64(w[tap]))
    return y[(..., *(slice(pads[i], n - pads[i + x.ndim - 2]) for i, n in enumerate(y.shape[2:])))]


def results_of(body, feeds, constants):
    """With fixed sizes and with symbolic ones. Each count of threads cuts the work in another way."""
    for threads, is_fixed in [(1, True), (2, False), (5, True)]:
        sizes = {
            name: [n if is_fixed or i == 1 else f"size{i}{name}" for i, n in enumerate(value.shape)]
            for name, value in feeds.items()
        }
        declared = ", ".join(f"float[{', '.join(map(str, sizes[name]))}] {name}" for name in feeds)
        model = parse_model(f"g ({declared}) => (y) {{ {body} }}", **constants)
        yield tg.Session(model, threads=threads).run(feeds)["y"]


def window_of(axes, given):
    window = {"pads": [0] * 2 * axes, "strides": [1] * axes, "dilations": [1] * axes} | given
    return window, ", ".join(f"{name} = {value}" for name, value in window.items())


def check_conv(x, w, **given):
    window, text = window_of(x.ndim - 2, given)
    with np.errstate(all="ignore"):
        expected = f32(convolved(x, w, **window))
    for y in results_of(f"y = Conv <{text}> (x, w)", {"x": x}, {"w": w}):
        assert_close(y, expected, 2e-5, 2e-5)
        assert not y[expected == 0].any()


def check_whole_layer(x, w, activation="Tanh", **given):
    window, text = window_of(x.ndim - 2, given)
    sums = convolved(x, w, **window)
    b, r = random(len(w)), random(*sums.shape)
    sums += b.reshape(-1, *[1] * (x.ndim - 2)) + r
    expected = f32(np.tanh(sums) if activation == "Tanh" else np.maximum(sums, 0))
    body = f"c = Conv <{text}> (x, w, b) s = Add(c, r) y = {activation}(s)"
    for y in results_of(body, {"x": x, "r": r}, {"w": w, "b": b}):
        assert_close(y, expected, 2e-5, 2e-5)


@pytest.mark.parametrize("taps", [3, 4, 5, 6, 7, 8, 9, 11, 14])
@pytest.mark.parametrize(("inputs", "outputs", "dilation"), [(16, 16, 1), (19, 70, 3), (40, 24, 2)])
def test_a_long_line(taps, inputs, outputs, dilation):
    x, w = random(2, inputs, 403), filters(outputs, inputs, taps)
    check_whole_layer(x, w, ["Tanh", "Relu"][taps % 2], dilations=[dilation], pads=[taps - 1, 1])


@pytest.mark.parametrize(
    ("size", "kernel", "window"),
    [
        ((21, 30), (5, 5), {"pads": [2, 2, 2, 2]}),
        ((23, 19), (7, 1), {"pads": [3, 0, 3, 0]}),
        ((30, 31), (2, 3), {"strides": [2, 1], "pads": [3, 0, 0, 1]}),
        ((31, 30), (3, 3), {"strides": [1, 2], "dilations": [2, 3], "pads": [2, 2, 2, 2]}),
        ((5, 9, 15), (3, 3, 3), {"pads": [1] * 6}),
        ((6, 15, 4), (2, 5, 1), {"pads": [1, 2, 0, 0, 2, 0]}),
    ],
)
def test_lines_of_an_image(size, kernel, window):
    check_whole_layer(random(2, 20, *size), filters(36, 20, *kernel), **window)


@pytest.mark.parametrize(("size", "dilations"), [((25, 31), [2, 2]), ((33, 17), [4, 1]), ((23, 37), [3, 4])])
def test_a_dilated_3x3_convolution(size, dilations):
    x = random(1, 32, *size)
    x[0, :, 7:, 9:] = 0
    check_whole_layer(x, filters(33, 32, 3, 3), dilations=dilations, pads=dilations * 2)


@pytest.mark.parametrize("spike", [1e4, -1e9, 3e38, np.inf, np.nan])
@pytest.mark.parametrize(("size", "kernel"), [((301,), (3,)), ((301,), (6,)), ((17, 19), (3, 5))])
def test_a_spike_stays_in_its_windows(spike, size, kernel):
    x = random(1, 17, *size)
    x.reshape(17, -1)[16, [0, 50, 101, 152, 203, -1]] = spike
    w = filters(18, 17, *kernel)
    w[:, 16] = np.abs(w[:, 16]) + f32(0.01)
    check_conv(x, w, pads=[2] * 2 * len(size))


@pytest.mark.parametrize("scale", [1, 1e-20])
def test_silence_gives_exactly_zero(scale):
    x = np.zeros((1, 16, 400), f32)
    x[..., 101:203] = scale * random(16, 102)
    check_conv(x, filters(16, 16, 7), dilations=[2])


def test_whole_filters_along_a_line_are_exact():
    x, w = f32(random(1, 16, 400) > 0), np.round(3 * random(16, 16, 5))
    for y in results_of("y = Conv(x, w)", {"x": x}, {"w": w}):
        np.testing.assert_array_equal(y, convolved(x, w, [0, 0], [1], [1]))


@pytest.mark.parametrize(("dilation", "stride"), [(7, 1), (13, 1), (40, 1), (14, 2)])
def test_taps_that_lie_mostly_in_the_padding(dilation, stride):
    x, w = random(2, 64, 11, 26), filters(70, 64, 3, 3)
    check_whole_layer(x, w, dilations=[dilation] * 2, strides=[stride] * 2, pads=[dilation] * 4)


@pytest.mark.parametrize("group", [1, 64])
def test_an_infinite_weight_on_the_padding_gives_nan(group):
    w = filters(64, 64 // group, 3, 3)
    w[3, 0, 0, 0] = np.inf
    dilation = 20 if group == 1 else 1
    check_conv(random(1, 64, 5, 14), w, group=group, dilations=[dilation] * 2, pads=[dilation] * 4)


@pytest.mark.parametrize("channels", [8, 13, 100])
@pytest.mark.parametrize(
    ("kernel", "stride"), [((33,), 1), ((10,), 2), ((3, 3), 1), ((5, 1), 2), ((6, 13), 1)]
)
def test_depthwise_windows_of_any_width(channels, kernel, stride):
    x, w = random(2, channels, *[6, 45][-len(kernel) :]), filters(channels, 1, *kernel)
    check_whole_layer(x, w, group=channels, strides=[stride] * len(kernel), pads=[k // 2 for k in kernel] * 2)


@pytest.mark.parametrize(("outputs", "inputs", "kernel"), [(128, 130, 3), (123, 33, 2), (70, 2100, 1)])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 0, 1]])
def test_filters_that_are_fed_to_a_small_image(outputs, inputs, kernel, order):
    x, w, b = random(2, inputs, 5, 6), filters(outputs, inputs, kernel, kernel), random(outputs)
    expected = f32(convolved(x, w, [1] * 4, [1, 2], [1, 1]) + b[:, None, None])
    body = f"w = Transpose <perm = {order}> (t) y = Conv <pads = [1, 1, 1, 1], strides = [1, 2]> (x, w, b)"
    for y in results_of(body, {"x": x, "t": w.transpose(np.argsort(order)).copy()}, {"b": b}):
        assert_close(y, expected, 2e-5, 2e-5)


@pytest.mark.parametrize("outputs", [1, 2, 3, 4, 5])
def test_a_last_layer_with_few_outputs(outputs):
    check_whole_layer(random(1, 75, 9, 11), filters(outputs, 75, 5, 5), pads=[2] * 4)


@pytest.mark.parametrize("seed", range(40))
def test_a_transposed_convolution(seed):
    rng = np.random.default_rng(seed)
    size = [(700,), (9,), (23, 21), (3, 150), (4, 5), (7, 5, 9)][seed % 6]
    kernel, strides, dilations = (rng.integers(1, most, len(size)).tolist() for most in (5, 4, 3))
    given = {"strides": strides, "dilations": dilations, "output_padding": rng.integers(0, strides).tolist()}
    window, text = window_of(len(size), given | {"pads": rng.integers(0, 2, 2 * len(size)).tolist()})
    inputs, outputs = int(rng.choice([8, 24, 49])), int(rng.choice([1, 3, 24, 37]))
    x, w = random(int(rng.choice([1, 3])), inputs, *size), filters(inputs, outputs, *kernel)
    b = random(outputs, *[1] * len(size))
    expected = spread(x, w, **window)
    body = f"y = ConvTranspose <{text}> (x, w)"
    if seed % 4 > 0:
        body = f"c = ConvTranspose <{text}> (x, w) s = Add(c, b) y = Tanh(s)"
        expected = np.tanh(expected + b)
    for y in results_of(body, {"x": x}, {"w": w, "b": b}):
        assert_close(y, f32(expected), 2e-5, 2e-5)


def test_a_transposed_convolution_multiplies_no_padding():
    x, w = random(1, 8, 6), filters(8, 2, 3)
    x[0, 1, 4], w[0, 0, 0] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = f32(spread(x, w, [0, 0], [2], [1], [0]))
    for y in results_of("y = ConvTranspose <strides = [2]> (x, w)", {"x": x}, {"w": w}):
        assert_close(y, expected)


def test_a_transposed_convolution_of_no_images():
    model = parse_model(
        "g (float[n, 8, 6] x) => (y) { c = ConvTranspose(x, w) y = Relu(c) }", w=filters(8, 2, 3)
    )
    assert tg.Session(model).run({"x": random(0, 8, 6)})["y"].shape == (0, 2, 8)


@pytest.mark.parametrize("length", [70, 433])
def test_pointwise_layers_deep_enough_to_pair_their_terms(length):
    x, widen, narrow = random(1, 128, length), filters(256, 128, 1), filters(128, 256, 1)
    x[0, :, 5], x[0, 3, 9] = 0, np.nan
    expected = f32(f64(narrow[..., 0]) @ np.tanh(f64(widen[..., 0]) @ x))
    body = "c = Conv(x, widen) e = Tanh(c) y = Conv(e, narrow)"
    for y in results_of(body, {"x": x}, {"widen": widen, "narrow": narrow}):
        assert_close(y, expected, 2e-5, 2e-5)
        assert not y[0, :, 5].any()


GATED = "a = GlobalAveragePool(x) s = Sigmoid(a) m = Mul(s, x)"
WIDENED = "c = Conv(m, widen, b) e = Tanh(c) p = Conv(e, narrow)"


@pytest.mark.parametrize("shape", [(1, 20, 3, 4), (3, 20, 23, 19), (5, 20, 301)])
@pytest.mark.parametrize(
    ("body", "nodes"),
    [
        (f"m = Identity(x) {WIDENED} y = Add(p, x)", 4),
        (f"{GATED} {WIDENED} y = Add(p, m)", 5),
        (f"{GATED} {WIDENED} y = Add(p, x)", 5),
        (f"{GATED} y = Conv(m, widen, b)", 2),
        (f"{GATED} {WIDENED} y = Sub(p, m)", 3),
    ],
)
def test_a_pointwise_block_is_one_step(shape, body, nodes):
    ones = [1] * (len(shape) - 2)
    weights = {"widen": filters(70, 20, *ones), "narrow": filters(20, 70, *ones), "b": random(70)}
    model = parse_model(f"g (float[n, {', '.join(map(str, shape[1:]))}] x) => (y) {{ {body} }}", **weights)
    for node in model.graph.node:
        node.name = node.output[0]
    feeds = {"x": random(*shape)}
    expected = run_onnxruntime(model, feeds)[0]
    for threads in (1, 2, 5):
        session = tg.Session(model, threads=threads)
        assert_close(session.run(feeds)["y"], expected, 2e-5, 2e-5)
    (step,) = [step for step in session.profile(feeds).steps if step.flops > 0]
    assert len(step.nodes) == nodes


@pytest.mark.parametrize("kernel", [(3,), (7,), (3, 3), (5, 5)])
def test_fixed_point_filters_give_exact_sums(kernel):
    x = np.round(random(1, 32, *[40 if len(kernel) == 2 else 900] * len(kernel)) * 60)
    w = (np.round(random(32, 32, *kernel) * 8) + np.float32(0.5)) / 64
    windows = np.lib.stride_tricks.sliding_window_view(x[0], kernel, range(1, x.ndim - 1))
    sums = np.tensordot(w.astype(float), windows, (range(1, w.ndim), [0, *range(-len(kernel), 0)]))
    check_op("Conv", [x, Const(w)], sums[None].astype(np.float32), rtol=0, atol=0)
