"""Runs an App on uvicorn: its socket, its connections and its signals."""

import asyncio
import contextlib
import errno
import os
import signal
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tensorgraft._errors import FileError, InvalidArgumentError
from tensorgraft.serve._app import App
from tensorgraft.serve._guard import is_loopback
from tensorgraft.serve._limits import HEAD_BYTES, SILENT_SECONDS
from tensorgraft.serve._refusals import log

# Longer than clients and proxies keep an idle connection, so that none is closed just as it is used.
_KEEP_ALIVE_SECONDS = 75
_WATCH_SECONDS = 0.5


class _Connection(HttpToolsProtocol):
    """Adds what uvicorn has no limit on: the size of a request's head, and a client that stalls."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._bytes_without_body = 0
        self._stall: object = None
        self._look()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._bytes_without_body += len(data)
        super().data_received(data)
        if self._bytes_without_body > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over the limit of {HEAD_BYTES} bytes.")

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_without_body = 0
        super().on_message_complete()

    def _look(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        is_unserved = self.cycle is None or self.cycle.response_complete
        waits_for_client = unsent or (is_unserved and self.timeout_keep_alive_task is None)
        stall = (self.cycle, unsent) if waits_for_client else None
        if stall is not None and stall == self._stall:
            self.transport.abort()
        self._stall = stall
        self._timer: asyncio.TimerHandle = self.loop.call_later(SILENT_SECONDS, self._look)


def _stamp(path: Path) -> list[Any]:
    """Changes when a file does, or one beside it whose name begins as its does, or one in a folder."""
    stamp = []
    with contextlib.suppress(OSError):
        if path.is_dir():
            files = [*path.glob("*"), *path.glob("*/*")]
        else:
            files = [each for each in path.parent.iterdir() if each.name.startswith(path.name)]
        for file in sorted(filter(Path.is_file, files)):
            status = file.stat()
            stamp.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamp


class _Server(uvicorn.Server):
    def __init__(self, app: App, watched: Path | None) -> None:
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._watched = watched
        self._tasks: set[asyncio.Task[Any]] = set()

    def _start(self, work: Any) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if threading.current_thread() is threading.main_thread():
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGHUP, lambda: self._start(self._app.reload()))
        if self._watched is not None:
            self._start(self._watch(self._watched, _stamp(self._watched)))
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            log.info(
                "serving '%s' at http://%s:%d", self._app.name, f"[{host}]" if ":" in host else host, port
            )

    async def _watch(self, path: Path, loaded: list[Any]) -> None:
        seen = loaded
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            before, seen = seen, _stamp(path)
            # Files that are still changing are being written.
            if seen == before != loaded:
                loaded = seen
                await self._app.reload()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Unlike uvicorn's, this does not raise the signal again at the end, so a drained server exits with 0.
        self.force_exit = self.should_exit
        self.should_exit = self._app.is_draining = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("stopping once the requests under way are answered; a second signal stops at once")
        await super().shutdown(sockets)

    async def _wait_tasks_to_complete(self) -> None:
        while (self.server_state.connections or self.server_state.tasks) and not self.force_exit:
            await asyncio.sleep(0.05)
        self._app.stop_requests()


@contextlib.contextmanager
def bound(host: str, port: int, has_key: bool) -> Iterator[socket.socket]:
    """A socket that does not listen yet."""
    if not has_key and not is_loopback(host):
        raise InvalidArgumentError(
            f"other machines could reach '{host}', so the server needs an API key; set TENSORGRAFT_API_KEY"
        )
    if not 0 <= port < 2**16:
        raise InvalidArgumentError(f"the port must be from 0 to 65535 but is {port}")
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            listener.bind(("127.0.0.1" if host.lower() == "localhost" else host, port))
        except OSError as error:
            advice = "; choose another port" if error.errno == errno.EADDRINUSE else ""
            raise FileError(f"cannot listen on {host}:{port}: {error.strerror}{advice}") from None
        yield listener


def serve_on(listener: socket.socket, app: App, watch: bool) -> None:
    if watch and app.path is None:
        raise InvalidArgumentError("only a model in a file or a folder can be watched")
    with contextlib.closing(app):
        _Server(app, Path(os.path.abspath(app.path)) if watch and app.path else None).run([listener])


def run(app: App, *, host: str = "127.0.0.1", port: int = 8000, watch: bool = False) -> None:
    """Serves until SIGTERM or Ctrl-C, answers the requests under way, and closes the App.

    SIGHUP reloads the model, and with `watch` so does a change of its files. Port 0 is any that is free.
    """
    with bound(host, port, app.has_key) as listener:
        serve_on(listener, app, watch)
