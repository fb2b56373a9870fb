import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import EllipsisType
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from tensorgraft._profile import GenerationProfile, Profile
from tensorgraft._reports import Comparison, NearMiss, QuantizeReport
from tensorgraft._value_info import ValueInfo
from tensorgraft.ops._arguments import Argument, DTypeLike

__version__: str

class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...

_Path: TypeAlias = str | os.PathLike[str]
_Index: TypeAlias = Argument | slice | EllipsisType | None
_Source: TypeAlias = _Path | bytes | bytearray | memoryview | _ModelProto

_Shape: TypeAlias = list[Any] | tuple[int | str | None, ...] | None
_Values: TypeAlias = Iterable[Value | str] | Value | str | None

class Graph:
    """A model: its nodes, values, weights and metadata. `load` and `Builder` make one.

    Every search and edit also works inside the bodies of If, Loop and Scan. A method that takes a Value or a
    Node also takes its name. An edit that would break the graph raises an error and changes nothing.
    """

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs, as the model declares them."""

    @property
    def outputs(self) -> list[ValueInfo]:
        """The outputs, as the model declares them."""

    def save(self, path: _Path, *, external_data: bool = False) -> None:
        """Writes an ONNX file, whole or not at all.

        The weights go in a data file beside it if `external_data` is set, or if the model would pass 2 GB.
        """

    def to_bytes(self) -> bytes:
        """The model as the bytes of an ONNX file. It must be under 2 GB."""

    def text(self) -> str:
        """The graph as text for people to read, with one line for each node. `str(graph)` is the same."""

    @property
    def body(self) -> Body:
        """The main graph's nodes and values."""

    def value(self, name: str) -> Value:
        """The value of this name in the main graph, or else the only one of this name in any body."""

    def node(self, name: str) -> Node:
        """The node that has this name or path."""

    def values(self, name: str = "*") -> list[Value]:
        """The values whose names match a shell pattern, such as "/layer.[0-3]/*"."""

    def nodes(self, op_type: str = "*", *, name: str = "*") -> list[Node]:
        """The nodes whose operators and names match shell patterns. By default that is all of them."""

    def chains(self, op_types: Iterable[str]) -> list[tuple[Node, ...]]:
        """Finds runs of nodes of these operators, in which each node reads the one before it."""

    def find(self, pattern: Pattern) -> list[Occurrence]:
        """Finds each place where a pattern from `tensorgraft.pattern` matches."""

    def check(self) -> None:
        """Raises an error at the first node whose inputs have types or shapes that it cannot take."""

    def copy(self) -> Graph:
        """A graph that can be edited separately. The two share the memory of their weights."""

    def add_input(self, name: str, dtype: npt.DTypeLike, shape: _Shape) -> Value:
        """Adds an input. Each size in `shape` is a number, the name of a dynamic dimension, or None."""

    def add_constant(self, array: npt.ArrayLike, name: str = "") -> Value:
        """Adds a copy of an array as a constant, which every body can read."""

    def add_node(
        self,
        op_type: str,
        inputs: Iterable[Value | str | npt.NDArray[Any] | np.generic | None] | Value,
        attributes: Mapping[str, Any] | None = None,
        *,
        outputs: int | Iterable[str] = 1,
        name: str = "",
        domain: str = "",
        body: Body | None = None,
    ) -> Node:
        """Adds a node of the model's own opset, in the innermost body that its inputs come from.

        An input may be a NumPy array, or None to leave it out. `outputs` is the number of results, or a list
        of their names.
        """

    def set_input(
        self, node: Node | str, index: int, value: Value | str | npt.NDArray[Any] | np.generic | None
    ) -> None:
        """Changes one input of a node to a value or an array. None leaves the input out."""

    def set_attribute(self, node: Node | str, name: str, value: Any) -> None:
        """Changes one attribute of a node. None removes it."""

    def replace(self, value: Value | str, replacement: Value | str) -> None:
        """Makes everything that reads `value` read `replacement`. The old nodes stay until `prune`."""

    def insert_after(self, value: Value | str, result: Value | str) -> None:
        """Does what `replace` does, except that the nodes which compute `result` go on reading `value`."""

    def remove(self, node: Node | str) -> None:
        """Removes a node whose results nothing reads."""

    def bypass(self, node: Node | str, input: int = 0) -> None:
        """Removes a node. Whatever read its first result now reads its input of this index."""

    def rename(self, part: Value | Node | str, name: str) -> None:
        """Renames a value or a node. A string is taken for the name of a value."""

    def pin(self, value: Value | str, array: npt.ArrayLike) -> Value:
        """Replaces a value by a constant, and returns that. A scalar fills its shape, if that is known."""

    def replace_weight(self, weight: Value | str, array: npt.ArrayLike) -> None:
        """Gives a constant new elements, of the same type and of any shape."""

    def expose(self, value: Value | str, name: str = "") -> Value:
        """Makes a value an output. The values from a Loop's trips are stacked along a new first axis."""

    def remove_output(self, name: str) -> None:
        """Takes an output off the list. `prune` then removes the nodes that only it needed."""

    def prune(self, *, inputs: bool = False) -> int:
        """Removes all that no output needs, and returns how many nodes that was.

        Unused inputs stay unless `inputs` is set.
        """

    def extract(self, inputs: _Values = None, outputs: _Values = None) -> Graph:
        """A new graph that computes the values `outputs` from the values `inputs`.

        The model's own inputs stay if they are still needed. By default the outputs are the model's.
        """

    def declare(self, value: Value | str, dtype: npt.DTypeLike, shape: _Shape) -> None:
        """Gives an input another type and shape, or states those of an unknown operator's result."""

    def fix_dimension(self, name: str, size: int) -> None:
        """Gives the dynamic dimension of this name a fixed size."""

    def free_batch(self, name: str = "batch", *, samples: Sequence[Mapping[str, Any]] | None = None) -> None:
        """Makes a fixed batch size dynamic, and corrects the shapes inside the model that had it too.

        It first checks that a batch gives what its rows give one at a time, and raises an error if not. That
        check uses made-up inputs, unless you give a list of feeds as `samples`.
        """

    def _map_types(self) -> dict[str, tuple[np.dtype[Any], np.dtype[Any]]]: ...
    def _metadata(self) -> dict[str, Any]: ...

