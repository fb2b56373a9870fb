"""Runs graphs, each through a TensorGraft Session for the types and shapes that it is fed."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy.typing as npt

import tensorgraft as tg

from .._checks import Uncopyable, expect, expect_list, expect_options
from .._lowering import Variables, lower
from ..allocator import Allocator
from ..error import GeError
from ..ge_global import GeApi
from ..graph import Graph, Tensor
from ..passes._engine import run_passes

_SESSIONS_PER_GRAPH = 8
_Arrays = Mapping[str, npt.NDArray[Any]]
_Type = tuple[Any, tuple[int, ...]]


class _Compiled(NamedTuple):
    """The variables that it reads follow its inputs, and those that it writes follow its outputs."""

    session: tg.Session | None  # None for a graph that gives nothing and writes nothing.
    reads: list[str]
    writes: list[str]

    def run(self, arrays: list[Any], stored: _Arrays) -> tuple[list[Any], _Arrays]:
        if self.session is None:
            return [], {}
        feeds = {f"input_{i}": array for i, array in enumerate(arrays)}
        feeds |= {f"variable_{i}": stored[name] for i, name in enumerate(self.reads)}
        results = list(self.session.run(feeds).values())
        count = len(results) - len(self.writes)
        return results[:count], dict(zip(self.writes, results[count:]))


def _compile(
    graph: Graph,
    options: dict[str, str],
    _revision: int,
    inputs: tuple[_Type, ...],
    stored: tuple[tuple[str, _Type], ...],
) -> _Compiled:
    """The revision makes the cache miss once the graph is edited."""
    graph = run_passes(graph, inputs, options, dict(stored))
    builder = tg.Builder(graph.name or "graph")
    values = [builder.input(f"input_{i}", dtype, shape) for i, (dtype, shape) in enumerate(inputs)]
    variables = Variables(builder, graph, dict(stored))
    outputs = [*lower(builder, graph, values, variables=variables), *variables.written.values()]
    for i, value in enumerate(outputs):
        builder.output(f"output_{i}", value)
    session = tg.Session(builder.graph) if outputs else None
    return _Compiled(session, list(variables.stored), list(variables.written))


class Session(Uncopyable):
    """Options choose devices and caches, so they are accepted and only passes read them."""

    def __init__(self, options: dict[str, str] | None = None) -> None:
        expect_options("option", {} if options is None else options)
        self._options = dict(options or {})
        self._graphs: dict[int, tuple[Graph, Callable[..., _Compiled]]] = {}
        # The graphs share them by name. The dictionary is replaced, never changed, so a run sees one state.
        self._variables: _Arrays = {}
        self._writing = threading.RLock()

    def add_graph(self, graph_id: int, add_graph: Graph, options: dict[str, str] | None = None) -> int:
        expect("Graph_id", graph_id, int)
        expect("Add_graph", add_graph, Graph)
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
        try:
            arrays = [tensor._elements() for tensor in inputs]
            compiled, stored = self._compiled(graph_id, arrays)
            with self._writing if compiled.writes else nullcontext():
                if compiled.writes and stored is not self._variables:
                    compiled, stored = self._compiled(graph_id, arrays)
                results, written = compiled.run(arrays, stored)
                if written:
                    self._variables = {**stored, **written}
        except tg.Error as error:
            raise GeError(str(error), "RunGraph", {"graph_id": graph_id}) from error
        return [Tensor._of(result) for result in results]

    def run_graph_with_stream_async(self, graph_id: int, stream: int, inputs: list[Tensor]) -> list[Tensor]:
        """The results are ready when it returns."""
        expect("Stream", stream, int)
        return [tensor.to_device() for tensor in self.run_graph(graph_id, inputs)]

    def register_external_allocator(self, stream: int, allocator: Allocator) -> None:
        expect("stream", stream, int)
        expect("allocator", allocator, Allocator)

    def unregister_external_allocator(self, stream: int) -> None:
        expect("stream", stream, int)

    def _compiled(self, graph_id: int, arrays: list[Any]) -> tuple[_Compiled, _Arrays]:
        (graph, compile_for), stored = self._graphs[graph_id], self._variables
        inputs = tuple((array.dtype, array.shape) for array in arrays)
        variables = tuple((name, (array.dtype, array.shape)) for name, array in stored.items())
        return compile_for(graph._revision, inputs, variables), stored

    def _check_id(self, api_name: str, graph_id: int) -> None:
        expect("Graph_id", graph_id, int)
        if graph_id not in self._graphs:
            message = f"the session has no such graph, only {sorted(self._graphs)}"
            raise GeError(message, api_name, {"graph_id": graph_id})
