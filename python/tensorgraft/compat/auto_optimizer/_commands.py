"""What the two spellings of the command line share."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorgraft as tg

from .common.args_check import check_min_num_1, check_range, check_soc
from .common.click_utils import FormatMsg, split_names
from .graph_optimizer.optimizer import BigKernelConfig, InferTestConfig
from .graph_refactor import OnnxGraph

BAD_INPUT = 2
REFUSAL = "output_model is input_model, refuse to overwrite origin model!"


class Command:
    def __init__(self, name: str = "", help_info: str = "", alias_name: str = "") -> None:
        self.name, self.help_info, self.alias_name = name, help_info, alias_name

    def add_arguments(self, parser: ArgumentParser) -> None:
        """It has none unless it says so."""

    def handle(self, args: Namespace) -> int:
        """Returns the exit status."""
        raise NotImplementedError


class CommandGroup:
    """Like one of click's, it has a `name` and a `main`, so that click's CliRunner can call it."""

    def __init__(self, name: str, commands: Sequence[Command]) -> None:
        self.name, self.children = name, commands

    def main(self, args: Sequence[str] | None = None, prog_name: str | None = None) -> int:
        parser = ArgumentParser(prog=prog_name or self.name, description="Edits and optimises ONNX models.")
        choices = parser.add_subparsers(required=True, metavar="COMMAND")
        for command in self.children:
            aliases = [command.alias_name] if command.alias_name else []
            own = choices.add_parser(command.name, aliases=aliases, help=command.help_info)
            own.set_defaults(command=command)
            command.add_arguments(own)
        options = parser.parse_args(args)
        try:
            return int(options.command.handle(options))
        except (tg.Error, OSError, RuntimeError, TypeError, ValueError) as error:
            FormatMsg(str(error)).show()
            return BAD_INPUT

    __call__ = main


def is_same_file(first: str, second: str) -> bool:
    return os.path.exists(second) and os.path.samefile(first, second)


def _add_knowledges_option(parser: ArgumentParser) -> None:
    parser.add_argument("-k", "-know", "--knowledges", help="names or indexes, with commas; see `list`")


def add_evaluate_options(parser: ArgumentParser) -> None:
    _add_knowledges_option(parser)
    parser.add_argument("-r", "--recursive", action="store_true", help="look in subfolders too")
    parser.add_argument("-v", "--verbose", action="store_true", help="name each model as it is read")
    parser.add_argument("-p", "--processes", type=check_range, default=1, help="models to try at once")


def add_optimize_options(parser: ArgumentParser) -> None:
    _add_knowledges_option(parser)
    parser.add_argument("-bk", "--big-kernel", action="store_true", help="apply KnowledgeBigKernel too")
    parser.add_argument("-as", "--attention-start-node", default="", help="for -bk: where a block starts")
    parser.add_argument("-ae", "--attention-end-node", default="", help="for -bk: where that block ends")
    test = parser.add_argument_group("the inference test, which needs Ascend hardware")
    test.add_argument("-t", "--infer-test", action="store_true")
    test.add_argument("-s", "-soc", "--soc", "--soc-version", default=InferTestConfig.soc)
    test.add_argument("-d", "--device", type=check_soc)
    test.add_argument("-l", "--loop", type=check_min_num_1)
    test.add_argument("--threshold", type=float)
    test.add_argument("-is", "--input-shape")
    test.add_argument("--input-shape-range")
    test.add_argument("--dynamic-shape")
    test.add_argument("-outsize", "--output-size")


def add_extract_options(parser: ArgumentParser) -> None:
    parser.add_argument("-c", "-ck", "--is-check-subgraph", action="store_true", help="check the result")
    parser.add_argument("-sis", "--subgraph-input-shape", "--subgraph_input_shape", help="as in 'a:1,3;b:8'")
    parser.add_argument("-sit", "--subgraph-input-dtype", "--subgraph_input_dtype", help="as in 'a:float32'")


def optimize_settings(args: Namespace) -> dict[str, Any]:
    """The arguments of `optimize_onnx`, but for the optimizer."""
    ends = BigKernelConfig(args.attention_start_node, args.attention_end_node)
    if args.big_kernel and not (ends.attention_start_node and ends.attention_end_node):
        raise ValueError("-bk needs -as and -ae, the first and last operators of an attention block")
    return {
        "input_model": Path(args.input_model),
        "output_model": Path(args.output_model),
        "infer_test": args.infer_test,
        "config": InferTestConfig(soc=args.soc),
        "big_kernel_config": ends if args.big_kernel else None,
    }


def optimize_report(applied: Sequence[str], args: Namespace) -> list[str]:
    if not applied:
        return ["Result: Unable to optimize, no knowledges matched."]
    names = [f"  {name}" for name in applied]
    return [
        "Result: Success",
        "Applied knowledges: ",
        *names,
        f"Path: {args.input_model} -> {args.output_model}",
    ]


def extract(graph: OnnxGraph, args: Namespace) -> str:
    """Returns the line that reports it."""
    graph.extract_subgraph(
        split_names(args.start_node_names),
        split_names(args.end_node_names),
        args.output_model,
        args.is_check_subgraph,
        args.subgraph_input_shape,
        args.subgraph_input_dtype,
    )
    return f"Extract the model completed, model saved in {args.output_model}."