class Value:
    """A tensor in a graph: an input, a constant or a node's result.

    Arithmetic and indexing work as in NumPy, and add nodes to the graph.
    """

    @property
    def is_alive(self) -> bool:
        """False once the value has been removed. Every other member then raises an error."""

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""

    @property
    def body(self) -> Body:
        """The body that defines it."""

    @property
    def name(self) -> str:
        """Its name, which may be empty."""

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The type of its elements, or None if that is unknown."""

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """Its sizes, or None if its rank is unknown. A dynamic size is a name, an expression or None."""

    @property
    def producer(self) -> Node | None:
        """The node that computes it, or None for an input or a constant."""

    @property
    def users(self) -> list[Node]:
        """The nodes that read it, including those inside bodies."""

    @property
    def constant(self) -> npt.NDArray[Any] | None:
        """Its elements as a read-only array if it is a constant, and otherwise None."""

    def __add__(self, other: Argument, /) -> Value: ...
    def __radd__(self, other: Argument, /) -> Value: ...
    def __sub__(self, other: Argument, /) -> Value: ...
    def __rsub__(self, other: Argument, /) -> Value: ...
    def __mul__(self, other: Argument, /) -> Value: ...
    def __rmul__(self, other: Argument, /) -> Value: ...
    def __matmul__(self, other: Argument, /) -> Value: ...
    def __rmatmul__(self, other: Argument, /) -> Value: ...
    def __truediv__(self, other: Argument, /) -> Value: ...
    def __rtruediv__(self, other: Argument, /) -> Value: ...
    def __floordiv__(self, other: Argument, /) -> Value: ...
    def __rfloordiv__(self, other: Argument, /) -> Value: ...
    def __mod__(self, other: Argument, /) -> Value: ...
    def __rmod__(self, other: Argument, /) -> Value: ...
    def __pow__(self, other: Argument, /) -> Value: ...
    def __rpow__(self, other: Argument, /) -> Value: ...
    def __and__(self, other: Argument, /) -> Value: ...
    def __rand__(self, other: Argument, /) -> Value: ...
    def __or__(self, other: Argument, /) -> Value: ...
    def __ror__(self, other: Argument, /) -> Value: ...
    def __xor__(self, other: Argument, /) -> Value: ...
    def __rxor__(self, other: Argument, /) -> Value: ...
    def __lt__(self, other: Argument, /) -> Value: ...
    def __le__(self, other: Argument, /) -> Value: ...
    def __gt__(self, other: Argument, /) -> Value: ...
    def __ge__(self, other: Argument, /) -> Value: ...
    def __neg__(self) -> Value: ...
    def __abs__(self) -> Value: ...
    def __invert__(self) -> Value: ...
    def __getitem__(self, key: _Index | tuple[_Index, ...], /) -> Value: ...
    __array_ufunc__: None
    __iter__: None

class Node:
    """One use of an operator in a graph."""

    @property
    def is_alive(self) -> bool:
        """False once the node has been removed. Every other member then raises an error."""

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""

    @property
    def body(self) -> Body:
        """The body that it is in."""

    @property
    def name(self) -> str:
        """Its name, which may be empty."""

    @property
    def path(self) -> str:
        """Its name after those of the nodes and bodies around it, as in "decode/body/MatMul_51"."""

    @property
    def op_type(self) -> str:
        """The name of its operator, such as "MatMul"."""

    @property
    def domain(self) -> str:
        """The domain of its operator, which is empty for ONNX's own."""

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """The values that it reads. An optional input that was left out is None."""

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        """Its results. An optional one that was left out is None."""

    @property
    def output(self) -> Value:
        """Its first result."""

    @property
    def attributes(self) -> Mapping[str, Any]:
        """The attributes that it sets, by name. Bodies are not among them."""

    @property
    def bodies(self) -> Mapping[str, Body]:
        """The graphs that it holds, such as the branches of an If, by the names of their attributes."""

