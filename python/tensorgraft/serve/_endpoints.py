"""What answers at each path, and the OpenAPI description of that."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from tensorgraft._native import __version__
from tensorgraft.serve import _completions, _embeddings, _inference, _transcriptions
from tensorgraft.serve._exchange import Exchange
from tensorgraft.serve._metrics import MEDIA_TYPE, Metrics
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import Schema, one_of
from tensorgraft.serve._served import Served

_JSON = "application/json"
_STATUSES = {
    "200": "The answer",
    "400": "The request is malformed, or asks for what is not supported",
    "401": "The API key is missing or wrong",
    "403": "The caller is a web page, or is not local",
    "404": "There is no such model",
    "413": "The request or its result is too large",
    "429": "The queue is full",
    "503": "The time limit has passed, or the server is stopping",
}


@dataclass(frozen=True)
class Endpoint:
    label: str
    """Its name in the metrics."""
    summary: str
    handle: Callable[[Exchange, Any], Awaitable[None]]
    request: Schema | None = None
    """With one, the method is POST and the request joins the queue."""
    needs: str | None = None
    """The part of `Served` without which it is not there."""
    is_public: bool = False
    media_type: str = _JSON


class Endpoints:
    def __init__(self, name: str, metrics: Metrics, has_key: bool) -> None:
        self.is_draining = False
        self._name = name
        self._metrics = metrics
        self._has_key = has_key
        model = f"/v2/models/{name}"
        context: dict[str, Any] = {"name": name, "tokens": metrics.tokens}
        self.by_path = {
            "/health": Endpoint("ready", "Whether it takes requests", self._ready, is_public=True),
            "/metrics": Endpoint("metrics", "Metrics for Prometheus", self._report),
            "/openapi.json": Endpoint("openapi", "This description", self._describe),
            "/v2": Endpoint("metadata", "The server's name and extensions", self._server),
            "/v2/health/live": Endpoint("live", "Whether it is running", self._live, is_public=True),
            "/v2/health/ready": Endpoint("ready", "Whether it takes requests", self._ready, is_public=True),
            model: Endpoint("metadata", "The model's inputs and outputs", self._metadata),
            f"{model}/ready": Endpoint("ready", "Whether the model takes requests", self._ready),
            f"{model}/infer": Endpoint("infer", "Runs the model", self._infer, _inference.REQUEST, "tensors"),
            "/v1/models": Endpoint("models", "Lists the model", self._models),
            f"/v1/models/{name}": Endpoint("models", "The model", self._model),
            "/v1/chat/completions": Endpoint(
                "chat",
                "Replies to a conversation",
                functools.partial(_completions.chat, **context),
                _completions.CHAT,
                "language",
            ),
            "/v1/completions": Endpoint(
                "completions",
                "Continues a text",
                functools.partial(_completions.complete, **context),
                _completions.COMPLETION,
                "language",
            ),
            "/v1/embeddings": Endpoint(
                "embeddings",
                "Gives a vector for each text",
                functools.partial(_embeddings.embed, **context),
                _embeddings.REQUEST,
                "embedder",
            ),
            "/v1/audio/transcriptions": Endpoint(
                "transcriptions",
                "Writes down what is said",
                functools.partial(_transcriptions.transcribe, name=name),
                _transcriptions.REQUEST,
                "speech",
                media_type="multipart/form-data",
            ),
        }

    def offered_by(self, served: Served) -> dict[str, Endpoint]:
        return {
            path: endpoint
            for path, endpoint in self.by_path.items()
            if endpoint.needs is None or getattr(served, endpoint.needs) is not None
        }

    async def _live(self, exchange: Exchange, served: Served) -> None:
        await exchange.answer_json({"live": True})

    async def _ready(self, exchange: Exchange, served: Served) -> None:
        if self.is_draining:
            raise RefusalError(503, "the server is stopping")
        named = {"name": self._name} if exchange.path.startswith("/v2/models/") else {}
        await exchange.answer_json(named | {"ready": True})

    async def _report(self, exchange: Exchange, served: Served) -> None:
        await exchange.answer(self._metrics.text(), MEDIA_TYPE)

    async def _server(self, exchange: Exchange, served: Served) -> None:
        extensions = ["binary_tensor_data"]
        await exchange.answer_json({"name": "tensorgraft", "version": __version__, "extensions": extensions})

    async def _metadata(self, exchange: Exchange, served: Served) -> None:
        model = served.tensors
        await exchange.answer_json(
            {
                "name": self._name,
                "versions": [str(served.version)],
                "platform": model.platform if model else "tensorgraft_text",
                "inputs": list(map(_inference.describe, model.inputs if model else [])),
                "outputs": list(map(_inference.describe, model.outputs if model else [])),
            }
        )

    async def _infer(self, exchange: Exchange, served: Served) -> None:
        assert served.tensors is not None
        await _inference.infer(exchange, served.tensors, self._name, served.version)

    def _card(self, served: Served) -> dict[str, object]:
        return {"id": self._name, "object": "model", "created": served.created, "owned_by": "tensorgraft"}

    async def _models(self, exchange: Exchange, served: Served) -> None:
        await exchange.answer_json({"object": "list", "data": [self._card(served)]})

    async def _model(self, exchange: Exchange, served: Served) -> None:
        await exchange.answer_json(self._card(served))

    async def _describe(self, exchange: Exchange, served: Served) -> None:
        paths = {quote(path): self._item(each, served) for path, each in self.offered_by(served).items()}
        await exchange.answer_json(
            {
                "openapi": "3.1.0",
                "info": {"title": f"TensorGraft: {self._name}", "version": __version__},
                "paths": paths,
                "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
            }
        )

    def _item(self, endpoint: Endpoint, served: Served) -> dict[str, Any]:
        operation: dict[str, Any] = {
            "summary": endpoint.summary,
            "responses": {status: {"description": text} for status, text in _STATUSES.items()},
            "security": [{"key": []}] if self._has_key and not endpoint.is_public else [],
        }
        if (schema := endpoint.request) is None:
            return {"get": operation}
        if "model" in schema["properties"]:
            schema = schema | {"properties": schema["properties"] | {"model": one_of(self._name)}}
        content: dict[str, Any] = {"schema": schema}
        if (
            endpoint.needs == "tensors"
            and served.tensors
            and (example := _inference.example_for(served.tensors))
        ):
            content["example"] = example
        return {
            "post": operation | {"requestBody": {"required": True, "content": {endpoint.media_type: content}}}
        }
