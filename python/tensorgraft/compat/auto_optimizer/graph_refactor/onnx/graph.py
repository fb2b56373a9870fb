"""OnnxGraph. It becomes a TensorGraft graph, and so is validated, only to be saved, inferred or cut."""

import contextlib
import copy
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper
from onnx.shape_inference import InferenceError, infer_shapes

import tensorgraft as tg
from tensorgraft._native import own_data_files
from tensorgraft._settings import as_flag, refuse_misspelt

from ..interface import BaseGraph, Initializer, Node, PlaceHolder
from . import _files, _pieces, _simplify
from .node import OnnxInitializer, OnnxNode, OnnxPlaceHolder

_Path = str | os.PathLike[str]
_Imports = int | Sequence[onnx.OperatorSetIdProto] | None
_META = {
    "ir_version": 4,
    "producer_name": "AutoOptimizer",
    "producer_version": "alpha",
    "domain": "",
    "model_version": 0,
}
_DEFAULT_OPSET = 11
_MOST_EMBEDDED_BYTES = 1.9 * 2**30
# Larger weights go round protobuf, which cannot hold more than 2 GB.
_MOST_SERIALISED_ELEMENTS = 4096


def _protos(elements: Sequence[Any]) -> list[Any]:
    return [element.proto() for element in elements]


def _is_tensor_constant(node: onnx.NodeProto) -> bool:
    return node.op_type == "Constant" and [attribute.name for attribute in node.attribute] == ["value"]


class _InferenceError(tg.InvalidModelError, InferenceError):
    """Scripts catch ONNX's error."""


def _default_imports(imports: _Imports) -> list[onnx.OperatorSetIdProto] | None:
    if imports is None or isinstance(imports, int):
        return [onnx.OperatorSetIdProto(version=imports)] if imports else None
    return [copy.copy(entry) for entry in imports if entry.domain in ("", "ai.onnx")] or None


def _versions(imports: _Imports) -> dict[str, int]:
    if imports is None or isinstance(imports, int):
        return {"": imports or _DEFAULT_OPSET}
    versions = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}
    if versions.keys() - {""}:
        warnings.warn("opset_imports lists only the default domain; the others are saved too", stacklevel=3)
    return {"": _DEFAULT_OPSET} | versions