class Body:
    """The main graph, or a graph that a node such as If or Loop owns."""

    @property
    def is_alive(self) -> bool:
        """False once the body has been removed. Every other member then raises an error."""

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""

    @property
    def owner(self) -> Node | None:
        """The node that holds it, or None for the main graph."""

    @property
    def inputs(self) -> tuple[Value, ...]:
        """Its own inputs. Values that it reads from outside are not among them."""

    @property
    def outputs(self) -> tuple[Value, ...]:
        """The values that it returns."""

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Its own nodes, in an order in which they can run."""

class Builder:
    """Builds a graph. Give it a name to start a new one, or a Graph to add to.

    A new graph has opset 23 unless you give another. The functions of `tensorgraft.ops` add the nodes.
    """

    def __init__(self, graph: str | Graph = "graph", *, opset: int | None = None) -> None: ...
    @property
    def graph(self) -> Graph:
        """The graph that is being built. It is not a copy, so later calls add to it."""

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None]) -> Value:
        """Adds an input. Each size in `shape` is a number, the name of a dynamic dimension, or None."""

    def constant(self, elements: Argument, name: str = "") -> Value:
        """Adds a copy of an array, a number or a list as a constant."""

    def output(self, name: str, value: Value, shape: Sequence[int | str | None] | None = None) -> None:
        """Makes a value an output. Give `shape` if it cannot be inferred."""

    def node(
        self,
        op_type: str,
        inputs: Sequence[Argument | None],
        attributes: Mapping[str, Any] | None = None,
        *,
        outputs: int = 1,
        domain: str = "",
    ) -> list[Value]:
        """Adds any operator without bodies by its name, and returns as many results as `outputs` says."""

    def scope(self, name: str) -> AbstractContextManager[None]:
        """A context manager, inside which the names of new nodes and constants start with "NAME/"."""

_BodyFunction: TypeAlias = Callable[..., list[Argument]]

def apply(
    op_type: str,
    inputs: Sequence[Argument | None],
    attributes: Mapping[str, Any] | None = None,
    outputs: int = 1,
    domain: str = "",
    builder: Builder | None = None,
) -> list[Value]: ...
def if_(condition: Value, then_branch: _BodyFunction, else_branch: _BodyFunction, /) -> list[Value]: ...
def loop(
    body: _BodyFunction,
    states: Sequence[Argument],
    trips: Argument | None,
    while_: Callable[..., Value] | None,
) -> list[Value]: ...
def scan(body: _BodyFunction, states: Sequence[Argument], inputs: Sequence[Argument], /) -> list[Value]: ...
def sequence_map(body: _BodyFunction, inputs: Sequence[Argument], /) -> list[Value]: ...
def list_devices() -> list[tuple[str, str, int, str]]: ...
def device_counts(device: str, /) -> dict[str, int]: ...
def open_device(device: str, /) -> None: ...
def synchronize(device: str, /) -> None: ...

class DeviceTensor:
    """A dense array in a GPU's memory."""

    def __init__(self, value: Any, device: str | None = None) -> None:
        """Uploads an array. Another library's CUDA tensor needs no device, and is shared if contiguous."""

    @staticmethod
    def _at(device: str, code: int, shape: list[int], address: int, /) -> DeviceTensor: ...
    @property
    def device(self) -> str:
        """The GPU that holds it, such as "cuda:0"."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its sizes."""

    def data_ptr(self) -> int:
        """The address of the first element, for CUDA."""

    def numpy(self) -> np.ndarray[Any, Any]:
        """Copies it to a NumPy array."""

    def copy_from(self, source: Any) -> None:
        """Overwrites its elements with those of an array of the same type and shape."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

class StopFlag:
    raised: bool

class Session:
    """A model that has been compiled and is ready to run. Any number of threads may call `run` at once.

    `model` is a Graph, or anything that `load` takes. `threads` is the most threads that one run uses, and 0
    means every CPU. `device` is one that `devices` lists.

    `engine="reference"` runs the graph exactly as written, on slow and simple kernels. A `precision` other
    than "f32" lets matrix products round their operands, on hardware where that is faster. `skip` leaves out
    passes, by the names that `report` gives.
    """

    def __init__(
        self,
        model: Graph | _Source,
        *,
        threads: int | None = 0,
        engine: Literal["tuned", "reference"] = "tuned",
        precision: Literal["f32", "tf32", "f16", "bf16"] = "f32",
        device: str = "cpu",
        skip: Iterable[str] = (),
    ) -> None: ...
    @property
    def report(self) -> OptimizeReport:
        """Which passes changed the Session's copy of the graph, and which nearly did."""

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs, as the model declares them."""

    @property
    def outputs(self) -> list[ValueInfo]:
        """The outputs, as the model declares them."""

    @property
    def device(self) -> str:
        """The device that it was asked to run on."""

    @property
    def threads(self) -> int:
        """The most threads that one run uses."""

    def run(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        memory_limit: int | None = None,
        keep_on_device: bool | None = None,
    ) -> dict[str, Any]:
        """Runs the model on a dict of inputs, and returns a dict of its outputs.

        `outputs` names values of the main graph to return instead. Contiguous NumPy and DLPack feeds are read
        without a copy. A sequence is a list, and an empty optional is None.

        The run raises TimeLimitError after `timeout` seconds. It raises MemoryLimitError if its intermediate
        values and results would take over `memory_limit` bytes.

        On a GPU, `keep_on_device` gives DeviceTensors instead of arrays. That is the default if a feed is on
        the GPU.
        """

    def profile(self, feeds: Mapping[str, Any]) -> Profile:
        """Runs once and times each step. Print the result for a summary. The first run at a size also pays
        for binding.
        """

    def _graph(self) -> Graph: ...
    def _run_profiled(
        self, feeds: Mapping[str, Any], outputs: Iterable[str] | None, stop: StopFlag | None
    ) -> tuple[dict[str, Any], list[tuple[str, str, str, float, float]]]: ...
    def _run_until(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None,
        stop: StopFlag | None,
        timeout: float | None = None,
        keep_on_device: bool | None = None,
    ) -> dict[str, Any]: ...

def load(
    source: _Source,
    *,
    input_types: Mapping[str, npt.DTypeLike] | None = None,
    input_shapes: Mapping[str, _Shape] | None = None,
    outputs: Iterable[str] | str | None = None,
    mapped: bool = False,
    allow_newer_opset: bool = False,
    part: Literal["encoder", "decoder", "features"] | None = None,
) -> Graph:
    """Reads an ONNX model, a frozen TensorFlow graph, or a Hugging Face folder with safetensors.

    `source` is a path, the bytes of a model, or an `onnx.ModelProto`. The graph does not depend on its files
    afterwards, unless `mapped` leaves the weights there. `allow_newer_opset` accepts an opset that is newer
    than TensorGraft knows, and reads it as the newest known one.

    For TensorFlow, `input_types` and `input_shapes` replace those of the inputs, and `outputs` names the
    outputs. For a folder, `part` builds only that part of a model that has an encoder.
    """

def merge(
    first: Graph | _Source,
    second: Graph | _Source,
    connections: Mapping[str, str] | Iterable[tuple[str, str]] | None = None,
) -> Graph:
    """A new graph in which outputs of `first` feed inputs of `second`. `connections` pairs their names."""

class Pattern:
    """An expression to be found in a graph. Combine patterns with + - * /, and | for either."""

    def shared(self) -> Pattern:
        """A pattern like this one whose node may have users outside the match."""

    def __add__(self, other: Pattern | float, /) -> Pattern: ...
    def __radd__(self, other: Pattern | float, /) -> Pattern: ...
    def __sub__(self, other: Pattern | float, /) -> Pattern: ...
    def __rsub__(self, other: Pattern | float, /) -> Pattern: ...
    def __mul__(self, other: Pattern | float, /) -> Pattern: ...
    def __rmul__(self, other: Pattern | float, /) -> Pattern: ...
    def __truediv__(self, other: Pattern | float, /) -> Pattern: ...
    def __rtruediv__(self, other: Pattern | float, /) -> Pattern: ...
    def __or__(self, other: Pattern | float, /) -> Pattern: ...
    def __ror__(self, other: Pattern | float, /) -> Pattern: ...

def any_pattern() -> Pattern: ...
def constant_pattern() -> Pattern: ...
def scalar_pattern() -> Pattern: ...
def op_pattern(op_type: str, *inputs: Pattern | float, domain: str) -> Pattern: ...

class Occurrence:
    """A place where `Graph.find` matched a pattern. `found[part]` is the Value that a part matched."""

    @property
    def root(self) -> Node:
        """The last node of the match."""

    def __contains__(self, part: Pattern, /) -> bool: ...
    def __getitem__(self, part: Pattern, /) -> Value: ...

class Match:
    """What a rule's function is given. `match[part]` is the Value that a part of the pattern matched."""

    @property
    def root(self) -> Node:
        """The last node of the match, whose results are to be replaced."""

    def __contains__(self, part: Pattern, /) -> bool: ...
    def __getitem__(self, part: Pattern, /) -> Value: ...
    def refuse(self, reason: str) -> Any:
        """Return this from a rule to leave the match alone, and list it in the report with this reason."""

