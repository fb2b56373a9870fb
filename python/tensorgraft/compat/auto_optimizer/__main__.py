"""`python -m auto_optimizer`, whose commands take their files by position.

They call the same functions as those of `ait_main`, but by this module's names, which scripts replace.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import _commands
from ._commands import BAD_INPUT, Command
from .ait_main import get_cmd_instance
from .common.click_utils import (
    check_input_path,
    check_output_model_path,
    cli_eva,
    convert_to_graph_optimizer,
    list_knowledges,
    optimize_onnx,
)
from .graph_refactor import OnnxGraph
from .tools.log import logger


def _overwrites_input(args: Namespace) -> bool:
    if is_same := _commands.is_same_file(args.input_model, args.output_model):
        logger.warning(_commands.REFUSAL)
    return is_same


class _List(Command):
    def handle(self, args: Namespace) -> int:
        list_knowledges()
        return 0


class _Evaluate(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a model, or a folder of *.onnx")
        _commands.add_evaluate_options(parser)

    def handle(self, args: Namespace) -> int:
        if not check_input_path(str(args.path)):
            return BAD_INPUT
        optimizer = convert_to_graph_optimizer(None, None, args.knowledges)
        cli_eva(args.path, optimizer, args.recursive, args.verbose, args.processes)
        return 0


class _Optimize(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("input_model")
        parser.add_argument("output_model")
        _commands.add_optimize_options(parser)

    def handle(self, args: Namespace) -> int:
        if not check_input_path(args.input_model) or _overwrites_input(args):
            return BAD_INPUT
        optimizer = convert_to_graph_optimizer(None, None, args.knowledges)
        applied = optimize_onnx(optimizer, **_commands.optimize_settings(args))
        for line in _commands.optimize_report(applied, args):
            logger.info(line)
        return 0


class _Extract(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in ("input_model", "output_model"):
            parser.add_argument(name)
        for name in ("start_node_names", "end_node_names"):
            parser.add_argument(name, help="with commas")
        _commands.add_extract_options(parser)

    def handle(self, args: Namespace) -> int:
        if not check_input_path(args.input_model) or _overwrites_input(args):
            return BAD_INPUT
        if not check_output_model_path(args.output_model):
            return BAD_INPUT
        try:
            logger.info(_commands.extract(OnnxGraph.parse(args.input_model), args))
        except ValueError as error:
            logger.error(str(error))
            return BAD_INPUT
        return 0


cli = get_cmd_instance("auto_optimizer", (_List, _Evaluate, _Optimize, _Extract))

if __name__ == "__main__":
    sys.exit(cli.main())
