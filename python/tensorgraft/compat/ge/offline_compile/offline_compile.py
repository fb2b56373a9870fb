"""Compiles graphs to files. A file is named .om, but is an ONNX model for TensorGraft to run."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property

import tensorgraft as tg

from .._checks import Uncopyable, expect, expect_list, expect_options, unsupported
from .._lowering import Variables, input_nodes, input_type, lower
from ..error import GeError
from ..graph import Graph
from ..passes._engine import run_passes

# They would change what the model takes or gives. The other options only tune it for a chip.
_REFUSED_OPTIONS = {
    *("input_fp16_nodes", "input_shape_range", "insert_op_conf", "out_nodes", "output_type"),
    *("ge.INPUT_NODES_SET_FP16", "ge.insertOpFile", "ge.outputNodeName", "ge.outputDatatype"),
}
_global_options: dict[str, str] = {}


class ModelBuffer(Uncopyable):
    def __init__(self, graph: tg.Graph) -> None:
        self._graph = graph

    @cached_property
    def length(self) -> int:
        return len(self._graph.to_bytes())

    def get_length(self) -> int:
        return self.length


def _checked(name: str, options: dict[str, str] | None) -> dict[str, str]:
    expect_options(name, {} if options is None else options)
    return options or {}


@dataclass
class GraphWithOptions:
    graph: Graph
    build_options: dict[str, str] | None = field(default_factory=dict)

    def __post_init__(self) -> None:
        expect("graph", self.graph, Graph)
        self.build_options = _checked("build_options", self.build_options)


def build_initialize(global_options: dict[str, str] | None = None) -> None:
    options = _checked("global_options", global_options)
    _global_options.clear()
    _global_options.update(options)


def build_finalize() -> None:
    _global_options.clear()


def _given_shapes(option: str, names: list[str]) -> dict[str, list[int]]:
    """Reads "x:1,3;y:-1,8". A range such as 1~8 is any size."""
    shapes = {}
    for entry in filter(str.strip, option.split(";")):
        name, colon, text = (part.strip() for part in entry.rpartition(":"))
        sizes = [size.strip() for size in text.split(",")] if text else []
        if (
            not colon
            or name not in names
            or not all(re.fullmatch(r"-1|\d+(~-?\d+)?", size) for size in sizes)
        ):
            raise tg.InvalidArgumentError(f"input_shape has '{entry}', not NAME:SIZES for one of {names}")
        shapes[name] = [-1 if "~" in size else int(size) for size in sizes]
    return shapes


def _add(builder: tg.Builder, entry: GraphWithOptions, prefix: str) -> None:
    options = _global_options | (entry.build_options or {})
    for name in sorted(_REFUSED_OPTIONS & options.keys()):
        unsupported(f"the build option {name}")
    try:
        nodes = input_nodes(entry.graph)
        shapes = _given_shapes(options.get("input_shape", ""), [node.name for node in nodes])
        descs = [node._outputs[0].desc for node in nodes]
        types = [input_type(desc, shapes.get(node.name, desc.shape)) for node, desc in zip(nodes, descs)]
        inputs = [builder.input(prefix + node.name, *kind) for node, kind in zip(nodes, types)]
        graph = run_passes(entry.graph, types, options, {})
        variables = Variables(builder, graph, {})
        outputs = lower(builder, graph, inputs, variables=variables)
        for name in variables.written:
            unsupported(f"a compiled file that writes to a variable, as to '{name}'; run it in a Session")
        if not outputs:
            raise tg.InvalidArgumentError("the graph has no outputs")
        for index, value in enumerate(outputs):
            builder.output(f"{prefix}output_{index}", value)
    except tg.Error as error:
        raise GeError(str(error), "BuildModel", {"graph": entry.graph.name}) from error


def build_model(graph: Graph, build_options: dict[str, str] | None = None) -> ModelBuffer:
    """The inputs have their declared types and shapes, unless the option input_shape gives others."""
    expect("graph", graph, Graph)
    builder = tg.Builder(graph.name or "graph")
    _add(builder, GraphWithOptions(graph, build_options), "")
    return ModelBuffer(builder.graph)


def bundle_build_model(graph_with_options: list[GraphWithOptions]) -> ModelBuffer:
    """One model with the graphs side by side. The inputs and outputs of graph N start with "graph_N/"."""
    expect_list("graph_with_options", graph_with_options, GraphWithOptions)
    if not graph_with_options:
        raise ValueError("a bundle needs some graphs")
    builder = tg.Builder("bundle")
    for index, entry in enumerate(graph_with_options):
        _add(builder, entry, f"graph_{index}/")
    return ModelBuffer(builder.graph)


def save_model(output_file: str | os.PathLike[str], model: ModelBuffer) -> None:
    """Adds .om to a name that lacks it."""
    expect("model", model, ModelBuffer)
    try:
        model._graph.save(os.fspath(output_file).removesuffix(".om") + ".om")
    except tg.Error as error:
        raise GeError(str(error), "SaveModel") from error


bundle_save_model = save_model
