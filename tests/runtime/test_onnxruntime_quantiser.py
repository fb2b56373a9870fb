"""What ONNX Runtime's quantiser makes of a model with every operator of its registries, in each format."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import registry

from harness import ENGINES, parse_model, random, run, run_onnxruntime
from tensorgraft import _native

f32 = np.float32
FEEDS = {"x": random(2, 3, 12, 12), "ids": np.int32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])}
OUTPUTS = "scores, image, states, picked, best, top"
BODY = """
    c1 = Conv<pads=[1,1,1,1]>(x, w1, b1)
    relu = Relu(c1)
    c2 = Conv<group=16, pads=[1,1,1,1]>(relu, w2)
    clipped = Clip(c2, zero, six)
    gate = Sigmoid(clipped)
    gated = Mul(clipped, gate)
    total = Add(gated, relu)
    leaky = LeakyRelu<alpha=0.1>(total)
    pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(leaky)
    left, right = Split<axis=1>(pooled)
    padded = Pad(left, pads)
    mean = AveragePool<kernel_shape=[3,3]>(padded)
    joined = Concat<axis=1>(right, mean)
    wide = Resize<mode="linear">(joined, "", doubled)
    wider = Resize(wide, "", doubled)
    summary = GlobalAveragePool(wider)
    flat = Flatten(summary)
    logits = Gemm<transB=1>(flat, w3, b3)
    scores = Softmax(logits)

    up = ConvTranspose<strides=[2,2]>(joined, w4)
    normed = InstanceNormalization(up, g4, g4)
    shifted = BatchNormalization(normed, g4, g4, g4, v4)
    cut = Slice(shifted, first, second, first)
    squeezed = Squeeze(cut, first)
    image = Unsqueeze(squeezed, second)

    embedded, lengths = com.microsoft.EmbedLayerNormalization(ids, "", words, places, "", g16, g16)
    attended = com.microsoft.Attention<num_heads=2>(embedded, w5, b5)
    steps = Transpose<perm=[1,0,2]>(attended)
    states = LSTM<hidden_size=4>(steps, w6, w7)

    rows = Gather(words, ids)
    row_norm = LayerNormalization(rows, g16, g16)
    projected = MatMul(row_norm, w5)
    folded = Reshape(projected, shape)
    running = CumSum(folded, one)
    chosen = Where(mask, folded, running)
    picked = GatherElements<axis=1>(chosen, positions)
    best = ArgMax<axis=1>(folded)
    top, where = TopK(folded, second)
"""


def zoo():
    def weight(*shape):
        return f32(random(*shape) / np.sqrt(np.prod(shape[1:])))

    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (10, 16), "b3": (10,), "g4": (4,)}
    shapes |= {"w4": (16, 4, 2, 2), "words": (10, 16), "places": (8, 16), "g16": (16,), "w5": (16, 48)}
    shapes |= {"b5": (48,), "w6": (1, 16, 16), "w7": (1, 16, 4)}
    lists = {"pads": [0, 0, 1, 1] * 2, "first": [1], "second": [2], "shape": [2, -1], "one": 1}
    lists["positions"] = [[0, 7, 100], [5, 9, 2]]
    model = parse_model(
        f"g (float[2,3,12,12] x, int32[2,5] ids) => ({OUTPUTS}) {{ {BODY} }}",
        opset=17,
        **{name: weight(*shape) for name, shape in shapes.items()},
        **{name: np.int64(value) for name, value in lists.items()},
        zero=f32(0),
        six=f32(6),
        v4=np.ones(4, f32),
        doubled=f32([1, 1, 2, 2]),
        mask=random(2, 240) > 0,
    )
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}{index}"
    # The quantiser needs the types that ONNX's own inference cannot find.
    for output, value in zip(model.graph.output, run_onnxruntime(model, FEEDS)):
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, kind, value.shape))
    for name in ("embedded", "attended"):
        model.graph.value_info.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, 5, 16])
        )
    return model


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([FEEDS])

    def get_next(self):
        return next(self.left, None)


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.ERROR)


def check(path):
    """Our results must differ from the peer's by less than quantising has moved the peer's own."""
    model = onnx.load(path)
    expected = run_onnxruntime(model, FEEDS)
    exact = run_onnxruntime(zoo(), FEEDS)
    for engine in ENGINES:
        for output, ours, theirs, floats in zip(
            model.graph.output, run(model, FEEDS, engine), expected, exact
        ):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            allowed = np.abs(theirs - floats).mean() + 1e-5
            assert np.abs(ours - theirs).mean() <= allowed, (engine, output.name)
    return _native._rewrite(model)["operators"]


def test_the_model_has_every_operator():
    known = {*registry.IntegerOpsRegistry, *registry.QLinearOpsRegistry, *registry.QDQRegistry}
    assert known <= {node.op_type for node in zoo().graph.node}


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", ["QInt8", "QUInt8"])
def test_dynamic(tmp_path, weights, per_channel):
    options = {
        "weight_type": quantization.QuantType[weights],
        "per_channel": per_channel,
        "reduce_range": True,
    }
    quantization.quantize_dynamic(zoo(), tmp_path / "q.onnx", **options)
    assert not {"ConvInteger", "MatMulInteger"} & check(tmp_path / "q.onnx").keys()


@pytest.mark.parametrize(
    ("form", "activations", "per_channel", "extra"),
    [
        ("QOperator", "QUInt8", False, {}),
        ("QOperator", "QUInt8", True, {"ForceQuantizeNoInputCheck": True}),
        ("QOperator", "QInt8", True, {}),
        ("QDQ", "QUInt8", True, {}),
        ("QDQ", "QInt8", False, {"ActivationSymmetric": True, "DedicatedQDQPair": True}),
        ("QDQ", "QUInt8", True, {"UseQDQContribOps": True, "AddQDQPairToWeight": True}),
        ("QDQ", "QUInt16", False, {"UseQDQContribOps": True}),
    ],
)
def test_static(tmp_path, form, activations, per_channel, extra):
    quantization.quantize_static(
        zoo(),
        tmp_path / "q.onnx",
        Samples(),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        reduce_range=True,
        activation_type=quantization.QuantType[activations],
        extra_options=extra,
    )
    operators = check(tmp_path / "q.onnx")
    if activations != "QUInt16":
        assert (operators["QuantisedConv"], operators["QuantisedDense"]) >= (2, 2)
