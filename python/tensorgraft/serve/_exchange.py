"""One request and its answer."""

import asyncio
import json
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tensorgraft.serve._limits import SILENT_SECONDS, Limits
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import Schema, check

# Nobody is told this, but it is counted.
CLIENT_LEFT = 499
# Parsed, an array or an object takes twenty times its bytes or more.
_MOST_CONTAINERS = 1_000_000
_BODIES_AT_ONCE = 16
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_ADVICE = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def parse_json(text: bytes, schema: Schema) -> Any:
    if text.count(b"[") + text.count(b"{") > _MOST_CONTAINERS:
        raise RefusalError(413, f"the JSON has over {_MOST_CONTAINERS} arrays and objects; flatten its data")
    try:
        # Unlike orjson, this reads the NaN that Python's clients write.
        value = json.loads(text)
    except RecursionError:
        raise RefusalError(400, "the JSON is nested too deeply") from None
    except ValueError as error:
        raise RefusalError(400, f"the body is not JSON: {error}") from None
    return check(value, schema)


class Load:
    """What the requests that are under way hold."""

    def __init__(self) -> None:
        self.requests = 0
        self.body_bytes = 0


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, limits: Limits, load: Load) -> None:
        self.path: str = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self.limits = limits
        self.status = 0
        self._scope = scope
        self._receive = receive
        self._send = send
        self._load = load
        self._held_bytes = 0
        self._is_streaming = False
        self._work: asyncio.Future[None] | None = None
        self._watcher: asyncio.Future[None] | None = None
        self._stopped_by: RefusalError | None = None

    async def supervise(self, work: Callable[[], Awaitable[None]]) -> None:
        """Does the work if there is room, until its time is up or its client leaves."""
        limits = self.limits
        if self._load.requests >= limits.queue:
            raise RefusalError(429, f"the server has {limits.queue} requests already, which is its limit")
        self._load.requests += 1
        self._work = asyncio.ensure_future(work())
        late = f"the request passed the server's time limit of {limits.timeout:g} s"
        timer = asyncio.get_running_loop().call_later(limits.timeout, self.stop, 503, late)
        try:
            await self._work
        except asyncio.CancelledError:
            if self._stopped_by is None:
                raise
            raise RefusalError(self._stopped_by.status, str(self._stopped_by)) from None
        finally:
            timer.cancel()
            if self._watcher is not None:
                self._watcher.cancel()
            # A task holds its error, whose frames hold this.
            self._work = self._watcher = None
            self._load.requests -= 1
            self._load.body_bytes -= self._held_bytes

    def stop(self, status: int, message: str) -> None:
        if self._work is not None and self._work.cancel():
            self._stopped_by = RefusalError(status, message)

    async def _watch_client(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.stop(CLIENT_LEFT, "the client left")

    def _hold(self, size: int, most: int) -> None:
        if size > most:
            raise RefusalError(413, f"the body is over the limit of {most} bytes")
        more = max(0, size - self._held_bytes)
        if self._load.body_bytes + more > _BODIES_AT_ONCE * self.limits.body_bytes:
            raise RefusalError(429, "the server holds as many large requests as it may")
        self._held_bytes += more
        self._load.body_bytes += more

    async def read(self, most: int | None = None) -> bytes:
        most = min(most or self.limits.body_bytes, self.limits.body_bytes)
        self._hold(self.count_in("content-length") or 0, most)
        pieces, size, loop = [], 0, asyncio.get_running_loop()
        while True:
            timer = loop.call_later(SILENT_SECONDS, self.stop, 408, "the rest of the body did not come")
            try:
                message = await self._receive()
            finally:
                timer.cancel()
            if message["type"] == "http.disconnect":
                raise RefusalError(CLIENT_LEFT, "the client left")
            pieces.append(message.get("body", b""))
            self._hold(size := size + len(pieces[-1]), most)
            if not message.get("more_body"):
                break
        self._watcher = asyncio.ensure_future(self._watch_client())
        return self._decoded(b"".join(pieces), most)

    def _decoded(self, body: bytes, most: int) -> bytes:
        encoding = self.headers.get("content-encoding", "identity").lower()
        if encoding == "identity":
            return body
        if encoding not in ("gzip", "deflate"):
            raise RefusalError(415, "the Content-Encoding must be gzip or deflate")
        inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            body = inflater.decompress(body, int(most) + 1)
        except zlib.error as error:
            raise RefusalError(400, f"the body is not {encoding} data: {error}") from None
        self._hold(len(body), most)
        if not inflater.eof or inflater.unused_data:
            raise RefusalError(400, f"the body is not one whole stream of {encoding} data")
        return body

    def count_in(self, header: str) -> int | None:
        if (text := self.headers.get(header)) is None:
            return None
        if not (text.isascii() and text.isdigit() and len(text) <= 20):
            raise RefusalError(400, f"the header {header} must be a count of bytes")
        return int(text)

    async def answer(
        self, body: bytes, media_type: str, status: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        self._finishing()
        self.status = status
        headers = {"x-content-type-options": "nosniff"} | (headers or {})
        await Response(body, status, headers, media_type)(self._scope, self._receive, self._send)

    async def answer_json(self, value: object) -> None:
        await self.answer(to_json(value), "application/json")

    async def send_event(self, value: object) -> None:
        """Sends a server-sent event. The first begins the answer."""
        if not self._is_streaming:
            self._is_streaming, self.status = True, 200
            headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": _event(value), "more_body": True})

    async def end_events(self, last: bytes = b"data: [DONE]\n\n") -> None:
        self._finishing()
        await self._send({"type": "http.response.body", "body": last})

    def _finishing(self) -> None:
        # Once the answer is complete, the client seems to have left.
        if self._watcher is not None:
            self._watcher.cancel()

    async def refuse(self, refusal: RefusalError, headers: dict[str, str] | None = None) -> None:
        body = refusal.for_path(self.path)
        if self._is_streaming:
            await self.end_events(_event(body))
        elif not self.status:
            headers = _ADVICE.get(refusal.status, {}) | (headers or {})
            # The body of such a request may never come, and the next request would be taken for it.
            if "expect" in self.headers or refusal.status == 408:
                headers["connection"] = "close"
            await self.answer(to_json(body), "application/json", refusal.status, headers)
        self.status = refusal.status


def _event(value: object) -> bytes:
    return b"data: %b\n\n" % to_json(value)
