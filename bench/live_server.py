"""A server in a process of its own, on loopback, and a small client of it."""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

COMMAND = [sys.executable, "-m", "tensorgraft", "serve"]
PATIENCE = 120


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class LiveServer:
    def __init__(self, *arguments: object, command: list[str] = COMMAND, **environment: str) -> None:
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        inherited = {name: value for name, value in os.environ.items() if name != "TENSORGRAFT_API_KEY"}
        self.process = subprocess.Popen(
            [*command, *map(str, arguments), "--port", "0"],
            stderr=self._log,
            env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
        )
        try:
            self.port = int(self.wait_for_log(r"at http://127\.0\.0\.1:(\d+)")[1])
        except BaseException:
            self.close()
            raise
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    @property
    def log(self) -> str:
        return Path(self._log.name).read_text()

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        end = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self.log)):
            if self.process.poll() is not None or time.monotonic() > end:
                raise RuntimeError(f"the server did not log {pattern!r}, but:\n{self.log}")
            time.sleep(0.01)
        return found

    def send(
        self, path: str, body: Any = None, headers: Any = None, method: str = ""
    ) -> http.client.HTTPConnection:
        """Starts a request. A body other than bytes goes as JSON."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def ask(self, path: str, body: Any = None, headers: Any = None, method: str = "") -> Answer:
        return answer_on(self.send(path, body, headers, method))

    def metric(self, name: str) -> float:
        """`name` includes the labels."""
        found = re.search(rf"^{re.escape(name)} (.+)$", self.ask("/metrics").body.decode(), re.MULTILINE)
        return float(found[1]) if found else 0

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()

    def __enter__(self) -> "LiveServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def answer_on(connection: http.client.HTTPConnection) -> Answer:
    try:
        response = connection.getresponse()
        return Answer(response.status, response.read(), response.headers)
    finally:
        connection.close()
