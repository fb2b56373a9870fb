from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tensorgraft import _native
from tensorgraft._compare import checked_shapes
from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Graph, Node
from tensorgraft._reports import QuantizeReport
from tensorgraft._settings import as_flag

_Sample = Mapping[str, Any] | np.ndarray


def _expect_graph(function: str, graph: object) -> None:
    if not isinstance(graph, Graph):
        raise InvalidArgumentError(
            f"{function} changes a Graph in place, and cannot take {type(graph).__name__}; "
            "call tensorgraft.load first"
        )


def _count(name: str, value: object) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 2**31:
        raise InvalidArgumentError(f"{name} must be a whole number of 0 or more but is {value!r}")
    return int(value)


def _samples(graph: Graph, calibration: object) -> Iterator[dict[str, Any]]:
    if isinstance(calibration, Mapping):
        calibration = [calibration]
    if not isinstance(calibration, Iterable) or isinstance(calibration, np.ndarray):
        raise InvalidArgumentError(
            "calibration must be a list or an iterator of feeds, or a folder of .npz files, "
            f"not {type(calibration).__name__}"
        )
    needed = [info.name for info in graph.inputs if not info.has_default]
    for number, sample in enumerate(calibration):
        if isinstance(sample, Mapping):
            yield dict(sample)
        elif len(needed) == 1 and hasattr(sample, "__array__"):
            yield {needed[0]: sample}
        else:
            raise InvalidArgumentError(
                f"calibration sample {number} must be a dict of arrays by input name, "
                f"not {type(sample).__name__}"
            )


def quantize(
    graph: Graph,
    to: str = "int8",
    *,
    calibration: Iterable[_Sample] | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    max_error: float | None = None,
    ranges: str = "margin",
    dynamic: bool = False,
    keep: str | Iterable[str | Node] = (),
    shapes: Mapping[str, int | Iterable[int]] | None = None,
    threads: int = 0,
    progress: bool = True,
) -> QuantizeReport:
    """Quantises a graph in place to "int8", "int4" or "float16", after simplifying it.

    `calibration` holds samples of real feeds: a list, an iterator, or a folder of .npz files. With samples,
    the report has the error and the speed, int4 rounds better, and int8 is static unless you set `dynamic`.
    `ranges` says how static int8 chooses its ranges: "margin", "minmax", "percentile" or "mse".

    `max_error` is the largest relative error that any output may have, such as 0.02 for 2%. Just enough
    layers keep more bits to meet it. `keep` names layers to leave alone, with `*` as a wildcard.

    Without samples, `shapes` has the model timed on made-up inputs of those sizes. `progress` shows a bar on
    a terminal.
    """
    _expect_graph("quantize", graph)
    if not isinstance(max_error, numbers.Real | None):
        raise InvalidArgumentError(f"max_error must be a number, such as 0.02 for 2%, but is {max_error!r}")
    samples: str | Iterator[dict[str, Any]] | None = None
    if isinstance(calibration, str | bytes | os.PathLike):
        samples = os.fsdecode(calibration)
    elif calibration is not None:
        samples = _samples(graph, calibration)
    layers = keep if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    return _native._quantize(
        graph,
        to,
        samples,
        None if max_error is None else float(max_error),
        ranges,
        as_flag("dynamic", dynamic),
        [layer.path if isinstance(layer, Node) else layer for layer in layers],
        None if shapes is None else checked_shapes(shapes),
        _count("threads", threads),
        as_flag("progress", progress),
    )


def raise_opset(graph: Graph, version: int) -> int:
    """Moves the graph, in place, to a newer version of ONNX's operators, and returns the one that it had.

    Nodes whose form or meaning has changed since are restated, and functions are inlined. A node that has no
    such form is an error.
    """
    _expect_graph("raise_opset", graph)
    return _native._raise_opset(graph, _count("version", version))