class Rule:
    """A rewrite of your own, for `optimize(graph, rules=[...])`.

    Wherever `pattern` matches, `replace(match, builder)` is called. It returns a new Value, or a list of
    them, for the results of `match.root`, or None to change nothing. It may use only values that come before
    the root, and must not edit the graph itself.
    """

    def __init__(
        self, name: str, pattern: Pattern, replace: Callable[[Match, Builder], Value | Sequence[Value] | None]
    ) -> None: ...
    @property
    def name(self) -> str:
        """The name under which it appears in reports."""

class OptimizeReport:
    """What `optimize` did. Print it for a table."""

    @property
    def before(self) -> dict[str, int]:
        """How many nodes of each operator the graph had, including those in bodies."""

    @property
    def after(self) -> dict[str, int]:
        """The same counts for the result."""

    @property
    def fired(self) -> dict[str, int]:
        """How often each pass changed the graph."""

    @property
    def near_misses(self) -> list[NearMiss]:
        """The places where a pass found its pattern but had to leave it alone.

        Each has the `pass_name`, the path of the `node`, and the `reason`.
        """

def optimize(
    graph: Graph,
    *,
    fuse: bool = False,
    target: str = "onnx",
    trust_dimensions: bool = False,
    skip: Iterable[str] = (),
    only: Iterable[str] | None = None,
    rules: Iterable[Rule] = (),
) -> OptimizeReport:
    """Simplifies a graph in place. Its inputs, outputs, dynamic dimensions and opsets stay the same.

    `fuse` adds TensorGraft's fused operators, with functions that define them for other runtimes. The
    `target` "onnx23" or "ascend" writes attention as one operator. `trust_dimensions` assumes that input
    dimensions of the same name are equal. `skip` and `only` choose among `optimize_passes()` and the names of
    your own `rules`.
    """

