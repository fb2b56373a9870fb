"""Maps and sequences of maps, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tensorgraft as tg
from harness import ENGINES, Const, check_error, check_model, op_model, random, run, run_onnxruntime
from tensorgraft.compat import onnxruntime as adapter

INT64, STRING, FLOAT = TensorProto.INT64, TensorProto.STRING, TensorProto.FLOAT
WORDS = {"string_vocabulary": ["a", "c", "é", "z"]}
SPARSE_TEXT = {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 2}
NUMBERS = {"int64_vocabulary": [7, -1, 3]}


def map_type(key, value):
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))


def zipping(scores, keys):
    is_text = isinstance(keys[0], str)
    labels = {"classlabels_strings" if is_text else "classlabels_int64s": keys}
    model, feeds = op_model("ZipMap", [scores], domain="ai.onnx.ml", dynamic=True, **labels)
    row = map_type(STRING if is_text else INT64, FLOAT)
    model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(row))
    return model, feeds


def reading(op, key, value, **attributes):
    model, _ = op_model(op, [random(1)], domain="ai.onnx.ml", **attributes)
    model.graph.input[0].type.CopyFrom(map_type(key, value))
    return model


@pytest.mark.parametrize("keys", [[5, -2, 9], ["é", "a", ""]])
@pytest.mark.parametrize("scores", [random(4, 3), random(3), random(0, 3), Const(random(2, 3))])
def test_zip_map(scores, keys):
    model, feeds = zipping(scores, keys)
    expected = run_onnxruntime(model, feeds)
    for engine in ENGINES:
        assert run(model, feeds, engine) == expected
    graph = tg.load(model)
    tg.optimize(graph)
    assert run_onnxruntime(graph.to_bytes(), feeds) == expected


def test_maps_through_the_other_sessions():
    model, feeds = zipping(random(4, 2), ["a", "b"])
    expected = run_onnxruntime(model, feeds)
    assert tg.BatchingSession(model).run(feeds) == {"y0": expected[0]}
    session = adapter.InferenceSession(model.SerializeToString())
    assert session.run(None, feeds) == expected
    assert session.get_outputs()[0].type == "seq(map(string,tensor(float)))"
    session = adapter.InferenceSession(reading("CastMap", INT64, FLOAT).SerializeToString())
    assert session.get_inputs()[0].type == "map(int64,tensor(float))"
    assert session.run(None, {"x0": {1: 2}})[0].tolist() == [[2]]


@pytest.mark.parametrize(
    ("key", "value", "vocabulary", "feed"),
    [
        (STRING, FLOAT, WORDS, {"é": 0.1, "a": 4.0, "unknown": 1.0}),
        (INT64, FLOAT, NUMBERS, {3: 0.5, -1: 2.0}),
        (INT64, FLOAT, {"int64_vocabulary": list(range(50))}, {i: i / 3 for i in range(0, 90, 3)}),
    ],
)
def test_dict_vectorizer(key, value, vocabulary, feed):
    check_model(reading("DictVectorizer", key, value, **vocabulary), {"x0": feed})


@pytest.mark.parametrize(
    ("feed", "expected"),
    [({}, [0, 0, 0, 0]), ({"a": 4, "c": np.float32(0.5)}, [4, 0.5, 0, 0]), ({"z": 1}, [0, 0, 0, 1])],
)
def test_the_numbers_of_a_dict_take_the_declared_type(feed, expected):
    check_model(reading("DictVectorizer", STRING, FLOAT, **WORDS), {"x0": feed}, np.float32([expected]))


@pytest.mark.parametrize(
    "attributes",
    [{}, {"cast_to": "TO_STRING"}, {"cast_to": "TO_INT64"}, {"map_form": "SPARSE", "max_map": 6}],
)
def test_cast_map(attributes):
    check_model(reading("CastMap", INT64, FLOAT, **attributes), {"x0": {4: 2.5, 1: -1.75}})


@pytest.mark.parametrize(
    ("op", "key", "value", "attributes", "feed", "expected"),
    [
        ("DictVectorizer", STRING, TensorProto.DOUBLE, WORDS, {"z": 0.1}, np.float64([0, 0, 0, 0.1])),
        ("DictVectorizer", STRING, INT64, WORDS, {"c": 2**60 + 1}, np.int64([0, 2**60 + 1, 0, 0])),
        ("DictVectorizer", INT64, STRING, NUMBERS, {3: "c", -1: "b"}, np.array(["", "b", "c"])),
        ("CastMap", INT64, STRING, {}, {3: "1.5", 0: "-7"}, np.float32([-7, 1.5])),
        ("CastMap", INT64, STRING, {"cast_to": "TO_INT64"}, {3: "12", 0: "-7"}, np.int64([-7, 12])),
        ("CastMap", INT64, STRING, SPARSE_TEXT, {1: "b"}, np.array(["0", "b"])),
    ],
)
def test_values_that_onnx_runtime_cannot_take_from_python(op, key, value, attributes, feed, expected):
    check_model(reading(op, key, value, **attributes), {"x0": feed}, expected[None])


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (random(2), r"must be a map from int64 to float32 but is float32\[2\]"),
        ({"a": 1.0}, "must be a map from int64 to float32 but is a map from string to float64"),
        ({1: "a"}, "but is a map from int64 to string"),
        ({1: None}, "the values of a map must be all strings or all numbers"),
        ({1: 1.0, "a": 1.0}, "the keys of a map must be all strings or all numbers"),
        ({2**70: 1.0}, "up to 64 bits"),
        ({0.5: 1.0}, "the keys of a map must be a list of int64 or of strings"),
        ({3: 1.0}, "key 3 is out of range"),
    ],
)
def test_bad_maps(feed, message):
    check_error(reading("CastMap", INT64, FLOAT, map_form="SPARSE", max_map=3), {"x0": feed}, message)


def test_maps_are_not_tensors():
    check_error(*zipping(random(4, 2), [1, 2, 3]), "a column for each of 3 keys")
    check_error(op_model("Relu", [random(2)])[0], {"x0": {1: 2.0}}, "but is a map")
    model, feeds = zipping(random(4, 2), [1, 2])
    model.graph.node.append(helper.make_node("SequenceLength", ["y0"], ["length"]))
    model.graph.output.append(onnx.ValueInfoProto(name="length"))
    check_error(model, feeds, "a sequence of maps")
