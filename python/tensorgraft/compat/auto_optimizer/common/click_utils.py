"""The work of the commands, whichever way their arguments are spelled."""

import argparse
import os
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from ..graph_optimizer.optimizer import (
    ARGS_REQUIRED_KNOWLEDGES,
    BigKernelConfig,
    GraphOptimizer,
    InferTestConfig,
)
from ..graph_refactor import BaseGraph, OnnxGraph
from ..pattern import KnowledgeFactory
from ..pattern.knowledges import KnowledgeMergeCasts
from ..tools.log import logger
from .utils import check_output_model_path as check_output_model_path

# The original has TypeCast on, but that changes the results of a model whose numbers need their width.
default_off_knowledges = [
    "KnowledgeEmptySliceFix",
    "KnowledgeTopkFix",
    "KnowledgeGatherToSplit",
    "KnowledgeSplitQKVMatmul",
    "KnowledgeDynamicReshape",
    "KnowledgeResizeModeToNearest",
    "KnowledgeTypeCast",
]


class FormatMsg:
    """Logs an error of the command line."""

    def __init__(self, message: str = "") -> None:
        self.message = message

    def format_message(self) -> str:
        return self.message

    def show(self, file: object = None) -> None:
        logger.error(self.format_message())


def safe_string(value: str) -> str:
    if value and not re.fullmatch(r"[\w/.-]*", value, re.ASCII):
        raise ValueError(f"{value!r} has characters other than letters, digits and _ / . -")
    return value


def split_names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def check_input_path(input_path: str) -> bool:
    for mode, fault in (
        (os.F_OK, "Input path %r is not exist."),
        (os.R_OK, "Input path %r is not readable."),
    ):
        if not os.access(input_path, mode):
            logger.error(fault, input_path)
            return False
    return True


def is_graph_input_static(graph: BaseGraph) -> bool:
    return all(str(size).isdigit() and int(size) > 0 for port in graph.inputs for size in port.shape)


def validate_opt_converter(ctx: object, param: object, value: str) -> str:
    if value.lower() != "atc":
        raise argparse.ArgumentTypeError(f"the converter must be atc, not {value!r}")
    return "atc"


def convert_to_graph_optimizer(ctx: object, param: object, value: str | None) -> GraphOptimizer:
    """With no names, it has the knowledges that are on by default, none of which changes a result."""
    if value is not None:
        return GraphOptimizer(split_names(value))
    pool = KnowledgeFactory.get_knowledge_pool()
    optimizer = GraphOptimizer([name for name in pool if name not in default_off_knowledges])
    optimizer.knowledges["KnowledgeMergeCasts"] = KnowledgeMergeCasts(exact=True)
    return optimizer


def list_knowledges() -> None:
    logger.info("Available knowledges:")
    for index, name in enumerate([*KnowledgeFactory.get_knowledge_pool(), *ARGS_REQUIRED_KNOWLEDGES]):
        logger.info(f"  {index:2d} {name}")


def _parsed(model: Path, complaint: str) -> OnnxGraph | None:
    try:
        return OnnxGraph.parse(model.as_posix())
    except Exception as error:
        logger.warning(complaint, model.as_posix())
        logger.warning("exception: %s", error)
        return None


def evaluate_onnx(model: Path, optimizer: GraphOptimizer, verbose: bool) -> list[str]:
    if verbose:
        logger.info(f"Evaluating {model.as_posix()}")
    graph = _parsed(model, "%s match failed.")
    return [] if graph is None else optimizer.apply_knowledges(graph)[1]


def cli_eva(
    model_path: Path, optimizer: GraphOptimizer, recursive: bool, verbose: bool, processes: int
) -> None:
    files = (
        sorted(model_path.glob("**/*.onnx" if recursive else "*.onnx"))
        if model_path.is_dir()
        else [model_path]
    )
    evaluate = partial(evaluate_onnx, optimizer=optimizer, verbose=verbose)
    # The pool starts its processes only when it is given work.
    with ProcessPoolExecutor(processes) as pool:
        for file, names in zip(files, pool.map(evaluate, files) if processes > 1 else map(evaluate, files)):
            if names:
                logger.info(f"{file}\t{','.join(names)}")


def optimize_onnx(
    optimizer: GraphOptimizer | list[str],
    input_model: Path,
    output_model: Path,
    infer_test: bool,
    config: InferTestConfig,
    big_kernel_config: BigKernelConfig | None = None,
) -> list[str]:
    """Returns the knowledges that applied. If none did, no file is written."""
    graph = _parsed(input_model, "%s model parse failed.")
    if graph is None:
        return []
    if isinstance(optimizer, list):
        optimizer = GraphOptimizer(optimizer)
    if big_kernel_config is not None:
        optimizer.register_big_kernel(
            graph, big_kernel_config.attention_start_node, big_kernel_config.attention_end_node
        )
    graph, applied = (
        optimizer.apply_knowledges_with_infer_test(graph, config)
        if infer_test
        else optimizer.apply_knowledges(graph)
    )
    if applied:
        graph.save(output_model.as_posix())
    return applied