class Picture:
    """A graph or a pipeline as it was when `draw` was called."""

    def save(self, path: _Path) -> None:
        """Writes .html, .svg or .dot, whole or not at all."""

    def html(self) -> str:
        """One page to explore, which loads nothing else."""

    def svg(self) -> str:
        """The outermost sheet, laid out by Graphviz."""

    def dot(self) -> str:
        """That sheet in Graphviz's language. It needs no Graphviz."""

    def _repr_svg_(self) -> str: ...
    def _bundle_if_small(self) -> dict[str, str]: ...

def _draw_graph(
    source: Graph | _Source,
    against: Graph | _Source | None,
    profile: Profile | None,
    errors: QuantizeReport | None,
    around: str,
    depth: int,
    unfold: bool,
) -> Picture: ...
def _draw_pipeline(
    inputs: int, stages: list[Any], outputs: list[tuple[int, int]], around: str, depth: int, unfold: bool, /
) -> Picture: ...
def optimize_passes(*, fuse: bool = False, target: str = "onnx") -> list[str]:
    """The names of the passes that `optimize` runs with these options, in their order."""

def _quantize(
    graph: Graph,
    to: str,
    calibration: str | Iterable[dict[str, Any]] | None,
    max_error: float | None,
    ranges: str,
    dynamic: bool,
    keep: list[str],
    shapes: dict[str, list[int]] | None,
    threads: int,
    progress: bool,
) -> QuantizeReport: ...
def _raise_opset(graph: Graph, version: int) -> int: ...
def _compare(
    reference: Graph,
    candidate: Graph,
    engines: tuple[Any, ...],
    feeds: list[dict[str, Any]],
    shapes: dict[str, list[int]],
    seed: int,
    tolerances: tuple[float | None, ...],
    optimization: OptimizeReport | None,
) -> Comparison: ...
def _rewrite(source: Graph | _Source) -> dict[str, Any]: ...
def _pass_names() -> list[str]: ...
def dtype_of_code(code: int, /) -> np.dtype[Any]: ...
def bits_of_code(code: int, /) -> int: ...
def shared_array(tensor: object, /) -> npt.NDArray[Any]: ...
def code_of_array(array: npt.NDArray[Any], /) -> int: ...
def operators() -> list[tuple[str, str, int, bool, dict[str, Any]]]:
    """Each record of the registry: domain, type, first version, whether it has a kernel, and signature.

    That has `inputs` as (name, is optional), the names of the `outputs`, `attributes` as (kind, is required)
    by name, their `defaults`, and the least and most `input_counts` and `output_counts`.
    """

