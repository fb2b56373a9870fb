"""Models and pipelines through the Open Inference Protocol, with Triton's own client."""

import concurrent.futures
import gzip
import json
import logging

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from served import ThreadServer, check_with_schemathesis, expect_refusal, no_proxy, tensor  # noqa: F401
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import tensorgraft as tg
from harness import assert_close, parse_model, random
from programs import write_model
from tensorgraft import serve

WEIGHT, BIAS = random(4, 3), random(3)
INFER = "/v2/models/org/layer/infer"


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    text = """g (float[n,4] x, float[3] bias) => (float[n,3] y, int64[n,1] best) {
        h = MatMul(x, w) y = Add(h, bias) best = ArgMax<axis=1>(y) }"""
    path = write_model(tmp_path_factory.mktemp("layer"), parse_model(text, w=WEIGHT, bias=BIAS))
    with ThreadServer(path, name="org/layer") as server:
        yield server


PIPELINE = """
import tensorgraft as tg
from tensorgraft import flow

@flow.stage
def act(action, value):
    if action == "refuse":
        raise tg.InvalidArgumentError("that will not do")
    if action == "fail":
        open(f"/nowhere/{value.item()}")
    results = {"echo": value, "pair": (1, "a"), "named": {"n": [1.5]}, "none": flow.NOTHING, "odd": {1}}
    return results[action]

pipeline = flow.Pipeline(lambda action, value: act(action, value))
INPUTS = {"action": str}
"""


@pytest.fixture(scope="module")
def acting(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "act.py"
    path.write_text(PIPELINE)
    with ThreadServer(path) as server:
        yield server


def as_input(name, array, binary=True):
    datatype = "BF16" if array.dtype == ml_dtypes.bfloat16 else np_to_triton_dtype(array.dtype)
    given = triton.InferInput(name, list(array.shape), datatype)
    return given.set_data_from_numpy(array, binary_data=binary)


def act(server, action, value):
    return server.ask("/v2/models/act/infer", {"inputs": [tensor("action", "BYTES", [action]), value]})


def test_health_and_metadata(layer):
    with triton.InferenceServerClient(layer.address) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("org/layer") and client.is_model_ready("org/layer", "1")
        assert not client.is_model_ready("other") and not client.is_model_ready("org/layer", "2")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        metadata = client.get_model_metadata("org/layer")
        assert metadata["inputs"][0] == {"name": "x", "datatype": "FP32", "shape": [-1, 4]}
        assert metadata["outputs"][1] == {"name": "best", "datatype": "INT64", "shape": [-1, 1]}
        with pytest.raises(InferenceServerException, match="this server has version 1 of 'org/layer'"):
            client.load_model("org/layer")


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [False, True])
def test_inference(layer, binary, compression):
    x, bias = random(5, 4), random(3, seed=1)
    with triton.InferenceServerClient(layer.address) as client:
        result = client.infer(
            "org/layer",
            [as_input("bias", bias, not binary), as_input("x", x, binary)],
            outputs=[
                triton.InferRequestedOutput("best", not binary),
                triton.InferRequestedOutput("y", binary),
            ],
            request_id="mine",
            request_compression_algorithm=compression,
        )
    assert_close(result.as_numpy("y"), x @ WEIGHT + bias)
    assert_close(result.as_numpy("best"), (x @ WEIGHT + bias).argmax(1)[:, None])
    assert result.get_response()["id"] == "mine"


def test_many_callers_get_their_own_answers(layer):
    def ask(seed):
        x = random(1 + seed % 3, 4, seed=seed)
        (y, _) = layer.ask(INFER, {"inputs": [tensor("x", "FP32", x.tolist())]}).json["outputs"]
        assert_close(np.float32(y["data"]).reshape(y["shape"]), x @ WEIGHT + BIAS)

    before = layer.metric('tensorgraft_requests_total{endpoint="infer",status="200"}')
    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        list(threads.map(ask, range(200)))
    assert layer.metric('tensorgraft_requests_total{endpoint="infer",status="200"}') == before + 200
    assert layer.metric("tensorgraft_batched_requests_total") >= 200


