"""The web application: it admits each request, and keeps the version of the model that it began with."""

import asyncio
import functools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from starlette.types import Receive, Scope, Send

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.serve import _loading
from tensorgraft.serve._endpoints import Endpoint, Endpoints
from tensorgraft.serve._exchange import Exchange, Load
from tensorgraft.serve._guard import Guard
from tensorgraft.serve._limits import Limits
from tensorgraft.serve._metrics import Metrics
from tensorgraft.serve._refusals import RefusalError, log, refusal_for
from tensorgraft.serve._served import Served
from tensorgraft.text._folder import Quantization

_VERSIONED = re.compile(r"(/v2/models/.+)/versions/([^/]+)(/ready|/infer)?")


class App:
    """An ASGI application that serves one model, which it loads at once.

    `model` is a model's file or folder, a name on the Hub, or a Python file that makes a `pipeline`. Without
    an `api_key` it answers only this machine. `pooling` overrides how an embedding is made of a text's
    tokens, and `max_batch` is the most requests of a plain model that are joined.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        name: str | None = None,
        api_key: str | None = None,
        limits: Limits = Limits(),  # noqa: B008
        threads: int = 0,
        device: str = "cpu",
        quantize: Quantization = None,
        pooling: str | None = None,
        max_batch: int = 64,
    ) -> None:
        source = _loading.Source(os.fspath(model))
        self.name = source.name if name is None else name
        """The model's name in requests."""
        if not self.name or not self.name.isprintable():
            raise InvalidArgumentError(
                f"the model's name must be printable, and not empty, but is {self.name!r}"
            )
        self.path: Path | None = source.path
        """What the model is loaded from."""
        self._guard = Guard(api_key)
        self._limits = limits
        options = _loading.Options(threads, device, quantize, pooling, max_batch, limits.memory_bytes)
        self._load_model: Callable[[], Served] = functools.partial(_loading.load, source, options)
        self._served = self._load_model()
        self._load = Load()
        self._exchanges: set[Exchange] = set()
        self._metrics = Metrics(lambda: self._served, lambda: self._load.requests)
        self._endpoints = Endpoints(self.name, self._metrics, self.has_key)
        self._reloading = asyncio.Lock()

    @property
    def has_key(self) -> bool:
        """Whether requests need an API key."""
        return self._guard.has_key

    @property
    def is_draining(self) -> bool:
        """Set this to make the readiness check fail, so that a load balancer stops sending requests."""
        return self._endpoints.is_draining

    @is_draining.setter
    def is_draining(self, value: bool) -> None:
        self._endpoints.is_draining = value

    async def reload(self) -> bool:
        """Loads the model again, and says whether that worked. Requests go to the old one until it has."""
        async with self._reloading:
            try:
                new = await asyncio.to_thread(self._load_model)
            except Exception as error:
                log.error("version %d stays, as the new one does not load: %s", self._served.version, error)
                self._metrics.reloads.labels("failed").inc()
                return False
            old, new.version = self._served, self._served.version + 1
            self._served = new
            self._retire(old)
            log.info("serving version %d", new.version)
            self._metrics.reloads.labels("done").inc()
            return True

    def _retire(self, served: Served) -> None:
        if served is not self._served and served.users == 0:
            asyncio.get_running_loop().run_in_executor(None, served.close)

    def stop_requests(self) -> None:
        """Answers every request that is under way with 503."""
        for exchange in self._exchanges:
            exchange.stop(503, "the server is stopping")

    def close(self) -> None:
        """Releases the model."""
        self._served.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            for stage in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{stage}.complete"})
        elif scope["type"] == "http":
            await self._serve(scope, Exchange(scope, receive, send, self._limits, self._load))

    async def _serve(self, scope: Scope, exchange: Exchange) -> None:
        started, served = time.perf_counter(), self._served
        endpoint = self._find(exchange.path, served)
        methods = ("POST",) if endpoint and endpoint.request else ("GET", "HEAD")
        served.users += 1
        self._exchanges.add(exchange)
        try:
            client = scope.get("client")
            self._guard.check(exchange.headers, client and client[0], bool(endpoint and endpoint.is_public))
            if endpoint is None or (endpoint.needs and getattr(served, endpoint.needs) is None):
                raise self._not_found(served)
            if scope["method"] not in methods:
                refusal = RefusalError(405, f"the method must be {methods[0]}")
                await exchange.refuse(refusal, {"allow": ", ".join(methods)})
            elif endpoint.request is None:
                await endpoint.handle(exchange, served)
            else:
                await exchange.supervise(functools.partial(endpoint.handle, exchange, served))
        except Exception as error:
            await exchange.refuse(refusal_for(error, self.path, self.name))
        finally:
            self._exchanges.discard(exchange)
            served.users -= 1
            self._retire(served)
        label, seconds = endpoint.label if endpoint else "unknown", time.perf_counter() - started
        self._metrics.count(label, exchange.status, seconds)
        log.debug("%s %d %.1f ms", label, exchange.status, seconds * 1e3)

    def _find(self, path: str, served: Served) -> Endpoint | None:
        endpoints = self._endpoints.by_path
        versioned = path not in endpoints and _VERSIONED.fullmatch(path)
        if versioned and versioned[2] == str(served.version):
            path = versioned[1] + (versioned[3] or "")
        return endpoints.get(path)

    def _not_found(self, served: Served) -> RefusalError:
        paths = [path for path, endpoint in self._endpoints.offered_by(served).items() if endpoint.request]
        model = f"version {served.version} of '{self.name}'"
        return RefusalError(404, f"there is nothing here; this server has {model}, at {' and '.join(paths)}")
