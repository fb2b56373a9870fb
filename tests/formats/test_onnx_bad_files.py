"""A file that is not a sound model gets one sentence that names the cause."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tensorgraft as tg
from harness import make_model, parse_model

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def sound_model():
    return parse_model(
        """g (bool c, float[n, 2] x) => (float[n, 2] y) {
            t = Add(x, w)
            y = If(c) <then_branch = a () => (float[n, 2] r) { r = LeakyRelu<alpha = 0.5>(t) },
                       else_branch = b () => (int64[2] q) { q = Constant<value = int64[2] {1, 2}>() }>
        }""",
        w=np.float32([1, 2]),
    )


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "is a Git LFS pointer, not a model; run `git lfs pull`"),
        (b"just some words\n", "is not an ONNX model"),
        (b"PK\x03\x04" + bytes(40), "is a zip archive"),
        (b"<!DOCTYPE html><html></html>", "is a web page"),
        (b'\x10\0\0\0\0\0\0\0{"w":{"dtype":1}}', "is a safetensors file"),
        (sound_model().SerializeToString()[:60], r"is truncated or damaged \(60 bytes\)"),
    ],
    ids=range(7),
)
def test_other_files(tmp_path, contents, message):
    (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(tg.InvalidModelError, match="model.onnx " + message):
        tg.load(tmp_path / "model.onnx")


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("absent", "does not exist"), ("", "is a folder"), ("pipe", "not a regular file")]:
        with pytest.raises(tg.FileError, match=message):
            tg.load(tmp_path / name)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            "a = Add(x, c) b = Neg(a) c = Abs(b) y = Relu(c)",
            r"cycle: Add\(a\) -> Neg\(b\) -> Abs\(c\) -> Add\(a\)",
        ),
        ("y = Neg(y)", r"cycle: Neg\(y\) -> Neg\(y\)"),
        ("y = If(x) <then_branch = a () => (float r) { r = Neg(y) }>", r"cycle: If\(y\) -> If\(y\)"),
        ("y = Neg(ghost)", r"Neg\(y\) reads 'ghost', which no input, initializer or node defines"),
        ("t = Neg(x)", "has the output 'y', which no input"),
        ("y = Neg(x) y = Abs(x)", "defines the value 'y' more than once"),
    ],
)
def test_broken_graphs(nodes, message):
    with pytest.raises(tg.InvalidModelError, match=message):
        tg.load(parse_model(f"g (float[1] x) => (float[1] y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, r"float32\[3\] needs 12 bytes but has 8"),
        ({"dims": [3], "float_data": [1]}, "needs 12 bytes but has 4"),
        ({"dims": [2**40], "data_type": TensorProto.INT64, "int64_data": [1]}, "values but has 1"),
        ({"dims": [2**40], "data_type": TensorProto.STRING}, "values but has 0"),
        ({"dims": [-1]}, "negative size"),
        ({"dims": [2**40, 2**40]}, "too many elements"),
        ({"data_type": 0}, "no element type"),
        ({"data_type": 200}, "number 200, is unknown"),
    ],
)
def test_broken_tensors(fields, message):
    model = make_model([], {}, ["w"])
    model.graph.initializer.add(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)
    with pytest.raises(tg.Error, match="tensor 'w': .*" + message):
        tg.load(model)


@pytest.mark.parametrize(
    ("indices", "shape", "message"),
    [
        ([6], [2, 3], "index 6 is outside"),
        ([[0, 3]], [2, 3], "index 3"),
        ([0, 1], [2], "cannot place 1 values"),
        ([0], [2**40], "unpack to over 64 MiB"),
    ],
)
def test_broken_sparse_tensors(indices, shape, message):
    model = make_model([], {}, ["w"])
    parts = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    with pytest.raises(tg.Error, match=message):
        tg.load(model)


@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
@pytest.mark.parametrize(
    ("name", "form", "description"),
    [
        ("m.json", "json", "JSON text"),
        ("m.textproto", "textproto", "protobuf text"),
        ("m.onnxtxt", "onnxtxt", "text in ONNX's own syntax"),
        ("m.onnx", "textproto", "protobuf text"),
    ],
)
def test_a_model_saved_as_text(tmp_path, name, form, description):
    onnx.save(sound_model(), tmp_path / name, format=form)
    with pytest.raises(tg.InvalidModelError, match=f'ONNX model written as {description}.*format="{form}"'):
        tg.load(tmp_path / name)


def test_a_model_without_an_operator_set():
    model = sound_model()
    model.ClearField("opset_import")
    with pytest.raises(tg.InvalidModelError, match="imports no version of the ONNX operator set"):
        tg.load(model)


def test_nesting_is_bounded():
    def field(number, payload):
        length = len(payload)
        return bytes([number << 3 | 2, length & 127 | 128, length >> 7 & 127 | 128, length >> 14]) + payload

    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    with pytest.raises(tg.UnsupportedError, match="nested more than 64 deep"):
        tg.load(b"\x08\x08" + field(7, graph) + field(8, b"\x10\x12"))


def test_damaged_bytes_are_refused_or_make_a_graph_that_can_be_saved():
    sound = sound_model().SerializeToString()
    rng = np.random.default_rng(0)
    damaged = [sound[:size] for size in range(len(sound))]
    for position in rng.integers(len(sound), size=3000):
        damaged.append(sound[:position] + rng.bytes(1) + sound[position + 1 :])
    saved = []
    for contents in damaged:
        try:
            graph = tg.load(contents)
            assert graph.text().startswith("opsets")
            saved.append(graph.to_bytes())
        except tg.Error:
            continue
    assert 0 < len(saved) < len(damaged)
    for contents in saved:
        assert tg.load(contents).text().startswith("opsets")
