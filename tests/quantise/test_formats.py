"""What each format writes, and that it computes what the original does."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import tensorgraft as tg
from harness import random, run, run_onnxruntime
from quantise.quantised_models import (
    branching_loop,
    constants_of,
    model_of,
    operators,
    perceptron,
    precisions,
    quantised,
    relative_error,
    residual_network,
    samples_of,
    tied_decoder,
    tokens,
    weight,
)

# Uniform rounding of normal numbers to 8, 4 and 11 bits is off by about 1%, 9% and 0.03%. These allow for
# that in each of a few layers.
BOUNDS = {"int8": 0.04, "int4": 0.25, "float16": 0.002}
MODELS = {
    "perceptron": lambda: (perceptron(), samples_of(40, 48)),
    "residual": lambda: (residual_network(), samples_of(2, 3, 12, 12)),
    "decoder": lambda: (tied_decoder(), tokens()),
    "loop": lambda: (branching_loop(), samples_of(40, 32, flag=np.array(True))),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("to", BOUNDS)
@pytest.mark.parametrize("calibrates", [False, True])
def test_every_engine_runs_the_result(name, to, calibrates):
    model, (unseen, *samples) = MODELS[name]()
    _, report, error = quantised(model, to, unseen, BOUNDS[to], calibration=samples if calibrates else None)
    assert error > 0
    assert report.bytes_after < report.bytes_before * (0.55 if to == "float16" else 0.5)
    wider = {"stem", "depthwise"} if (name, to, calibrates) == ("residual", "int8", False) else set()
    assert {layer for layer, precision in precisions(report).items() if precision == "float32"} == wider


@pytest.mark.parametrize("opset", [7, 9, 11, 12, 13, 18, 21, 23])
@pytest.mark.parametrize(
    ("to", "calibrates", "least"), [("int8", 0, 11), ("int8", 1, 13), ("int4", 0, 7), ("float16", 0, 7)]
)
def test_the_opset_is_raised_only_as_far_as_needed(opset, to, calibrates, least):
    samples = samples_of(40, 48, count=2)
    graph, _, _ = quantised(
        perceptron(opset), to, samples[0], BOUNDS[to], calibration=samples if calibrates else None
    )
    assert onnx.load_from_string(graph.to_bytes()).opset_import[0].version == max(opset, least)


@pytest.mark.parametrize("calibrates", [False, True])
def test_no_two_neighbouring_weights_can_saturate_16_bits(calibrates):
    """x86 without VNNI sums two products of uint8 and int8 in an int16, along the channels of one tap."""
    body = "a = MatMul(x, m) b = Conv(a, even) c = Conv(b, odd) y = Conv(c, point)"
    shapes = {"m": (7, 9), "even": (9, 8, 2, 2), "odd": (9, 9, 2, 2), "point": (5, 9, 1, 1)}
    constants = {
        name: np.abs(weight(*shape)) ** 0.2 * np.sign(weight(*shape, seed=1))
        for name, shape in shapes.items()
    }
    graph = tg.load(model_of("(float[1,8,6,7] x) => (y)", body, **constants))
    tg.quantize(graph, "int8", calibration=samples_of(1, 8, 6, 7) if calibrates else None)
    codes = constants_of(graph)
    for name in shapes:
        rows = codes[f"{name}_int8"].astype(int)
        rows = rows.T if name == "m" else rows.transpose(0, 2, 3, 1).reshape(len(rows), -1)
        pairs = np.pad(rows, [(0, 0), (0, rows.shape[1] % 2)]).reshape(-1, 2)
        assert 64 < max(pairs.clip(min=0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) <= 128
    fours = codes["even_int8"].astype(int).transpose(0, 2, 3, 1).reshape(-1, 2, 2, 2)
    assert 120 < max(fours.clip(min=0).sum((1, 3)).max(), -fours.clip(max=0).sum((1, 3)).min()) <= 128


def test_a_dynamic_row_does_not_depend_on_its_batch():
    x = random(4, 48)
    graph, _, _ = quantised(perceptron(), "int8", {"x": x}, 0.04)
    batch = np.concatenate([x, 1e4 * x, np.zeros_like(x)])
    np.testing.assert_allclose(run(graph, {"x": batch})[0][:4], run(graph, {"x": x})[0], atol=1e-5)
    assert (
        relative_error(run(graph, {"x": batch[8:]}), run_onnxruntime(perceptron(), {"x": batch[8:]})) < 0.04
    )
    assert run(graph, {"x": x[:0]})[0].shape == (0, 10)


def test_images_stay_in_codes_between_static_convolutions():
    samples = samples_of(2, 3, 12, 12)
    graph, _, _ = quantised(residual_network(), "int8", samples[0], 0.04, calibration=samples)
    assert not {"Mul", "BatchNormalization"} & set(operators(graph))
    for node in graph.nodes():
        if node.op_type in ("Conv", "MaxPool", "Concat"):
            assert node.inputs[0].producer.op_type == "DequantizeLinear"
    assert operators(graph)["QuantizeLinear"] == 7


def test_onnxruntime_runs_a_residual_block_in_integers(tmp_path):
    body = "a = Conv(x, w1) b = Relu(a) c = Conv(b, w2) d = Add(c, x) e = Relu(d) y = Conv(e, w3)"
    filters = {f"w{seed}": weight(8, 8, 1, 1, seed=seed) for seed in (1, 2, 3)}
    samples = samples_of(1, 8, 9, 9)
    model = model_of("(float[1,8,9,9] x) => (float[1,8,9,9] y)", body, **filters)
    graph, _, _ = quantised(model, "int8", samples[0], 0.04, calibration=samples)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(graph.to_bytes(), settings)
    fused = operators(tg.load(tmp_path / "fused.onnx"))
    assert (fused["QLinearConv"], fused["QLinearAdd"]) == (2, 1)


def test_a_norms_gains_guide_int4_without_samples():
    gain = np.ones(64, "f")
    gain[::16] = 20
    feeds, constants = {"x": random(200, 64)}, {"w": weight(64, 200), "gain": gain}
    errors = []
    for norm in (
        "a = LayerNormalization(x, gain)",
        "n = LayerNormalization(x, gain) a = Neg(n)",
    ):
        model = model_of("(float[n,64] x) => (float[n,200] y)", norm + " y = MatMul(a, w)", **constants)
        errors.append(quantised(model, "int4", feeds, 0.1)[2])
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("to", BOUNDS)
def test_tied_weights_are_stored_once(to):
    graph, _, _ = quantised(tied_decoder(), to, tokens()[0], BOUNDS[to])
    assert sum(array.size >= 300 * 32 for array in constants_of(graph).values()) == 1


def test_a_table_whose_rows_are_no_whole_blocks_gets_eight_bits():
    _, report, _ = quantised(tied_decoder(width=40), "int4", tokens()[0], 0.25)
    assert precisions(report) == {"table": "int8", "layer": "int4", "head": "int4"}


def test_a_table_of_rotations_is_left_alone():
    body = "c = Gather(cosines, at) r = Mul(x, c) [layer] y = MatMul(r, w)"
    model = model_of(
        "(float[n,32] x, int64[n] at) => (y)", body, cosines=np.cos(random(512, 32)), w=weight(32, 32)
    )
    assert precisions(tg.quantize(tg.load(model), "int4")) == {"layer": "int4"}


@pytest.mark.parametrize("folds", [False, True])
def test_outlying_channels_move_into_the_weights(folds):
    gain = np.ones(64, "f")
    gain[[3, 40]] = 200
    body = "a = LayerNormalization(x, gain) y = MatMul(a, w)" + ("" if folds else " z = Neg(a)")
    outputs = "float[n,64] y" + ("" if folds else ", float[n,64] z")
    model = model_of(f"(float[n,64] x) => ({outputs})", body, gain=gain, w=weight(64, 64) / gain[:, None])
    samples = samples_of(100, 64)
    graph, report, _ = quantised(model, "int8", samples[0], 0.06, calibration=samples[1:])
    # With one scale, the other channels would have steps of 200 * 8 / 255, and so be lost altogether.
    assert report.output_errors["y"] < 0.06
    assert operators(graph)["Mul"] == (0 if folds else 1)


def test_the_methods_of_choosing_ranges():
    x = np.random.default_rng(0).exponential(size=(100_000, 4)).astype("f")
    x[0] = 30
    model = model_of("(float[n,4] x) => (y)", "y = MatMul(x, w)", w=np.ones((4, 4), "f"))
    tops = {}
    for method in ("margin", "minmax", "percentile", "mse"):
        graph = tg.load(model)
        tg.quantize(graph, "int8", calibration=[x, x[1:], x[1:]], ranges=method)
        tops[method] = 255 * float(graph.nodes("QuantizeLinear")[0].inputs[1].constant)
    everything = np.concatenate([x, x[1:], x[1:]]).astype(np.float64)
    # The loss is that of clipping the four outliers, and of rounding the rest in steps of a 255th of the top.
    least_loss = 30 * 4 / (4 + everything.size / 255**2 / 12)
    expected = {"minmax": 30, "percentile": np.percentile(everything, 99.999), "mse": least_loss}
    # The last sample is the second half, and the first half goes beyond it by this ratio.
    expected["margin"] = 30 * 30 / x[1:].max()
    assert tops == pytest.approx(expected, rel=0.04)


def test_a_branch_that_no_sample_takes_is_dynamic():
    samples = samples_of(40, 32, flag=np.array(True))
    graph, report, _ = quantised(
        branching_loop(), "int8", samples[0] | {"flag": np.array(False)}, 0.04, calibration=samples
    )
    assert [node.name for node in graph.nodes("MatMulInteger")] == ["other"]
    assert [layer.share > 0 for layer in report.layers] == [True, True, False]


def test_int4_beats_rounding_to_nearest_and_gains_from_samples():
    w = weight(800, 64)
    mixing = weight(40, 800, seed=1)
    rows = [random(500, 40, seed=seed) @ mixing + 0.1 * random(500, 800, seed=seed) for seed in range(5)]
    blocks = w.T.reshape(64, 25, 32).astype(np.float64)
    low, step = blocks.min(-1, keepdims=True), np.ptp(blocks, axis=-1, keepdims=True) / 15
    zero = np.round(-low / step)
    nearest = (((np.round(blocks / step) + zero).clip(0, 15) - zero) * step).reshape(64, 800).T
    plain = relative_error([rows[0] @ nearest], [rows[0] @ w])
    model = model_of("(float[n,800] x) => (float[n,64] y)", "y = MatMul(x, w)", w=w)
    quantised(model, "int4", {"x": rows[0]}, plain)
    quantised(model, "int4", {"x": rows[0]}, 0.6 * plain, calibration=rows[1:])


@pytest.mark.parametrize("calibrates", [False, True])
def test_float16_keeps_what_would_overflow(calibrates):
    body = """[plain] a = MatMul(x, w) [loud] b = MatMul(a, loud) [reader] c = MatMul(b, w)
              s = Mul(c, c) m = ReduceMean<axes=[1]>(s) r = Sqrt(m) d = Div(c, r)
              [huge] e = MatMul(d, huge) f = Mul(e, tiny)
              [masked] g = MatMul(f, w) h = Add(g, mask) y = Softmax(h)"""
    constants = {"w": weight(32, 32), "loud": weight(32, 32) * 5e4, "huge": weight(32, 32) * 1e7}
    constants |= {"tiny": np.float32(1e-7), "mask": np.float32([0, -1e9] * 16)}
    model = model_of("(float[n,32] x) => (float[n,32] y)", body, **constants)
    samples = samples_of(20, 32)
    _, report, _ = quantised(model, "float16", samples[0], 0.004, calibration=samples if calibrates else None)
    assert [layer.name for layer in report.layers if layer.precision == "float16"] == ["plain", "masked"]


def test_float16_stores_the_weights_of_other_operators_narrow():
    body = """[up] a = ConvTranspose(x, w) b = Squeeze(a, first)
              [cell] "", y = LSTM<hidden_size=8>(b, input, hidden)"""
    constants = {"w": weight(4, 6, 2, 2), "input": weight(1, 32, 6), "hidden": weight(1, 32, 8)}
    model = model_of(
        "(float[1,4,5,5] x) => (float[1,6,8] y)",
        body,
        first=np.int64([0]),
        **constants,
    )
    feeds = {"x": random(1, 4, 5, 5)}
    graph, _, _ = quantised(model, "float16", feeds, 0.002, calibration=[feeds])
    assert {array.dtype.name for array in constants_of(graph).values()} == {"float16", "int64"}
    assert precisions(tg.quantize(tg.load(model), "int8")) == {"up": "float32", "cell": "float32"}


@pytest.mark.parametrize("to", ["int8", "int4"])
@pytest.mark.parametrize("calibrates", [False, True])
def test_a_model_in_float16(to, calibrates):
    half = {"w": weight(64, 32).astype("e"), "b": random(32).astype("e")}
    model = model_of("(float16[n,64] x) => (float16[n,32] y)", "a = MatMul(x, w) y = Add(a, b)", **half)
    samples = [{"x": random(200, 64).astype("e")}]
    _, report, _ = quantised(model, to, samples[0], BOUNDS[to], calibration=samples if calibrates else None)
    assert [layer.precision for layer in report.layers] == [to]


@pytest.mark.parametrize("to", BOUNDS)
def test_weights_behind_a_cast_and_a_transpose(to):
    body = "wide = Cast<to=1>(w) t = Transpose(wide) y = MatMul(x, t)"
    model = model_of(
        "(float[n,64] x) => (float[n,32] y)", body, w=weight(64, 32).T.astype(ml_dtypes.bfloat16)
    )
    graph, report, _ = quantised(model, to, {"x": random(9, 64)}, BOUNDS[to])
    assert [layer.precision for layer in report.layers] == [to]
    assert "w" not in constants_of(graph)


@pytest.mark.parametrize(
    ("to", "calibrates"), [("int8", False), ("int8", True), ("int4", True), ("float16", True)]
)
def test_a_gemm_with_every_attribute_and_an_addend_that_varies(to, calibrates):
    body = "c = Gemm<transA=1>(x, w) y = Gemm<transA=1, transB=1, alpha=0.5, beta=-2.0>(x, v, c)"
    model = model_of("(float[64,n] x) => (float[n,32] y)", body, w=weight(64, 32), v=weight(64, 32, seed=1).T)
    samples = samples_of(64, 50)
    _, report, _ = quantised(model, to, samples[0], BOUNDS[to], calibration=samples if calibrates else None)
    assert [layer.precision for layer in report.layers] == [to, to]


@pytest.mark.parametrize("to", BOUNDS)
@pytest.mark.parametrize("size", [0, 1e-30, 1e30])
def test_a_column_of_extreme_weights_with_a_bias(to, size):
    w = weight(64, 32)
    w[:, 3] *= size
    model = model_of("(float[n,64] x) => (float[n,32] y)", "y = Gemm(x, w, b)", w=w, b=random(32))
    samples = samples_of(100, 64)
    graph, _, _ = quantised(model, to, samples[0], BOUNDS[to], calibration=samples)
    found, expected = run(graph, samples[0])[0], run_onnxruntime(model, samples[0])[0]
    assert relative_error([found[:, 3]], [expected[:, 3]]) < BOUNDS[to]


@pytest.mark.parametrize("to", BOUNDS)
def test_weights_that_are_not_finite_stay(to):
    w3 = weight(33, 10).T.copy()
    w3[2, 5] = np.inf
    report = tg.quantize(tg.load(perceptron(w3=w3)), to, calibration=samples_of(40, 48))
    assert (report.layers[2].precision, report.layers[2].reason) == (
        "float32",
        "its weights are not all finite",
    )


def test_weights_that_are_listed_as_inputs_and_layers_in_functions():
    model = perceptron()
    for tensor in model.graph.initializer:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    graph, _, _ = quantised(model, "int8", {"x": random(9, 48)}, 0.04)
    assert [info.name for info in graph.inputs] == ["x"]
    fused = tg.load(perceptron())
    tg.optimize(fused, fuse=True)
    assert operators(fused)["Dense"] > 0
    assert [layer.precision for layer in tg.quantize(fused, "int8").layers] == ["int8"] * 3
    assert not onnx.load_from_string(fused.to_bytes()).functions


@pytest.mark.parametrize("to", BOUNDS)
def test_quantising_twice_changes_nothing_more(to):
    samples = samples_of(40, 48)
    graph, first, _ = quantised(perceptron(), to, samples[0], BOUNDS[to], calibration=samples)
    second = tg.quantize(graph, to, calibration=samples)
    assert second.bytes_after == first.bytes_after
    assert second.error < 1e-6
