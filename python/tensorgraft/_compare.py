from __future__ import annotations

import operator
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tensorgraft import _native
from tensorgraft._errors import InvalidArgumentError, UnsupportedError
from tensorgraft._native import Graph, OptimizeReport

if TYPE_CHECKING:
    from tensorgraft._native import _Source
    from tensorgraft._reports import Comparison


def _onnxruntime_engine() -> Callable[[Graph], Any]:
    from tensorgraft.compat._imports import original

    try:
        onnxruntime = original("onnxruntime")  # The adapter would be no second opinion.
    except ImportError:
        raise UnsupportedError(
            "the engine 'onnxruntime' is not installed; run `pip install onnxruntime`"
        ) from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4

    def open_session(source: bytes | str) -> Any:
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    def compile_graph(graph: Graph) -> Callable[[dict[str, Any]], Any]:
        try:
            session = open_session(graph.to_bytes())
        except UnsupportedError:  # It is over 2 GB.
            with tempfile.TemporaryDirectory() as folder:
                graph.save(Path(folder, "model.onnx"))
                session = open_session(str(Path(folder, "model.onnx")))
        return lambda feeds: session.run(None, feeds)

    return compile_graph


def _engines(engines: str | Sequence[str]) -> tuple[Any, ...]:
    names = [engines] * 2 if isinstance(engines, str) else list(engines)
    if len(names) != 2 or any(name not in ("reference", "tuned", "onnxruntime") for name in names):
        raise InvalidArgumentError(
            f"engines must be one or two of 'reference', 'tuned' and 'onnxruntime' but is {engines!r}"
        )
    return tuple(_onnxruntime_engine() if name == "onnxruntime" else name for name in names)


def _sizes(name: str, sizes: int | Iterable[int]) -> list[int]:
    try:
        numbers = [operator.index(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]
    except TypeError:
        numbers = [-1]
    if any(not 0 <= size < 2**63 for size in numbers):
        raise InvalidArgumentError(f"the sizes of '{name}' must be integers of 0 or more but are {sizes!r}")
    return numbers


def checked_shapes(shapes: Mapping[str, int | Iterable[int]]) -> dict[str, list[int]]:
    if not isinstance(shapes, Mapping):
        raise InvalidArgumentError(f"shapes must be a dict of sizes by name but is {shapes!r}")
    return {name: _sizes(name, sizes) for name, sizes in shapes.items()}


def _graph(source: Graph | _Source) -> Graph:
    return source if isinstance(source, Graph) else _native.load(source)


def compare(
    reference: Graph | _Source,
    candidate: Graph | _Source | None = None,
    *,
    feeds: Mapping[str, Any] | Iterable[Mapping[str, Any]] = (),
    shapes: Mapping[str, int | Iterable[int]] | None = None,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    engines: str | Sequence[str] | None = None,
    optimization: OptimizeReport | None = None,
) -> Comparison:
    """Runs two models, or one model on two engines, and says whether and where their results differ.

    `feeds` is one dict of inputs or a list of them. Inputs that you leave out are made up from `seed`, at
    several sizes of each dynamic dimension. `shapes` gives an input's shape, or the sizes to try for a
    dimension. Two floats agree within `atol + rtol * abs(reference)`, by default with 1e-5 and 1e-4.

    `engines` is one or two of 'reference', 'tuned' and 'onnxruntime'. By default two models both run on the
    reference engine, and one model runs on that and on the tuned one. If the candidate came from `optimize`
    with options or rules, pass its report as `optimization`, so that the pass at fault can be found.
    """
    if engines is None:
        engines = ("reference", "tuned") if candidate is None else "reference"
    first = _graph(reference)
    return _native._compare(
        first,
        first if candidate is None else _graph(candidate),
        _engines(engines),
        [dict(case) for case in ([feeds] if isinstance(feeds, Mapping) else feeds)],
        checked_shapes(shapes or {}),
        operator.index(seed) % 2**64,
        tuple(None if tolerance is None else float(tolerance) for tolerance in (rtol, atol)),
        optimization,
    )