def test_every_datatype_comes_back_exactly(acting):
    arrays = [np.array([[True, False]]), np.array(["", "é\0"], object), np.zeros((0, 3), "f"), np.array(2.5)]
    arrays += [np.array([np.iinfo(kind).min, np.iinfo(kind).max], kind) for kind in "bBhHiIlL"]
    for kind in "efd":
        finite = np.array([np.finfo(kind).max, np.finfo(kind).smallest_subnormal, 0.1, -0.0], kind)
        arrays += [finite, np.array([np.nan, np.inf, -np.inf, 0.1], kind)]
    with triton.InferenceServerClient(acting.address) as client:
        for array in arrays:
            for binary in (False, True):
                inputs = [as_input("action", np.array(["echo"], object)), as_input("value", array, binary)]
                result = client.infer("act", inputs, outputs=[triton.InferRequestedOutput("output", binary)])
                expected = np.char.encode(array.astype(str)) if array.dtype == object and binary else array
                np.testing.assert_array_equal(result.as_numpy("output").astype(expected.dtype), expected)
                assert result.get_output("output")["datatype"] == inputs[1].datatype()
    answer = act(acting, "echo", tensor("value", "BF16", [1.5, "-Infinity"]))
    assert answer.json["outputs"] == [tensor("output", "BF16", [1.5, "-Infinity"])]


def test_the_forms_of_a_pipelines_result(acting):
    def outputs(action):
        return act(acting, action, tensor("value", "BOOL", [True])).json["outputs"]

    assert outputs("pair") == [tensor("output_0", "INT64", [1], []), tensor("output_1", "BYTES", ["a"], [])]
    assert outputs("named") == [tensor("n", "FP64", [1.5])]
    assert outputs("none") == []


def test_a_stages_failure_shows_neither_paths_nor_the_request(acting, caplog):
    value = tensor("value", "BYTES", ["secret"])
    expect_refusal(act(acting, "refuse", value), 400, "^that will not do$")
    expect_refusal(act(acting, "odd", value), 500, "output 'output' is a set")
    with caplog.at_level(logging.DEBUG, "tensorgraft.serve"):
        expect_refusal(act(acting, "fail", value), 500, "^stage 'act' failed with FileNotFoundError[^/]*$")
    assert 'act.py", line 10, in act' in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("value", "status", "message"),
    [
        (tensor("value", "INT8", [128]), 400, "integers from -128 to 127"),
        (tensor("value", "UINT64", [-1]), 400, "integers from 0"),
        (tensor("value", "INT32", [1.5]), 400, "must be integers"),
        (tensor("value", "INT32", [float("inf")]), 400, "must be integers"),
        (tensor("value", "INT32", [True]), 400, "must be integers"),
        (tensor("value", "BOOL", [2]), 400, "true or false"),
        (tensor("value", "FP32", ["1"]), 400, "must be numbers"),
        (tensor("value", "FP32", [None]), 400, "must be numbers"),
        (tensor("value", "FP16", [1e6]), 400, "too large for FP16"),
        (tensor("value", "FP64", [10**400]), 400, "too large for FP64"),
        (tensor("value", "BYTES", ["\ud800"]), 400, "surrogate"),
        (tensor("value", "FP32", [1, 2], [3]), 400, r"shape \[3\], but its data has the shape \[2\]"),
        (tensor("value", "FP32", [[1, 2]] * 3, [2, 3]), 400, r"its data has the shape \[3, 2\]"),
        (tensor("value", "FP32", [[1], [2, 3], []], [3, 1]), 400, "different lengths"),
        (tensor("value", "FP32", [], [0, 2**40]), 413, "over the limit of 256000000 bytes"),
        (tensor("value", "FP32", [], [-1]), 400, r"'inputs\[1\].shape\[0\]' must be from 0"),
        (tensor("value", "float", [1]), 400, 'supported only as "BOOL" or'),
        (tensor("\ud800", "FP32", [1]), 400, "surrogate"),
        (tensor("other", "FP32", [1]), 400, "no input 'other'"),
        (tensor("action", "BYTES", ["echo"]), 400, "given twice"),
    ],
)
def test_bad_tensors(acting, value, status, message):
    expect_refusal(act(acting, "echo", value), status, message)


