"""Classifiers as their converters write them by default, with a ZipMap at the end."""

import numpy as np
import pytest
from served import ThreadServer, no_proxy, tensor  # noqa: F401

import tensorgraft as tg
from harness import parse_model, random, run_onnxruntime
from programs import write_model


@pytest.mark.parametrize(
    ("key", "labels"),
    [("int64", "classlabels_int64s = [7, 3]"), ("string", 'classlabels_strings = ["b", "a"]')],
)
def test_the_maps_become_a_table_and_its_classes(tmp_path, key, labels):
    model = parse_model(f"""g (float[n, 2] x) => (int64[n] label, seq(map({key}, float[])) shares) {{
        scores = Softmax(x)
        label = ArgMax<axis = 1, keepdims = 0>(scores)
        maps = ai.onnx.ml.ZipMap<{labels}>(scores)
        shares = Identity(maps) }}""")
    x = random(3, 2)
    with ThreadServer(write_model(tmp_path, model), name="pets") as server:
        listed = server.ask("/v2/models/pets").json["outputs"]
        answer = server.ask("/v2/models/pets/infer", {"inputs": [tensor("x", "FP32", x.tolist())]}).json
    assert [(each["name"], each["shape"]) for each in listed] == [
        ("label", [-1]),
        ("shares", [-1, 2]),
        ("shares_classes", [2]),
    ]
    label, shares, classes = (each["data"] for each in answer["outputs"])
    model.graph.node.pop()
    model.graph.node[-1].output[0] = "shares"
    expected = run_onnxruntime(model, {"x": x})
    assert label == expected[0].tolist()
    for row, wanted in zip(np.reshape(shares, (3, 2)), expected[1], strict=True):
        assert dict(zip(classes, row)) == pytest.approx(wanted)


def test_a_map_cannot_be_fed(tmp_path):
    model = parse_model("""g (map(string, float[]) counts) => (float[1, 1] y) {
        y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["purr"]>(counts) }""")
    with (
        pytest.raises(tg.UnsupportedError, match="'counts' is a map"),
        ThreadServer(write_model(tmp_path, model)),
    ):
        pass