class OnnxGraph(BaseGraph):
    def __init__(
        self,
        name: str,
        nodes: list[Node] | None = None,
        inputs: list[PlaceHolder] | None = None,
        outputs: list[PlaceHolder] | None = None,
        initializers: list[Initializer] | None = None,
        value_infos: list[PlaceHolder] | None = None,
        **meta: Any,
    ) -> None:
        refuse_misspelt("keyword", meta, [*_META, "opset_imports", "doc_string"])
        super().__init__(name, nodes, inputs, outputs, initializers, value_infos)
        self._meta: dict[str, Any] = {key: meta.get(key, default) for key, default in _META.items()}
        self._opsets = _versions(meta.get("opset_imports"))
        self._imports = _default_imports(meta.get("opset_imports", _DEFAULT_OPSET))
        self._functions: list[onnx.FunctionProto] = []

    @classmethod
    def parse(
        cls, path_or_bytes: _Path | onnx.ModelProto | onnx.GraphProto, add_name_suffix: bool = False
    ) -> "OnnxGraph":
        source = path_or_bytes
        if isinstance(source, str | os.PathLike):
            source = _files.read(source)
        return cls._from_message(source, as_flag("add_name_suffix", add_name_suffix))

    @classmethod
    def _from_message(cls, source: onnx.ModelProto | onnx.GraphProto, add_name_suffix: bool) -> "OnnxGraph":
        meta: dict[str, Any] = {}
        functions = []
        if isinstance(source, onnx.ModelProto):
            meta = {key: getattr(source, key) for key in ("ir_version", "domain", "model_version")}
            meta["opset_imports"] = source.opset_import
            functions = copy.deepcopy(list(source.functions))
            source = source.graph
        if not isinstance(source, onnx.GraphProto):
            raise TypeError(f"expected a path, a ModelProto or a GraphProto but got {type(source).__name__}")
        constants: list[Any] = [*source.initializer, *filter(_is_tensor_constant, source.node)]
        graph = cls(
            source.name,
            [OnnxNode.parse(node, add_name_suffix) for node in source.node if not _is_tensor_constant(node)],
            [OnnxPlaceHolder.parse(port) for port in source.input],
            [OnnxPlaceHolder.parse(port) for port in source.output],
            [OnnxInitializer.parse(constant) for constant in constants],
            **meta,
        )
        graph._functions = functions
        return graph

    @property
    def opset_imports(self) -> list[onnx.OperatorSetIdProto] | None:
        return self._imports

    @opset_imports.setter
    def opset_imports(self, opset: int | None) -> None:
        """Only the number changes: no node is converted."""
        self._imports = _default_imports(opset)
        if opset:
            self._opsets[""] = opset

    def add_input(
        self, name: str, dtype: npt.DTypeLike, shape: Sequence[int | str] | None
    ) -> OnnxPlaceHolder:
        return self._append(OnnxPlaceHolder(name, np.dtype(dtype), shape), self.inputs)

    def add_output(
        self, name: str, dtype: npt.DTypeLike, shape: Sequence[int | str] | None
    ) -> OnnxPlaceHolder:
        return self._append(OnnxPlaceHolder(name, np.dtype(dtype), shape), self.outputs)

    def add_initializer(self, name: str, value: npt.NDArray[Any]) -> OnnxInitializer:
        return self._append(OnnxInitializer(name, value), self.initializers)

    def add_node(
        self,
        name: str,
        op_type: str,
        inputs: list[str] | None = None,
        outputs: list[str] | None = None,
        attrs: dict[str, Any] | None = None,
        domain: str = "",
    ) -> OnnxNode:
        self._catch_up()
        if self._has_clash:
            self.update_map()
        return self._append(OnnxNode(name, op_type, inputs, outputs, attrs, domain), self.nodes)

    def _proto_with(self, initializers: list[Initializer]) -> onnx.GraphProto:
        ports = _protos(self.inputs), _protos(self.outputs)
        return helper.make_graph(
            _protos(self.nodes),
            self.name,
            *ports,
            _protos(initializers),
            value_info=_protos(self.value_infos),
        )

    def _model_of(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        versions = self._opsets | {"": self._imports[0].version} if self._imports else self._opsets
        imports = [helper.make_opsetid(*opset) for opset in versions.items()]
        return helper.make_model(graph, opset_imports=imports, functions=self._functions, **self._meta)

    def proto(self) -> onnx.GraphProto:
        self.toposort()
        return self._proto_with(self.initializers)

    def model(self) -> onnx.ModelProto:
        return self._model_of(self.proto())

    def _unmade(self) -> list[str]:
        """The tensors that are read, or are outputs, and that nothing provides."""
        known = {"", *(source.name for source in (*self.inputs, *self.initializers))}
        known.update(tensor for node in self.nodes for tensor in node.outputs)
        read = {tensor for node in self.nodes for tensor in node._reads()}
        return sorted(read.union(port.name for port in self.outputs) - known)

    def _light_model(self, unmade: Iterable[str]) -> tuple[onnx.ModelProto, dict[str, npt.NDArray[Any]]]:
        """The model with inputs in the place of its large weights and of `unmade`, and those weights."""
        self.toposort()
        arrays = {initializer.name: np.asarray(initializer.value) for initializer in self.initializers}
        large = {name: array for name, array in arrays.items() if array.size > _MOST_SERIALISED_ELEMENTS}
        proto = self._proto_with(
            [initializer for initializer in self.initializers if initializer.name not in large]
        )
        proto.input.extend(
            OnnxPlaceHolder(name, array.dtype, array.shape).proto() for name, array in large.items()
        )
        proto.input.extend(onnx.ValueInfoProto(name=name) for name in unmade)
        return self._model_of(proto), large

    def _native(self, unmade: Iterable[str] = ()) -> tg.Graph:
        model, large = self._light_model(unmade)
        graph = tg.load(model)
        for port in graph.body.inputs:
            if port.name in large:
                graph.pin(port, large[port.name])
        return graph

    def _apply_passes(self, passes: Sequence[str], trust_dimensions: bool = False) -> bool:
        """Runs passes of `tg.optimize`, and returns whether any fired. If none did, nothing has changed."""
        graph = self._native(self._unmade())
        for port in self.inputs:
            # These stand for any size, and so are not equal to one another.
            sizes = [None if size in (-1, "-1", "?", "") else size for size in port.shape]
            if trust_dimensions and None in sizes:
                graph.declare(port.name, port.dtype, sizes)
        report = tg.optimize(graph, only=passes, trust_dimensions=trust_dimensions)
        if report.fired.keys().isdisjoint(passes):
            return False
        _pieces.set_operators_apart(graph, self)
        rewritten = self._from_message(_files.message_of(graph), False)
        self.nodes, self.initializers = rewritten.nodes, rewritten.initializers
        self.value_infos.clear()
        self._meta["ir_version"] = rewritten._meta["ir_version"]
        self.update_map()
        return True

    def _through_file(self, graph: tg.Graph, path: _Path) -> "OnnxGraph":
        graph.save(path)
        return self.parse(path)

    def save(
        self, path: _Path, save_as_external_data: bool = False, all_tensors_to_one_file: bool = True
    ) -> None:
        """Raises, and leaves the file as it was, if an output needs a tensor with no producer or two."""
        size = sum(np.asarray(initializer.value).nbytes for initializer in self.initializers)
        is_external = as_flag("save_as_external_data", save_as_external_data) or size > _MOST_EMBEDDED_BYTES
        has_own_files = is_external and not as_flag("all_tensors_to_one_file", all_tensors_to_one_file)
        self.update_map()
        needed = _pieces.reads_behind_outputs(self)
        unmade = [tensor for tensor in self._unmade() if tensor not in needed]
        graph = self._native(unmade)
        if unmade:
            warnings.warn(f"nothing makes {unmade}, so the saved model cannot run yet", stacklevel=2)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        old_data = [] if is_external else own_data_files(path)
        if unmade or has_own_files:
            _files.write(self.model(), Path(path), is_external, has_own_files)
        else:
            graph.save(path, external_data=is_external)
        for file in old_data:
            Path(file).unlink(missing_ok=True)

    def infer_shape(self) -> None:
        """Raises only if ONNX's inference, which overlooks some faults, refuses the graph too."""
        self.value_infos.clear()
        try:
            self._infer_natively()
        except tg.Error as error:
            try:
                inferred = infer_shapes(self._light_model(())[0], strict_mode=True)
            except InferenceError:
                raise _InferenceError(str(error)) from None
            infos = (info for info in inferred.graph.value_info if info.type.tensor_type.elem_type)
            self.value_infos.extend(map(OnnxPlaceHolder.parse, infos))
        self.update_map()

    def _infer_natively(self) -> None:
        graph = self._native(self._unmade())
        graph.check()
        unknowns = (f"unk__{count}" for count in itertools.count())
        outputs = {port.name for port in self.outputs}
        for value in (value for node in graph.body.nodes for value in node.outputs):
            if value is not None and value.dtype is not None and value.name not in outputs:
                shape = [next(unknowns) if size is None else size for size in value.shape or ()]
                self.value_infos.append(OnnxPlaceHolder(value.name, value.dtype, shape))

    infershape = infer_shape

    def extract(
        self,
        new_model_save_path: _Path,
        input_name_list: Sequence[str],
        output_name_list: Sequence[str],
        enable_model_check: bool = True,
    ) -> "OnnxGraph":
        part = self._native().extract(input_name_list, output_name_list)
        if as_flag("enable_model_check", enable_model_check):
            part.check()
        return self._through_file(part, new_model_save_path)

    def simplify(self, **options: Any) -> "OnnxGraph":
        """A new graph from TensorGraft's optimiser. The options are onnxsim's."""
        graph = self._native()
        _simplify.simplify(graph, **options)
        with tempfile.TemporaryDirectory() as folder:
            return self._through_file(graph, Path(folder, "model.onnx"))

    def extract_subgraph(
        self,
        start_node_names: Sequence[str] | None = None,
        end_node_names: Sequence[str] | None = None,
        subgraph_path: _Path | None = None,
        is_check_subgraph: bool = False,
        input_shape: str | None = None,
        input_dtype: str | None = None,
    ) -> "OnnxGraph":
        """The operators that follow a start and lead to an end. The two graphs share them."""
        with contextlib.suppress(tg.Error):
            self.infer_shape()
        starts = _pieces.operators_named(self, start_node_names or ())
        starts = starts or [node for port in self.inputs for node in self._consumers(port.name, None)]
        ends = _pieces.operators_named(self, end_node_names or ())
        ends = ends or [self.prev_map[port.name] for port in self.outputs if port.name in self.prev_map]
        nodes = _pieces.operators_between(self, starts, ends)

        made = {tensor for node in nodes for tensor in node.outputs}
        entering = dict.fromkeys(
            tensor for node in nodes for tensor in node._reads() if tensor and tensor not in made
        )
        leaving = dict.fromkeys(
            tensor for node in ends for tensor in node.outputs if tensor and tensor in made
        )
        inputs = [
            _pieces.port_for(self, tensor) for tensor in entering if not self.get_node(tensor, Initializer)
        ]
        _pieces.override_inputs(inputs, input_shape, input_dtype)
        outputs = [_pieces.port_for(self, tensor) for tensor in leaving]
        initializers = [initializer for initializer in self.initializers if initializer.name in entering]
        infos = [info for info in self.value_infos if info.name in made and info.name not in leaving]
        part = OnnxGraph(self.name, nodes, inputs, outputs, initializers, infos, **self._meta)
        part._opsets, part._functions = dict(self._opsets), list(self._functions)
        part._imports = copy.deepcopy(self._imports)
        if as_flag("is_check_subgraph", is_check_subgraph):
            try:
                part._native().check()
            except tg.Error as error:
                warnings.warn(f"the subgraph fails its check: {error}", stacklevel=2)
        if subgraph_path is not None:
            part.save(subgraph_path)
        return part

    @classmethod
    def check_overlapping_names(
        cls, graph1: "OnnxGraph", graph2: "OnnxGraph", io_map: Sequence[tuple[str, str]] | None = None
    ) -> list[tuple[str, list[str]]]:
        """The names that both graphs use, by kind. The inputs that `io_map` connects do not count."""
        first = _pieces.names_by_kind(graph1)
        second = _pieces.names_by_kind(graph2, (name for _, name in io_map or ()))
        return [(kind, sorted(shared)) for kind in first if (shared := first[kind] & second[kind])]

    @classmethod
    def add_prefix_graph(
        cls, graph: "OnnxGraph", prefix: str, inplace: bool = False, name_map: dict[str, str] | None = None
    ) -> "OnnxGraph":
        """`name_map`, if given, gains each tensor's new name."""
        graph = graph if as_flag("inplace", inplace) else copy.deepcopy(graph)
        names = {} if name_map is None else name_map
        kinds = _pieces.names_by_kind(graph)
        names.update((name, prefix + name) for name in kinds["edges"] | kinds["initializer"])
        _pieces.rename_tensors(graph, names)
        for node in graph.nodes:
            node.name = prefix + node.name
        graph.update_map()
        return graph

    @classmethod
    def concat_graph(
        cls,
        graph1: "OnnxGraph",
        graph2: "OnnxGraph",
        io_map: Sequence[tuple[str, str]],
        prefix: str = "pre_",
        graph_name: str | None = None,
    ) -> "OnnxGraph":
        """`io_map` pairs outputs of the first graph with inputs of the second."""
        for output, fed in io_map:
            if all(port.name != output for port in graph1.outputs):
                raise ValueError(f"the first graph has no output named '{output}'")
            if all(port.name != fed for port in graph2.inputs):
                raise ValueError(f"the second graph has no input named '{fed}'")
        prefix = prefix if cls.check_overlapping_names(graph1, graph2, io_map) else ""
        first, second = cls.add_prefix_graph(graph1, prefix), copy.deepcopy(graph2)
        sources = {fed: prefix + output for output, fed in io_map}
        second.inputs = [port for port in second.inputs if port.name not in sources]
        _pieces.rename_tensors(second, sources)
        functions = _pieces.set_functions_apart(first._functions, second._functions, second.nodes)
        joined = cls(
            graph_name or f"{graph1.name}_{graph2.name}",
            first.nodes + second.nodes,
            first.inputs + second.inputs,
            [port for port in first.outputs if port.name not in sources.values()] + second.outputs,
            first.initializers + second.initializers,
            ir_version=max(graph1._meta["ir_version"], graph2._meta["ir_version"]),
        )
        joined._functions = functions
        joined._opsets = graph1._opsets | {
            domain: max(version, graph1._opsets.get(domain, 0)) for domain, version in graph2._opsets.items()
        }
        joined.opset_imports = joined._opsets[""]
        return joined