def _profile_generation(
    model: Graph | _Source,
    name: str,
    file: str,
    prompt_tokens: int,
    batch: int,
    threads: int,
    device: str,
) -> GenerationProfile: ...
def run_command(arguments: list[bytes], locate: Callable[[str], str], /) -> int: ...

class Expression: ...

class Generation:
    def step(self) -> list[list[int]] | None: ...
    def progress(self) -> tuple[Any, ...]: ...

class Request:
    def next(self, timeout: float | None, /) -> tuple[Any, ...] | None: ...
    def result(self) -> tuple[Any, ...]: ...
    def cancel(self) -> None: ...
    def counts(self) -> tuple[int, int, int]: ...

class Generator:
    def __init__(self, **settings: object) -> None: ...
    @property
    def vocabulary_size(self) -> int: ...
    @property
    def positions(self) -> int | None: ...
    @property
    def encoder_inputs(self) -> list[ValueInfo]: ...
    def statistics(self) -> tuple[int, ...]: ...
    def submit(
        self, prompt: object, inputs: object, on_update: object, options: dict[str, Any], /
    ) -> Request: ...
    def start(self, prompts: object, inputs: object, options: dict[str, Any], /) -> Generation: ...
    def generate(self, prompts: object, inputs: object, options: dict[str, Any], /) -> tuple[Any, ...]: ...

