"""External data in every place where a tensor can stand."""

import itertools
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tensorgraft as tg

COUNT = 300


def model_with_a_tensor_everywhere():
    numbers = itertools.count()

    def tensor():
        number = next(numbers)
        return numpy_helper.from_array(np.arange(COUNT, dtype=np.float32) + number, f"t{number}")

    def sparse():
        return helper.make_sparse_tensor(tensor(), numpy_helper.from_array(2 * np.arange(COUNT)), [2 * COUNT])

    def node(depth):
        bodies = {"g": graph(depth - 1), "graphs": [graph(depth - 1)]} if depth else {}
        tensors = {"t": tensor(), "ts": [tensor(), tensor()], "s": sparse(), "ss": [sparse()]}
        return helper.make_node("Mystery", [], [f"y{next(numbers)}"], domain="vendor", **tensors, **bodies)

    def graph(depth):
        return helper.make_graph([node(depth)], "g", [], [], [tensor()], sparse_initializer=[sparse()])

    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("vendor", 1)]
    function = helper.make_function("local", "F", [], [], [node(1)], opsets, [], node(1).attribute)
    model = helper.make_model(graph(2), opset_imports=opsets, functions=[function], ir_version=10)
    model.training_info.add(initialization=graph(1), algorithm=graph(1))
    return model


def tensors_in(message):
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(inner)


def contents(model, folder=""):
    return sorted((t.name, numpy_helper.to_array(t, str(folder)).tobytes()) for t in tensors_in(model))


@pytest.fixture
def source(tmp_path):
    model = model_with_a_tensor_everywhere()
    (tmp_path / "old").mkdir()
    with open(tmp_path / "old/data", "wb") as data:
        for tensor in tensors_in(model):
            onnx.external_data_helper.set_external_data(tensor, "data", data.tell(), len(tensor.raw_data))
            data.write(tensor.raw_data)
            tensor.ClearField("raw_data")
    (tmp_path / "old/model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "old/model.onnx"


@pytest.mark.parametrize("external_data", [False, True])
def test_every_tensor_comes_along(source, tmp_path, external_data):
    graph = tg.load(source)
    shutil.rmtree(source.parent)
    expected = contents(model_with_a_tensor_everywhere())
    assert contents(onnx.load_from_string(graph.to_bytes())) == expected

    path = tmp_path / "new.onnx"
    graph.save(path, external_data=external_data)
    assert contents(onnx.load_from_string(tg.load(path).to_bytes())) == expected
    saved = onnx.load(path, load_external_data=False)
    [listed] = [attribute.tensors for attribute in saved.graph.node[0].attribute if attribute.name == "ts"]
    assert [tensor.data_location == TensorProto.EXTERNAL for tensor in listed] == [external_data] * 2
    assert contents(saved, tmp_path) == expected
    # The onnx package looks for external data in only some places, and must miss none.
    assert contents(onnx.load(path)) == expected


def test_a_carried_tensor_is_checked_like_any_other(source):
    model = onnx.load(source, load_external_data=False)
    model.training_info[0].algorithm.initializer[0].external_data[0].value = "../data"
    source.write_bytes(model.SerializeToString())
    with pytest.raises(tg.InvalidModelError, match="outside the model's folder"):
        tg.load(source)
