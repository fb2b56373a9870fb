"""Fast kernels and folds beside huge values, NaNs, exact zeros, large means and long sums."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import Const, assert_close, check_model, check_op, op_model, parse_model, random, run

f32, f64 = np.float32, np.float64
EXTREMES = [np.nan, np.inf, -np.inf, 3e38, -1e30]


def convolved(x, w):
    padded = np.pad(x.astype(f64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(all="ignore"):
        return f32(np.einsum("nchwij,ocij->nohw", windows, w.astype(f64)))


def check_conv(x, w, tolerance=2e-5):
    for filters in (Const(w), w):
        check_op("Conv", [x, filters], convolved(x, w), pads=[1] * 4, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("spike", [1e3, 1e6, -1e9, 3e38, np.inf, np.nan])
@pytest.mark.parametrize("place", [(0, 0), (8, 11), (29, 26)])
def test_a_3x3_convolution_keeps_a_spike_to_its_windows(spike, place):
    x = random(1, 33, 30, 27)
    x[(0, 32, *place)] = spike
    check_conv(x, random(40, 33, 3, 3) / 17)


def test_a_spike_beside_a_large_channel_with_small_weights():
    x, w = random(1, 32, 28, 28), random(32, 32, 3, 3) / 17
    x[0, 0] *= 1e7
    w[:, 0] /= 1e7
    x[0, 1, 9, 9] = 1e6
    check_conv(x, w)


@pytest.mark.parametrize("size", [1, 1e-20])
def test_a_window_of_zeros_gives_exactly_zero(size):
    x, w = np.zeros((1, 32, 28, 28), f32), random(32, 32, 3, 3)
    x[..., 5:14, 6:15] = size * random(32, 9, 9)
    for filters in (Const(w), w):
        (y,) = run(*op_model("Conv", [x, filters], pads=[1] * 4))
        np.testing.assert_array_equal(y == 0, convolved(x, w) == 0)


def test_filters_that_count_or_pick_are_exact():
    x = f32(random(1, 32, 28, 28) > 0)
    check_conv(x, np.ones((32, 32, 3, 3), f32), tolerance=0)
    check_conv(x, np.eye(32, dtype=f32)[..., None, None] * f32([[0, 0.5, 0], [0, 0, 0], [0, 0.25, 0]]), 0)


def test_a_weight_of_nan_spoils_one_channel():
    w = random(32, 32, 3, 3) / 17
    w[3, 4, 1, 1] = np.nan
    check_conv(random(1, 32, 28, 28), w)


def test_a_huge_weight_on_the_padding_changes_nothing():
    x, w = random(1, 32, 28, 28), random(32, 32, 3, 3) / 17
    w[3, 4, 0, 0] = 1e9
    check_conv(x, w)


@pytest.mark.parametrize("wrap", [Const, np.asarray])
def test_an_infinite_weight_of_a_transposed_convolution_stays_where_it_reaches(wrap):
    x, w = f32([[[1, 2]]]), f32([[[np.inf, 3, 5]]])
    check_op("ConvTranspose", [x, wrap(w)], f32([[[np.inf, np.inf, 11, 10]]]))


@pytest.mark.parametrize("spike", [1e6, 1e30, np.inf])
def test_one_row_times_4_bit_weights_keeps_what_lies_beside_a_spike(spike):
    rng = np.random.default_rng(0)
    codes, scales, x = rng.integers(0, 16, (70, 3, 32), np.uint8), random(70, 3), random(1, 96)
    x[0, 40] = spike
    with np.errstate(invalid="ignore"):
        expected = f32(((codes - 8.0) * scales[..., None]).reshape(70, 96) * f64(x)).sum(1, f64)
    inputs = [x, Const(codes[..., ::2] | codes[..., 1::2] << 4), Const(scales)]
    sizes = {"K": 96, "N": 70, "bits": 4, "block_size": 32}
    check_op("MatMulNBits", inputs, f32(expected[None]), domain="com.microsoft", atol=1e-4, **sizes)


@pytest.mark.parametrize("queries", [1, 9])
def test_an_infinite_sink_gives_nan(queries):
    inputs = [random(queries, 4), random(4, 5), random(5, 2), *[None] * 6, f32(np.inf)]
    check_op("FusedAttention", inputs, np.full((queries, 2), np.nan, f32), domain="tensorgraft", opset=1)


def attended(scores, v):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return f32((weights / weights.sum(-1, keepdims=True)) @ v)


MASKINGS = {
    "Where(keep, p, fill)": lambda keep, p, fill: np.where(keep, p, fill),
    "Add(p, m)": lambda keep, p, fill: p + np.where(keep, 0, fill),
}


@pytest.mark.parametrize("masking", MASKINGS)
@pytest.mark.parametrize("fill", [-np.inf, -1e30])
@pytest.mark.parametrize(("queries", "keys"), [(1, 2), (3, 200), (20, 9), (70, 200)])
def test_a_masked_key_or_value_does_what_the_graph_says(masking, fill, queries, keys):
    text = f"""g (float[s,8] q, float[8,t] kt, float[t,4] v, bool[s,t] keep) => (y) {{
        p = MatMul(q, kt)  m = Where(keep, zero, fill)  a = {masking}  w = Softmax(a)  y = MatMul(w, v) }}"""
    model = parse_model(text, fill=f32(fill), zero=f32(0))
    keep = np.tri(queries, keys, dtype=bool)
    for name in ("kt", "v"):
        for extreme in (np.nan, np.inf, 1e35):
            feeds = {"q": random(queries, 8), "kt": random(8, keys), "v": random(keys, 4), "keep": keep}
            feeds[name][-1, -1] = extreme
            with np.errstate(all="ignore"):
                scores = MASKINGS[masking](keep, f64(feeds["q"]) @ feeds["kt"], fill)
                check_model(model, feeds, attended(scores, feeds["v"]))


@pytest.mark.parametrize("queries", [1, 20])
def test_a_tiny_weight_on_a_huge_value_counts(queries):
    q, kt, v = np.ones((queries, 1), f32), f32([[0, -80]]), f32([[1], [1e36]])
    check_op("FusedAttention", [q, kt, v], attended(f64(q) @ kt, v), domain="tensorgraft", opset=1)


@pytest.mark.parametrize("op", ["Gelu", "Relu", "Sigmoid", "Tanh", "Erf", "HardSwish", "Swish"])
def test_the_engines_agree_on_an_activation_of_extremes(op):
    model, feeds = op_model(op, [f32(EXTREMES)], opset=24)
    assert_close(run(model, feeds), run(model, feeds, "reference"), atol=0)


def normalised(x, axes):
    x = x - x.mean(axes, f64, keepdims=True)
    return f32(x / np.sqrt((x * x).mean(axes, keepdims=True) + f32(1e-5)))


@pytest.mark.parametrize(
    ("mean", "spread"), [(1234.567, 0), (1e8, 0), (2000, 1), (1e6, 0.1), (0, 1e25), (1e38, 1e36)]
)
def test_a_small_variance_beside_a_large_mean(mean, spread):
    x = f32(mean + spread * random(2, 19, 301))
    ones = np.ones(19, f32)
    check_op("LayerNormalization", [x, Const(np.ones(301, f32))], normalised(x, -1))
    text = """g (float[2,301,19] x) => (y) {
        t = Transpose<perm=[0,2,1]>(x)  y = InstanceNormalization(t, ones, zeros) }"""
    check_model(
        parse_model(text, ones=ones, zeros=0 * ones), {"x": x.swapaxes(1, 2).copy()}, normalised(x, -1)
    )


@pytest.mark.parametrize("layer", ["Identity(x)", "Conv(x, eye)", "Conv(x, eye, zeros)"])
@pytest.mark.parametrize(("mean", "variance"), [(1234.567, 0), (5000, 1), (-1e6, 0.01)])
def test_a_batch_normalization_with_a_large_mean(layer, mean, variance):
    x = f32(mean + np.sqrt(variance) * random(2, 8, 5))
    full = {"ones": 1, "zeros": 0, "mean": mean, "variance": variance}
    model = parse_model(
        f"g (float[2,8,5] x) => (y) {{ c = {layer} y = BatchNormalization(c, ones, zeros, mean, variance) }}",
        eye=np.eye(8, dtype=f32)[..., None],
        **{name: np.full(8, value, f32) for name, value in full.items()},
    )
    expected = f32((f64(x) - f32(mean)) / np.sqrt(f64(f32(variance)) + f32(1e-5)))
    optimized = tg.load(model)
    tg.optimize(optimized, fuse=True)
    for source in (model, optimized):
        check_model(source, {"x": x}, expected)


def test_a_bias_that_cancels_a_mean_is_not_scaled_or_added_to():
    x = f32(1234.567 + random(3, 8) / 100)
    for op, constant, apply in [("Mul", 300, np.multiply), ("Add", 1e-5, np.add)]:
        text = f"g (float[3,8] x) => (y) {{ p = MatMul(x, eye)  c = Add(p, bias)  y = {op}(c, constant) }}"
        constants = {
            "eye": np.eye(8, dtype=f32),
            "bias": np.full(8, -1234.567, f32),
            "constant": f32(constant),
        }
        expected = f32(apply(f64(x) + constants["bias"], constants["constant"]))
        check_model(parse_model(text, **constants), {"x": x}, expected, atol=1e-8)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("wrap", [Const, np.asarray])
def test_a_deep_product_keeps_its_small_terms(rows, wrap):
    a, b = np.full((rows, 300_000), 0.1, f32), np.ones((300_000, 2), f32)
    check_op("MatMul", [a, wrap(b)], f32(f64(a) @ b), rtol=2e-5)


def test_a_long_window_keeps_its_small_terms():
    x = np.full((1, 2, 100_001), 0.1, f32)
    check_op("AveragePool", [x], x[..., :2], kernel_shape=[100_000])


@pytest.mark.parametrize("queries", [1, 16])
def test_attention_over_many_keys_keeps_their_small_terms(queries):
    q, kt, v = np.zeros((queries, 1), f32), np.zeros((1, 200_000), f32), np.full((200_000, 16), 0.1, f32)
    (y,) = run(*op_model("FusedAttention", [q, kt, v], domain="tensorgraft", opset=1))
    assert_close(y, v[:queries], rtol=5e-5, atol=0)