def call_operator(name: str, domain: str, inputs: list[Any], attributes: dict[str, Any], /) -> list[Any]: ...
def operator_signature(name: str, domain: str, /) -> tuple[list[str], int, list[str], list[str], int]: ...
def load_plugin(path: bytes, /) -> list[list[str]]: ...
def combine_sizes(operation: str, a: object, b: object, /) -> Expression | int: ...
def size_text(size: Expression, /) -> str: ...
def define_operator(*definition: object) -> None: ...

class _Mailbox:
    """Where a BatchingSession leaves the answers for an event loop."""

    def fileno(self) -> int: ...
    def collect(self) -> list[tuple[int, dict[str, Any] | Exception]]: ...

class _BatchingSession:
    def __init__(
        self,
        model: Any,
        threads: int,
        precision: str,
        device: str,
        max_batch: int,
        runs: int,
        memory_limit: int | None,
        /,
    ) -> None: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def joins(self) -> bool: ...
    def stats(self) -> tuple[int, int, int]: ...
    def run(self, feeds: Any, timeout: float | None, /) -> dict[str, Any]: ...
    def submit(self, feeds: Any, mailbox: _Mailbox, number: int, /) -> _Ticket: ...

class _Ticket:
    def cancel(self) -> None: ...

class _Stream:
    @property
    def is_answered(self) -> bool: ...

class _Scheduler:
    def __init__(self, wiring: Any, outputs: Any, capacity: int, absent: Any, /) -> None: ...
    def feed(
        self,
        items: Iterable[Any],
        timeout: float | None,
        stream: _Stream | None = None,
        or_result: bool = False,
        continues: bool = False,
        more: bool = False,
    ) -> int:
        """The request's number, or 0 on a timeout."""

    def fetch(
        self, timeout: float | None, stream: _Stream | None = None
    ) -> tuple[int, list[Any], Any] | bool:
        """The request, its items and its failure; else True at the end and False on a timeout."""

    def fetch_one(self, output: int, timeout: float | None) -> tuple[int, list[Any], Any] | bool: ...
    def finish(self) -> None: ...
    def finish_stream(self, stream: _Stream, /) -> None: ...
    def cancel(self, stream: _Stream | None) -> None: ...
    def stop(self) -> None: ...
    def check_process(self) -> None: ...
    def stats(self) -> list[tuple[str, int, int, float, int, int, int]]: ...

class _Replica:
    def __init__(self, scheduler: _Scheduler, stage: int, replica: int, /) -> None: ...
    def take(self) -> list[list[Any]] | None: ...
    def pull(self, input: int, timeout: float | None) -> tuple[int, list[Any], Any] | bool: ...
    def waiting(self, input: int, /) -> int: ...
    def works_in_vain(self) -> bool: ...
    def emit(self, row: int, items: Iterable[Any], span: tuple[int, int, bool] | None, lane: int) -> bool: ...
    def fail(self, message: str, cause: BaseException | None) -> None: ...

def _map_shared(descriptor: int, size: int, /) -> npt.NDArray[np.uint8]: ...
def own_data_files(model: _Path) -> list[str]: ...
