"""A graph as text, in Graph Engine's three forms. They are for viewing, and hold no weights."""

import itertools
import os
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import expect
from .node import Block, Node, Port
from .tensor import Tensor


class DumpFormat(Enum):
    kOnnx = 0
    kTxt = 1
    kReadable = 2


# A protobuf message: its fields in order. A value is a message, a string, a number or a _Word.
_Message = list[tuple[str, Any]]
_SHOWN_AT_EACH_END = 3
_dump_numbers = itertools.count()


class _Word(str):
    """A member of an enumeration, which is written without quotes."""


def _protobuf_lines(message: _Message) -> Iterator[str]:
    for name, value in message:
        if isinstance(value, list):
            yield from [f"{name} {{", *(f"  {line}" for line in _protobuf_lines(value)), "}"]
        elif type(value) is str:
            text = "".join(
                chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in value.encode()
            )
            yield f'{name}: "{text}"'
        else:
            yield f"{name}: {value}"


def _readable_value(value: Any) -> str:
    if isinstance(value, Tensor) and value._array is not None:
        flat, count = value._array.ravel(), _SHOWN_AT_EACH_END
        shown = [*flat[:count], "...", *flat[-count:]] if flat.size > 2 * count else list(flat)
        texts = (f"{x:f}" if isinstance(x, np.floating) else str(x) for x in shown)
        return f"[{' '.join(texts)}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"{{{', '.join(map(_readable_value, value))}}}"
    return value.name if isinstance(value, Enum) else f'"{value}"' if isinstance(value, str) else str(value)


def _typed(value: Any) -> tuple[str, list[Any]]:
    """The letter of an attribute's protobuf field, and its items."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, int) for item in items):
        return "i", [int(item) for item in items]
    if all(isinstance(item, int | float) for item in items):
        return "f", [float(item) for item in items]
    return "s", [str(item) if isinstance(item, str) else _readable_value(item) for item in items]


def _edges_into(node: Node) -> _Message:
    names = [f"{port.source[0].name}:{port.source[1]}" if port.source else "" for port in node._inputs]
    return [("input", name) for name in names + [f"{earlier.name}:-1" for earlier in node._after]]


def _onnx_attribute(name: str, value: Any) -> _Message:
    letter, items = _typed(value)
    kind = {"i": "int", "f": "float", "s": "string"}[letter] + "s" * isinstance(value, list)
    field = kind if isinstance(value, list) else letter
    return [("name", name), *((field, item) for item in items), ("type", _Word(kind.upper()))]


def _onnx_graph(graph: Block) -> _Message:
    leaders = {earlier for node in graph._nodes for earlier in node._after}
    message: _Message = []
    for node in graph._nodes:
        ports = [*range(len(node._outputs)), *[-1] * (node in leaders)]
        fields = _edges_into(node) + [("output", f"{node.name}:{port}") for port in ports]
        fields += [("name", node.name), ("op_type", f"ge:{node.type}")]
        fields += [("attribute", _onnx_attribute(name, value)) for name, value in node._attrs.items()]
        for name, body in node._bodies.items():
            fields.append(("attribute", [("name", name), ("g", _onnx_graph(body)), ("type", _Word("GRAPH"))]))
        message.append(("node", fields))
    return [*message, ("name", graph.name)]


def _ge_attributes(attrs: dict[str, Any]) -> _Message:
    message: _Message = []
    for name, value in attrs.items():
        letter, items = _typed(value)
        content: _Message = [(letter, item) for item in items]
        if isinstance(value, bool):
            content = [("b", _Word(_readable_value(value)))]
        message.append(
            ("attr", [("key", name), ("value", [("list", content)] if isinstance(value, list) else content)])
        )
    return message


def _ge_desc(port: Port) -> _Message:
    desc = port.desc
    layout = desc.format.name.removeprefix("FORMAT_")
    fields: _Message = [("name", port.name), ("dtype", _Word(desc.data_type.name))]
    return [
        *fields,
        ("shape", [("dim", size) for size in desc.shape]),
        ("layout", layout),
        *_ge_attributes(port.attrs),
    ]


def _ge_graph(graph: Block) -> _Message:
    message: _Message = [("name", graph.name)]
    for node in graph._nodes:
        fields = [("name", node.name), ("type", node.type), *_edges_into(node), *_ge_attributes(node._attrs)]
        fields += [("input_desc", _ge_desc(port)) for port in node._inputs]
        fields += [("output_desc", _ge_desc(port)) for port in node._outputs]
        message.append(("op", fields + [("subgraph_name", body.name) for body in node._bodies.values()]))
    return message + _ge_attributes(graph._attrs)


def _readable_lines(graph: Block) -> Iterator[str]:
    unpacked = [
        (node, i) for node in graph._nodes if len(node._outputs) > 1 for i in range(len(node._outputs))
    ]
    aliases = {source: f"ret_{number}" if number else "ret" for number, source in enumerate(unpacked)}

    def operands(node: Node) -> str:
        connected = [(port.name, port.source) for port in node._inputs if port.source]
        return ", ".join(f"{name}=%{aliases.get(source, source[0].name)}" for name, source in connected)

    yield f'graph("{graph.name}"):'
    results = ""
    for node in graph._nodes:
        if node.type == "NetOutput":
            results = operands(node).removeprefix("output_0=" if len(node._inputs) == 1 else "")
            continue
        attrs = [f"{name}: {_readable_value(value)}" for name, value in node._attrs.items()]
        attrs += [f"{name}: %{body.name}" for name, body in node._bodies.items()]
        parts = [f"inputs = ({operands(node)})"] * bool(node._inputs)
        parts += [f"attrs = {{{', '.join(attrs)}}}"] * bool(attrs)
        details = f" ({', '.join(parts)})" if parts else ""
        yield f"  %{node.name} : [#users={len(node._outputs)}] = Node[type={node.type}]{details}"
        for i in range(len(node._outputs)):
            if (node, i) in aliases:
                users = len(node._outputs[i].readers)
                yield f"  %{aliases[node, i]} : [#users={users}] = get_element[node=%{node.name}]({i})"
    yield from ["", f"  return ({results})", ""]


def dump_text(graphs: Sequence[Block], format: DumpFormat) -> str:
    """`graphs` are a graph and then all its subgraphs."""
    expect("format", format, DumpFormat)
    graph = graphs[0]
    if format == DumpFormat.kReadable:
        return "\n".join(line for each in graphs for line in _readable_lines(each))
    model: _Message
    if format == DumpFormat.kOnnx:
        model = [("ir_version", 7), ("producer_name", "tensorgraft"), ("graph", _onnx_graph(graph))]
    else:
        model = [("name", graph.name), *(("graph", _ge_graph(each)) for each in graphs)]
    return "\n".join(_protobuf_lines(model)) + "\n"


def _dump_folder() -> Path:
    for variable in ("NPU_COLLECT_PATH", "DUMP_GRAPH_PATH", "ASCEND_WORK_PATH"):
        if root := os.environ.get(variable):
            return Path(root, f"pid_{os.getpid()}_deviceid_0")
    return Path()


def dump_file(graphs: Sequence[Block], format: DumpFormat, suffix: str) -> None:
    expect("suffix", suffix, str)
    if os.sep in suffix:
        raise ValueError(f"a suffix cannot hold '{os.sep}' but is '{suffix}'")
    text = dump_text(graphs, format)
    stem, extension = [("onnx", "pbtxt"), ("proto", "txt"), ("readable", "txt")][format.value]
    path = _dump_folder() / f"ge_{stem}_{next(_dump_numbers):08}_graph_0_{suffix}.{extension}"
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
