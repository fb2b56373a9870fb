"""Checks of arguments and results that scripts share with the original."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import tensorgraft as tg

from ..graph_refactor import OnnxGraph
from ..tools.log import logger

_Function = Callable[..., Any]


def typeassert(*types: Any, **named_types: Any) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        wanted = signature.bind_partial(*types, **named_types).arguments

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name, given in signature.bind(*arguments, **keywords).arguments.items():
                if not isinstance(given, wanted.get(name, object)):
                    raise TypeError(f"Argument {name} must be {wanted[name]}")
            return function(*arguments, **keywords)

        return checked

    return decorate


def format_to_module(path: str) -> str:
    """'a/b.py' gives 'a.b', and any other kind of file ''."""
    return ".".join(Path(path.lstrip(os.sep)).with_suffix("").parts) if path.endswith(".py") else ""


def check_file_exist(file: str, msg: str = 'file "{}" does not exist') -> None:
    if not os.path.isfile(file):
        raise FileNotFoundError(msg.format(file))


def check_output_model_path(output_model: str) -> bool:
    if os.path.isdir(output_model):
        logger.error("Output path %r is a directory.", output_model)
        return False
    if not os.path.exists(os.path.dirname(os.path.abspath(output_model))):
        logger.error("Output path %r is not exist.", output_model)
        return False
    return True


def cosine_similarity(mat0: npt.NDArray[Any], mat1: npt.NDArray[Any]) -> float:
    left, right = (np.asarray(array, np.float64).ravel() for array in (mat0, mat1))
    return float(left @ right / np.linalg.norm(left) / np.linalg.norm(right))


def meet_precision(
    lmat: npt.NDArray[Any], rmat: npt.NDArray[Any], cos_th: float, atol: float, rtol: float
) -> bool:
    """Compares the arrays' directions and lengths, or their elements where they have no direction."""
    left, right = (np.asarray(array, np.float64) for array in (lmat, rmat))
    lengths = np.linalg.norm(right), np.linalg.norm(left)
    if not np.isfinite(lengths).all() or np.isclose(lengths, 0).any():
        return bool(np.allclose(right, left, rtol, atol, equal_nan=True))
    return 1 - cosine_similarity(left, right) <= cos_th and bool(np.isclose(*lengths, rtol, atol))


def dump_op_outputs(
    graph: OnnxGraph,
    input_data: Sequence[npt.NDArray[Any]],
    dump_path: str,
    outputs: Sequence[str] | None = None,
) -> None:
    """Saves each result of each operator, or the tensors in `outputs`, as OPERATOR_INDEX.npy."""
    files = {
        tensor: f"{node.name}_{index}.npy".replace(os.sep, "_")
        for node in graph.nodes
        for index, tensor in enumerate(node.outputs)
        if tensor and (not outputs or tensor in outputs)
    }
    model = graph._native().extract(None, list(files))
    feeds = dict(zip((port.name for port in graph.inputs), input_data))
    results = tg.Session(model).run({port.name: feeds[port.name] for port in model.inputs})
    os.makedirs(dump_path, exist_ok=True)
    for tensor, file in files.items():
        np.save(Path(dump_path, file), results[tensor])
