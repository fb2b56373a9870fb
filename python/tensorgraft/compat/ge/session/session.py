"""Runs graphs, each through a TensorGraft Session for the types and shapes that it is fed."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NoReturn

import tensorgraft as tg

from .._checks import Uncopyable, expect, expect_list, expect_options, unsupported
from .._lowering import lower
from ..error import GeError
from ..ge_global import GeApi
from ..graph import Graph, Tensor
from ..passes._engine import run_passes

_SESSIONS_PER_GRAPH = 8


def _compile(
    graph: Graph, options: dict[str, str], _revision: int, inputs: tuple[tuple[Any, tuple[int, ...]], ...]
) -> tg.Session | None:
    """None for a graph without outputs. The revision makes the cache miss once the graph is edited."""
    builder = tg.Builder(graph.name or "graph")
    values = [builder.input(f"input_{i}", dtype, shape) for i, (dtype, shape) in enumerate(inputs)]
    outputs = lower(builder, run_passes(graph, inputs, options), values)
    for i, value in enumerate(outputs):
        builder.output(f"output_{i}", value)
    return tg.Session(builder.graph) if outputs else None


class Session(Uncopyable):
    """Options choose devices and caches, so they are accepted and only passes read them."""

    def __init__(self, options: dict[str, str] | None = None) -> None:
        expect_options("options", {} if options is None else options)
        self._options = dict(options or {})
        self._graphs: dict[int, tuple[Graph, Callable[..., tg.Session | None]]] = {}

    def add_graph(self, graph_id: int, add_graph: Graph, options: dict[str, str] | None = None) -> int:
        expect("graph_id", graph_id, int)
        expect("add_graph", add_graph, Graph)
        expect_options("options", {} if options is None else options)
        if graph_id in self._graphs:
            raise GeError("the session already has a graph of this id", "AddGraph", {"graph_id": graph_id})
        compile_for = partial(_compile, add_graph, GeApi._options | self._options | (options or {}))
        self._graphs[graph_id] = add_graph, lru_cache(_SESSIONS_PER_GRAPH)(compile_for)
        return 0

    def remove_graph(self, graph_id: int) -> None:
        self._check_id("RemoveGraph", graph_id)
        del self._graphs[graph_id]

    def run_graph(self, graph_id: int, inputs: list[Tensor]) -> list[Tensor]:
        expect_list("inputs", inputs, Tensor)
        self._check_id("RunGraph", graph_id)
        graph, compiled = self._graphs[graph_id]
        try:
            arrays = [tensor._elements() for tensor in inputs]
            session = compiled(graph._revision, tuple((array.dtype, array.shape) for array in arrays))
            if session is None:
                return []
            results = session.run({f"input_{i}": array for i, array in enumerate(arrays)})
        except tg.Error as error:
            raise GeError(str(error), "RunGraph", {"graph_id": graph_id}) from error
        return [Tensor._of(result) for result in results.values()]

    def run_graph_with_stream_async(self, graph_id: int, stream: int, inputs: list[Tensor]) -> NoReturn:
        unsupported("device streams; call run_graph")

    def register_external_allocator(self, stream: int, allocator: object) -> NoReturn:
        unsupported("device streams or their allocators")

    def unregister_external_allocator(self, stream: int) -> NoReturn:
        unsupported("device streams or their allocators")

    def _check_id(self, api_name: str, graph_id: int) -> None:
        expect("graph_id", graph_id, int)
        if graph_id not in self._graphs:
            message = f"the session has no such graph, only {sorted(self._graphs)}"
            raise GeError(message, api_name, {"graph_id": graph_id})
