"""ONNX Runtime's variants of standard operators, and the withdrawn ones that it takes, each against it."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import Const, check_op, check_op_error, op_model, random
from tensorgraft import _native

MS = {"domain": "com.microsoft"}
IMAGE = random(2, 4, 6, 7)
CONV_ACTIVATIONS = {"Relu": [], "Tanh": [], "Sigmoid": [], "LeakyRelu": [0.3], "Clip": [-1.0, 2.0]}
CONV_ACTIVATIONS |= {"HardSigmoid": [0.25, 0.4]}


@pytest.mark.parametrize("activation", CONV_ACTIVATIONS)
@pytest.mark.parametrize("has_sum", [False, True])
def test_fused_conv(activation, has_sum):
    inputs = [IMAGE, Const(random(6, 2, 3, 3)), Const(random(6))] + [random(2, 6, 3, 7)] * has_sum
    settings = {"activation_params": CONV_ACTIVATIONS[activation]} if CONV_ACTIVATIONS[activation] else {}
    window = {"group": 2, "pads": [1] * 4, "strides": [2, 1]}
    check_op("FusedConv", inputs, activation=activation, **window, **settings, **MS)


def test_fused_conv_is_one_step_and_refuses_what_does_not_fit():
    inputs = [IMAGE, Const(random(4, 4, 1, 1)), None, IMAGE]
    model, _ = op_model("FusedConv", inputs, activation="Relu", **MS)
    result = _native._rewrite(model)
    assert (result["operators"], result["fired"]["expand"]) == ({"FusedConv": 1}, 1)
    check_op_error("FusedConv", inputs, "Softmax", activation="Softmax", **MS)
    check_op_error("FusedConv", inputs, "takes 2", activation="Clip", activation_params=[0.0], **MS)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [(name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")]
    + [(name, {"activation_alpha": 0.4}) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")]
    + [("Selu", {"activation_alpha": 1.2, "activation_gamma": 0.7})]
    + [
        (name, {"activation_alpha": 0.4, "activation_beta": 0.7})
        for name in ("HardSigmoid", "ScaledTanh", "ParametricSoftplus")
    ],
)
def test_fused_gemm(activation, parameters):
    inputs = [random(5, 3), Const(random(4, 5)), random(4)]
    product = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
    check_op("FusedGemm", inputs, activation=activation, **product, **parameters, **MS)


CASES = [
    ("TransposeMatMul", [random(2, 5, 3), random(4, 5)], {"transA": 1, "transB": 1, "alpha": 0.5}),
    ("MatMulInteger16", [np.int16([[30000, -2], [3, 4]]), np.int16([[-30000, 6, 1], [7, 8, 2]])], {}),
    (
        "ConvTransposeWithDynamicPads",
        [IMAGE, random(4, 3, 3, 3), np.int64([1, 0, 2, 1]), random(3)],
        {"strides": [2, 2], "output_padding": [1, 1]},
    ),
    ("CDist", [random(5, 3), random(4, 3)], {"metric": "sqeuclidean"}),
    ("CDist", [random(5, 3, dtype=float), Const(random(4, 3, dtype=float))], {"metric": "euclidean"}),
    ("GatherND", [IMAGE, np.int32([[1, 2], [0, 3]])], {}),
    *[("GridSample", [IMAGE, random(2, 3, 3, 2)], {"mode": m}) for m in ("bilinear", "nearest", "bicubic")],
    ("Trilu", [IMAGE], {}),
    ("Trilu", [IMAGE, np.int64([-1])], {"upper": 0}),
    ("Pad", [random(2, 3), np.int64([[1, 0, 0, 2]]), np.float32([5])], {}),
    ("Pad", [random(3, 3), np.int64([1, 0, 0, 2])], {"mode": "reflect"}),
    ("Range", [np.int32([2]), np.int32(7)], {}),
    ("Range", [np.float32(2), np.float32(-1), np.float32([-0.5])], {}),
    ("ExpandDims", [IMAGE, np.int32(-2)], {}),
    ("ExpandDims", [IMAGE, Const(np.int32(1))], {}),
    ("Unique", [np.float32([2, 1, 1, 3, 4, 3])], {"outputs": 3}),
    ("UnfoldTensor", [IMAGE], {"size": 3, "step": 2}),
    ("UnfoldTensor", [IMAGE], {"size": 4, "dim": 1}),
    ("NhwcMaxPool", [(IMAGE * 30).astype(np.int8)], {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]}),
    ("Inverse", [random(3, 4, 4, dtype=float)], {}),
    ("Inverse", [np.float32([[0, 2, 0], [0, 0, 4], [1, 0, 0]])], {}),
    ("DynamicTimeWarping", [random(1, 7, 12)], {}),
    ("DynamicTimeWarping", [np.ones((5, 3), np.float32)], {}),
    ("NGramRepeatBlock", [np.int64([[1, 2, 3, 1, 2], [4, 4, 4, 0, 4]]), random(2, 6)], {"ngram_size": 2}),
    ("NGramRepeatBlock", [np.int64([[1, 2]]), random(1, 6)], {"ngram_size": 4}),
    ("MurmurHash3", [np.array(["", "a", "abcd", "größer als"], object)], {"seed": 7}),
    ("MurmurHash3", [np.int32([[3, -4]])], {"positive": 0}),
    ("MurmurHash3", [random(3, dtype=float)], {}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_an_operator_agrees(op, inputs, attributes):
    check_op(op, inputs, **attributes, **MS)


def test_distances_far_from_the_origin():
    a, b = random(5, 3) + 1000, random(4, 3) + 1000
    expected = np.linalg.norm(a.astype(float)[:, None] - b, axis=-1).astype(np.float32)
    check_op("CDist", [a, b], expected, metric="euclidean", **MS)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(3, 4), (1, 1)])
def test_crop_and_resize(mode, size):
    boxes = np.float32([[0, 0, 1, 1], [0.9, 0.2, 0.1, 0.7], [-0.3, 0.4, 0.8, 1.3]])
    inputs = [IMAGE, boxes, np.int32([0, 1, 1]), np.int32(size)]
    check_op("CropAndResize", inputs, mode=mode, extrapolation_value=9.0, **MS)


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("k", "n"), [(32, 4), (7, 5)])
def test_matmul_of_four_bit_levels(kind, k, n):
    codes = np.random.default_rng(0).integers(0, 256, (k * n + 1) // 2, np.uint8)
    inputs = [random(2, 3, k), Const(codes), Const(random(-(-k * n // 16)))]
    check_op("MatMulBnb4", inputs, K=k, N=n, block_size=16, quant_type=kind, **MS)


def test_large_four_bit_levels_are_looked_up_once():
    inputs = [random(1, 1024), Const(np.ones(1 << 20, np.uint8)), Const(random(1 << 15))]
    model, _ = op_model("MatMulBnb4", inputs, K=1024, N=2048, block_size=64, quant_type=1, **MS)
    assert _native._rewrite(model)["operators"] == {"Dense": 1}


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b", "mark": 1},
        {"tokenexp": "a|ab|[^ ]*", "mincharnum": 2},
        {"tokenexp": "."},
        {"separators": [""], "mark": 1},
        {"separators": [" ", r"[.,]"]},
        {"separators": [" +"], "mincharnum": 3},
    ],
)
def test_tokenizer(settings):
    texts = np.array([["ab cd,  größer.", ""], [" x ", "日本語 の text"]], object)
    for x in (texts, texts[0], texts[0, 1:], texts[:, :0]):
        check_op("Tokenizer", [x], **{"mark": 0, "mincharnum": 1, "pad_value": "#"} | settings, **MS)


BAD = [
    ("Inverse", [random(2, 3)], {}, "must be square"),
    ("CDist", [random(2, 3), random(2, 4)], {}, "differ in length|broadcast"),
    ("CDist", [random(2, 3), random(2, 3)], {"metric": "cosine"}, "cosine"),
    ("UnfoldTensor", [IMAGE], {"size": 8}, "unfolded"),
    ("CropAndResize", [IMAGE, random(1, 4), np.int32([2]), np.int32([2, 2])], {}, "batch index 2"),
    ("CropAndResize", [IMAGE, random(1, 4), np.int32([0]), np.int32([0, 2])], {}, "must be positive"),
    ("NGramRepeatBlock", [np.int64([[9, 9]]), random(1, 6)], {"ngram_size": 1}, "token 9"),
    ("MurmurHash3", [np.int8([1])], {}, "32 or 64 bits"),
    (
        "Tokenizer",
        [np.array(["a"], object)],
        {"tokenexp": "(", "mark": 0, "mincharnum": 1, "pad_value": ""},
        "not valid",
    ),
    (
        "MatMulBnb4",
        [random(1, 16), np.zeros(7, np.uint8), random(1)],
        {"K": 16, "N": 1, "block_size": 16, "quant_type": 0},
        "needs 8 bytes",
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "message"), BAD, ids=[case[0] for case in BAD])
def test_bad_input_is_refused(op, inputs, attributes, message):
    check_op_error(op, inputs, message, **attributes, **MS)


WITHDRAWN = [
    ("Affine", [IMAGE], {"alpha": 2.0, "beta": -1.0}),
    ("Scale", [IMAGE], {"scale": 3.0}),
    ("ScaledTanh", [IMAGE], {"alpha": 2.0, "beta": 0.5}),
    ("ParametricSoftplus", [IMAGE * 100], {"alpha": 2.0, "beta": 0.5}),
    ("ImageScaler", [IMAGE], {"scale": 0.5, "bias": [1.0, 2.0, 3.0, 4.0]}),
    ("Crop", [IMAGE], {"border": [1, 2, 3, 0]}),
    ("Crop", [IMAGE], {"border": [1, 2, 0, 0], "scale": [2, 5]}),
    ("DynamicSlice", [IMAGE, np.int64([1, -3]), np.int64([3, 99]), np.int64([1, 3])], {}),
    ("DynamicSlice", [IMAGE, np.int32([1]), np.int32([2])], {}),
    *[
        ("MeanVarianceNormalization", [IMAGE], {"across_channels": across, "normalize_variance": scales})
        for across in (0, 1)
        for scales in (0, 1)
    ],
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), WITHDRAWN, ids=[case[0] for case in WITHDRAWN])
def test_a_withdrawn_operator_agrees(op, inputs, attributes):
    check_op(op, inputs, opset=8, **attributes)


@pytest.mark.parametrize("op", ["MemcpyFromHost", "MemcpyToHost"])
def test_a_copy_between_devices_changes_nothing(op):
    check_op(op, [IMAGE], IMAGE)


def test_withdrawn_operators_refuse_what_does_not_fit():
    check_op_error("Crop", [IMAGE], "room", border=[0, 4, 0, 3], opset=8)
    check_op_error("Crop", [IMAGE], "room", border=[0, 4, 0, 0], scale=[3, 1], opset=8)
    check_op_error("ImageScaler", [IMAGE], "2 numbers|broadcast", bias=[1.0, 2.0], opset=8)


def test_the_old_normalisation_is_not_read_as_the_new():
    model, _ = op_model("MeanVarianceNormalization", [IMAGE], opset=8, across_channels=1)
    with pytest.raises(tg.Error, match="other attributes"):
        tg.raise_opset(tg.load(model), 13)
