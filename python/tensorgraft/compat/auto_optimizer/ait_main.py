"""The commands as `msit debug surgeon` spells them, with a flag for every argument."""

import pathlib
import sys
from argparse import ArgumentParser, Namespace

from . import _commands
from ._commands import BAD_INPUT, Command, CommandGroup
from .common.click_utils import (
    check_input_path,
    check_output_model_path,
    cli_eva,
    convert_to_graph_optimizer,
    list_knowledges,
    optimize_onnx,
    split_names,
)
from .graph_optimizer import GraphOptimizer as GraphOptimizer
from .graph_refactor import OnnxGraph
from .tools.log import logger


def _add_files(parser: ArgumentParser) -> None:
    parser.add_argument("-in", "--input", dest="input_model", required=True)
    parser.add_argument("-of", "--output-file", dest="output_model", required=True)


def _may_write(source: str, target: str) -> bool:
    if not check_input_path(source) or not check_output_model_path(target):
        return False
    if is_same := _commands.is_same_file(source, target):
        logger.warning(_commands.REFUSAL)
    return not is_same


class ListCommand(Command):
    def handle(self, args: Namespace) -> int:
        list_knowledges()
        return 0


class EvaluateCommand(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--path", required=True, help="a model, or a folder of *.onnx")
        _commands.add_evaluate_options(parser)

    def handle(self, args: Namespace) -> int:
        if not check_input_path(args.path):
            return BAD_INPUT
        optimizer = convert_to_graph_optimizer(None, None, args.knowledges)
        cli_eva(pathlib.Path(args.path), optimizer, args.recursive, args.verbose, args.processes)
        return 0


class OptimizeCommand(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        _add_files(parser)
        _commands.add_optimize_options(parser)

    def handle(self, args: Namespace) -> int:
        if not _may_write(args.input_model, args.output_model):
            return BAD_INPUT
        optimizer = convert_to_graph_optimizer(None, None, args.knowledges)
        for line in _commands.optimize_report(
            optimize_onnx(optimizer, **_commands.optimize_settings(args)), args
        ):
            logger.info(line)
        return 0


class ExtractCommand(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        _add_files(parser)
        parser.add_argument(
            "-snn", "--start-node-names", help="with commas; by default those that read inputs"
        )
        parser.add_argument(
            "-enn", "--end-node-names", help="with commas; by default those that give outputs"
        )
        _commands.add_extract_options(parser)

    def handle(self, args: Namespace) -> int:
        if not _may_write(args.input_model, args.output_model):
            return BAD_INPUT
        logger.info(_commands.extract(OnnxGraph.parse(args.input_model), args))
        return 0


class ConcatenateCommand(Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("-g1", "--graph1", required=True)
        parser.add_argument("-g2", "--graph2", required=True)
        parser.add_argument("-io", "--io-map", required=True, help="as in 'output0,input0;output1,input1'")
        parser.add_argument(
            "-pref", "--prefix", dest="graph_prefix", default="pre_", help="for names that clash"
        )
        parser.add_argument("-cgp", "--combined-graph-path", help="by default FIRST_SECOND.onnx")

    def handle(self, args: Namespace) -> int:
        sources = args.graph1, args.graph2
        stems = (source.removesuffix(".onnx").replace("/", "_") for source in sources)
        target = args.combined_graph_path or f"{'_'.join(stems)}.onnx"
        if not all(_may_write(source, target) for source in sources):
            return BAD_INPUT
        pairs = [split_names(pair) for pair in args.io_map.split(";") if pair.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"--io-map must be like 'output0,input0;output1,input1', not {args.io_map!r}")
        first, second = map(OnnxGraph.parse, sources)
        OnnxGraph.concat_graph(first, second, [(a, b) for a, b in pairs], args.graph_prefix).save(target)
        logger.info(f"Combined ONNX model saved in: {target}")
        return 0


def get_cmd_instance(
    name: str = "surgeon",
    kinds: tuple[type[Command], ...] = (ListCommand, EvaluateCommand, OptimizeCommand, ExtractCommand),
) -> CommandGroup:
    listing, evaluate, optimize, extract = kinds
    commands = [
        listing("list", "list the knowledges"),
        evaluate("evaluate", "say which knowledges would change each model", "eva"),
        optimize("optimize", "apply knowledges to a model", "opt"),
        extract("extract", "save the part of a model between some operators", "ext"),
        ConcatenateCommand("concatenate", "feed one model's outputs to another", "concat"),
    ]
    return CommandGroup(name, commands)


if __name__ == "__main__":
    sys.exit(get_cmd_instance().main())
