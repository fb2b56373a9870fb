"""Who may call, the limits, and clients that go away."""

import asyncio
import json
import socket

import numpy as np
import pytest
from served import ThreadServer, expect_refusal, tensor

import tensorgraft as tg
from endless import counting_model
from flow.flow_deadline import PATIENCE, wait_until
from harness import parse_model
from live_server import answer_on
from programs import write_model
from tensorgraft import serve
from tensorgraft.serve import _exchange, _server

INFER = "/v2/models/model/infer"
BRIEF, FOREVER = ({"inputs": [tensor("trips", "INT64", [trips], [])]} for trips in (3, 2**62))
UNDER_WAY = "tensorgraft_requests_under_way"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("counting"), counting_model())


@pytest.fixture(scope="module")
def server(path):
    with ThreadServer(path, threads=1, limits=serve.Limits(body_bytes=1000, queue=3)) as server:
        yield server


def raw(server, data):
    """All that the server sends before it hangs up."""
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        connection.sendall(data)
        try:
            return connection.makefile("rb").read()
        except ConnectionResetError:
            return b""


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://page.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "page.example"},
        {"Host": "localhost.page.example:80"},
        {"Host": "127.0.0.1@page.example"},
    ],
    ids=str,
)
def test_what_a_web_page_would_send_is_refused(server, headers):
    for answer in (
        server.ask(INFER, BRIEF, headers),
        server.ask("/metrics", None, headers),
        server.ask(INFER, None, headers, "OPTIONS"),
    ):
        expect_refusal(answer, 403, "web page|only on localhost")
        assert not any(name.lower().startswith("access-control") for name in answer.headers)


def test_local_names_are_answered(server):
    for headers in [{"Host": "LocalHost:1"}, {"Host": "[::1]:8000"}, {"Sec-Fetch-Site": "none"}]:
        assert server.ask(INFER, BRIEF, headers).json["outputs"][0]["data"] == [3]


def test_another_address_needs_a_key(path):
    app = serve.App(path)
    for host in ("0.0.0.0", "::", "", "host.example"):
        with pytest.raises(tg.InvalidArgumentError, match="needs an API key"):
            serve.run(app, host=host)

    # Under a web server of the user's own, the application itself refuses a caller from elsewhere.
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": "/v2", "headers": [], "client": ("192.0.2.1", 1)}
    asyncio.run(app(scope, None, send))
    assert sent[0]["status"] == 403


def test_the_key(path):
    with pytest.raises(tg.InvalidArgumentError, match="not empty"):
        serve.App(path, api_key="")
    with ThreadServer(path, api_key="sesame") as server:
        for wrong in (
            {},
            {"Authorization": "Bearer sesam"},
            {"Authorization": "sesame"},
            {"Authorization": "é"},
        ):
            for place in (INFER, "/metrics", "/v1/models", "/openapi.json", "/elsewhere"):
                expect_refusal(server.ask(place, None, wrong), 401, "API key")
        right = {"Authorization": "Bearer sesame", "Host": "models.example"}
        assert server.ask(INFER, BRIEF, right).status == server.ask("/v2/health/ready").status == 200
        assert server.ask(INFER, BRIEF, right | {"Origin": "http://page.example"}).status == 403


def test_wrong_paths_and_methods(server):
    expect_refusal(server.ask("/v1/chat/completions", {}), 404, f"version 1 of 'model', at {INFER}$")
    expect_refusal(server.ask("/v2/models/../model.onnx/infer", BRIEF), 404, "nothing here")
    assert server.ask(INFER).headers["allow"] == "POST"


def test_large_bodies_are_refused_before_they_come(server):
    expect_refusal(server.ask(INFER, bytes(1001)), 413, "limit of 1000 bytes")
    start = f"POST {INFER} HTTP/1.1\r\nConnection: close\r\n".encode()
    assert b" 413 " in raw(server, start + b"Content-Length: 99999999999\r\n\r\n")
    assert b" 413 " in raw(server, start + b"Transfer-Encoding: chunked\r\n\r\n3e9\r\n" + bytes(1001))
    assert b" 200 " not in raw(server, b"GET /v2 HTTP/1.1\r\nX: " + b"x" * 70_000)


def test_a_full_queue_and_clients_that_leave(server):
    endless = [server.send(INFER, FOREVER) for _ in range(3)]
    wait_until(lambda: server.metric(UNDER_WAY) == 3)
    refused = server.ask(INFER, BRIEF)
    expect_refusal(refused, 429, "3 requests already")
    assert refused.headers["retry-after"] == "1"
    assert server.ask("/v2/health/ready").status == 200
    for connection in endless:
        connection.close()
    wait_until(lambda: server.metric(UNDER_WAY) == 0)
    assert server.ask(INFER, BRIEF).status == 200
    assert server.metric('tensorgraft_requests_total{endpoint="infer",status="499"}') == 3


def test_the_time_limit_stops_the_work(path):
    with ThreadServer(path, threads=1, limits=serve.Limits(timeout=0.1)) as server:
        for connection in [server.send(INFER, FOREVER) for _ in range(3)]:
            expect_refusal(answer_on(connection), 503, "time limit of 0.1 s")
        wait_until(lambda: server.ask(INFER, BRIEF).status == 200)


def test_clients_that_stall_are_cut_off(server, monkeypatch):
    for module in (_exchange, _server):
        monkeypatch.setattr(module, "SILENT_SECONDS", 0.05)
    assert raw(server, b"") == raw(server, b"GET /v2 HTTP/1.1\r\nHo") == b""
    monkeypatch.setattr(_server, "SILENT_SECONDS", PATIENCE)
    answer = raw(server, f"POST {INFER} HTTP/1.1\r\nContent-Length: 9\r\n\r\n{{".encode())
    assert json.loads(answer.partition(b"\r\n\r\n")[2]) == {"error": "the rest of the body did not come"}


def test_a_small_request_cannot_ask_for_much_memory(tmp_path):
    model = parse_model("g (int64[1] size) => (float[n] y) { y = Expand(one, size) }", one=np.float32(1))
    limits = serve.Limits(tensor_bytes=10**4, memory_bytes=10**6)
    with ThreadServer(write_model(tmp_path, model), limits=limits) as server:
        answers = [server.ask(INFER, {"inputs": [tensor("size", "INT64", [n])]}) for n in (10**4, 10**10, -2)]
    expect_refusal(answers[0], 413, "outputs are over the limit of 10000 bytes")
    expect_refusal(answers[1], 413, "memory limit of 1000000")
    assert answers[2].status == 400