X = tensor("x", "FP32", [[1, 2, 3, 4]])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "the body must be an object, not an array"),
        ({"input": [X]}, "'input' is not supported; the nearest is 'inputs'"),
        ({"inputs": []}, "input 'x' is missing"),
        ({"inputs": [X | {"datatype": "FP64"}]}, "must be FP32 but is FP64"),
        ({"inputs": [X | {"shape": [4], "data": [0] * 4}]}, r"must have the shape \[-1, 4\] but has \[4\]"),
        ({"inputs": [X | {"data": None}]}, "either data or a binary_data_size"),
        ({"inputs": [X], "outputs": [{"name": "h"}]}, "no output 'h'"),
        ({"inputs": [X], "outputs": [{"name": "y", "parameters": {"classification": 2}}]}, "not supported"),
        ({"inputs": [X | {"parameters": {"shared_memory_region": "r"}}]}, "not supported"),
        ({"inputs": [X], "parameters": {"sequence_id": 1}}, "not supported"),
    ],
    ids=range(13),
)
def test_bad_requests(layer, body, message):
    expect_refusal(layer.ask(INFER, body), 400, message)


@pytest.mark.parametrize(
    ("datatype", "size", "data", "message"),
    [
        ("FP32", 4, b"123", "should have 4 bytes, but 3 are left"),
        ("FP32", 4, b"12345", "1 bytes of the body belong to no input"),
        ("FP32", 3, b"123", "needs 4 bytes but has 3"),
        ("BOOL", 1, b"\2", "must be 0 or 1"),
        ("BYTES", 5, b"\xff\xff\xff\xffa", "must be 1 strings"),
        ("BYTES", 5, b"\1\0\0\0\xff", "must be text in UTF-8"),
    ],
)
def test_bad_binary_data(acting, datatype, size, data, message):
    value = {"name": "value", "datatype": datatype, "shape": [1], "parameters": {"binary_data_size": size}}
    head = json.dumps({"inputs": [tensor("action", "BYTES", ["echo"]), value]}).encode()
    answer = acting.ask("/v2/models/act/infer", head + data, {"Inference-Header-Content-Length": len(head)})
    expect_refusal(answer, 400, message)


def test_encodings_of_the_body(layer):
    text = json.dumps({"inputs": [X]}, indent=1).replace("\n", "\r\n")
    answers = {layer.ask(INFER, text.encode(encoding)).body for encoding in ("utf-8", "utf-8-sig", "utf-16")}
    assert answers == {layer.ask(INFER, {"inputs": [X | {"shape": [1.0, 4.0]}]}).body}
    packed = {"Content-Encoding": "gzip"}
    expect_refusal(layer.ask(INFER, gzip.compress(text.encode())[:-4], packed), 400, "not one whole stream")
    expect_refusal(layer.ask(INFER, gzip.compress(bytes(33_000_000), 1), packed), 413, "over the limit")
    expect_refusal(layer.ask(INFER, b"1", {"Content-Encoding": "br"}), 415, "gzip or deflate")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "must set `pipeline`"),
        ("\n1 / 0", r"bad.py:2: ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        (PIPELINE + "INPUTS = {'verb': str}", "no input 'verb'"),
        (PIPELINE + "INPUTS = {'action': 3}", "must be declared as a type"),
    ],
    ids=range(5),
)
def test_bad_pipeline_files(tmp_path, source, message):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(tg.Error, match=message):
        serve.App(tmp_path / "bad.py")


def test_schemathesis_finds_no_server_error(layer):
    example = layer.ask("/openapi.json").json["paths"][INFER]["post"]["requestBody"]["content"]
    assert layer.ask(INFER, example["application/json"]["example"]).status == 200
    check_with_schemathesis(layer)
