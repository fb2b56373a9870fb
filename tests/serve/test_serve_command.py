"""The command, its signals and reloading."""

import concurrent.futures
import os
import signal
import socket
import threading

import numpy as np
import pytest
from served import ThreadServer, expect_refusal, tensor

from flow.flow_deadline import PATIENCE, wait_until
from harness import parse_model
from live_server import LiveServer, answer_on
from programs import write_model
from tensorgraft import _commands

INFER = "/v2/models/model/infer"
ONE = {"inputs": [tensor("x", "FP32", [[1]])]}

# Its stage waits until a file is there.
WAITING = """
import pathlib, time
from tensorgraft import flow

def wait(x):
    while not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.005)
    return x * FACTOR

pipeline = flow.Pipeline(flow.stage(wait))
"""


def write_scaling(folder, factor):
    text = "g (float[n,1] x) => (float[n,1] y) { y = MatMul(x, w) }"
    return write_model(folder, parse_model(text, w=np.float32([[factor]])))


def test_reloads_drop_no_request_and_a_bad_model_changes_nothing(tmp_path):
    path, is_over = write_scaling(tmp_path, 1), threading.Event()
    key = {"Authorization": "Bearer sesame"}

    def keep_asking():
        while not is_over.wait(0.002):
            answer = server.ask(INFER, ONE, key).json
            assert answer["outputs"][0]["data"] == [int(answer["model_version"])]

    with (
        LiveServer(path, "--log-requests", TENSORGRAFT_API_KEY="sesame") as server,
        concurrent.futures.ThreadPoolExecutor() as threads,
    ):
        callers = [threads.submit(keep_asking) for _ in range(3)]
        try:
            for version in (2, 3, 4):
                path.write_bytes(b"half a model")
                server.process.send_signal(signal.SIGHUP)
                server.wait_for_log(f"version {version - 1} stays, as the new one does not load")
                write_scaling(tmp_path, version)
                server.process.send_signal(signal.SIGHUP)
                server.wait_for_log(f"serving version {version}")
        finally:
            is_over.set()
        for caller in callers:
            caller.result()
        assert server.ask("/v2/models/model/versions/4/infer", ONE, key).json["outputs"][0]["data"] == [4]
        expect_refusal(server.ask("/v2/models/model/versions/3/infer", ONE, key), 404, "has version 4")
        assert server.ask(INFER, ONE).status == 401
        assert "infer 200" in server.log and "sesame" not in server.log


def test_a_request_ends_on_the_version_that_it_began_with(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(WAITING + "FACTOR = 2")
    with ThreadServer(path) as server:
        old = server.app._served.tensors.pipeline
        early = server.send(INFER, ONE)
        wait_until(lambda: server.metric("tensorgraft_requests_under_way") == 1)
        path.write_text(WAITING + "FACTOR = 3")
        assert server.reload()
        late = server.send(INFER, ONE)
        (tmp_path / "go").touch()
        assert [answer_on(each).json["outputs"][0]["data"] for each in (early, late)] == [[2], [3]]
        wait_until(lambda: not old._close.alive)


def test_watching_and_draining(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(WAITING + "FACTOR = 2")
    with LiveServer(path, "--watch") as server:
        (tmp_path / "new").write_text(WAITING + "FACTOR = 5")
        os.replace(tmp_path / "new", path)
        server.wait_for_log("serving version 2")
        waiting = server.send(INFER, ONE)
        wait_until(lambda: server.metric("tensorgraft_requests_under_way") == 1)
        server.process.terminate()
        server.wait_for_log("stopping")
        (tmp_path / "go").touch()
        assert answer_on(waiting).json["outputs"][0]["data"] == [5]
        assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_stops_at_once(tmp_path):
    (tmp_path / "model.py").write_text(WAITING)
    with LiveServer(tmp_path / "model.py") as server:
        waiting = server.send(INFER, ONE)
        wait_until(lambda: server.metric("tensorgraft_requests_under_way") == 1)
        server.process.terminate()
        server.wait_for_log("stopping")
        server.process.terminate()
        expect_refusal(answer_on(waiting), 503, "the server is stopping")
        assert server.process.wait(PATIENCE) == 0
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx"], "there is no file or folder 'missing.onnx'"),
        (["models/missing.onnx"], "there is no file or folder"),
        (["model.onnx", "--host", "0.0.0.0"], "needs an API key"),
        (["model.onnx", "--port", "70000"], "from 0 to 65535"),
        (["model.onnx", "--port", "TAKEN"], "choose another port"),
        (["model.onnx", "--max-body", "much"], "not a size such as 64MB"),
        (["model.onnx", "--timeout", "nan"], "timeout must be above 0"),
        (["model.onnx", "--pooling", "cls"], "pooling is for a text encoder"),
        (["model.onnx", "--quantize", "int8"], "run `tensorgraft quantize`"),
    ],
    ids=str,
)
def test_bad_usage(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_scaling(tmp_path, 1).parent)
    monkeypatch.delenv("TENSORGRAFT_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [each.replace("TAKEN", str(taken.getsockname()[1])) for each in arguments]
        assert _commands.run("serve", ["--port", "0", *arguments]) == 2
    assert message in capsys.readouterr().err
