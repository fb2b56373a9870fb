"""What the tests of the server share."""

import asyncio
import contextlib
import json
import re
import threading

import numpy as np
import pytest

from flow.flow_deadline import wait_until
from live_server import LiveServer
from tensorgraft import serve
from tensorgraft.serve import _server


class ThreadServer(LiveServer):
    """The same server on a thread, which starts much sooner than a process but gets no signals."""

    def __init__(self, model, **options):
        self.app = serve.App(model, **options)
        self._stack = contextlib.ExitStack()
        listener = self._stack.enter_context(_server.bound("127.0.0.1", 0, False))
        self.port = listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        self._server = _server._Server(self.app, None)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def reload(self):
        loop = self._server.servers[0].get_loop()
        return asyncio.run_coroutine_threadsafe(self.app.reload(), loop).result()

    def close(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
        self.app.close()
        self._stack.close()


def tensor(name, datatype, data, shape=None):
    shape = list(np.shape(data)) if shape is None else shape
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def expect_refusal(answer, status, pattern):
    error = json.loads(answer.body)["error"]
    message = error if isinstance(error, str) else error["message"]
    assert (answer.status, bool(re.search(pattern, message))) == (status, True), message


def check_with_schemathesis(server, examples=25):
    """No request that is made from the server's own description, valid or not, may get a 500."""
    import hypothesis
    import schemathesis

    schema = schemathesis.openapi.from_dict(server.ask("/openapi.json").json)
    schema.validate()
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        posts = operation.method.upper() == "POST"
        for mode in schemathesis.GenerationMode if posts else [schemathesis.GenerationMode.POSITIVE]:

            @hypothesis.given(operation.as_strategy(generation_mode=mode))
            @hypothesis.settings(
                max_examples=examples if posts else 1,
                derandomize=True,
                database=None,
                deadline=None,
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            def attempt(case):
                response = case.call(base_url=server.url)
                statuses.add(response.status_code)
                assert response.status_code < 500, response.text

            attempt()
    assert statuses >= {200, 400}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
