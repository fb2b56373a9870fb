"""`dataflow.utils`: writes a deploy file for a script's author to edit."""

import json
import os
from pathlib import Path

from tensorgraft import FileError
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._graph import FlowGraph
from tensorgraft.compat.dataflow._nodes import FlowNode, FlowOutput


def _depth_first(graph: FlowGraph) -> list[FlowNode]:
    """CANN's order: from the last output, and through a node's last input first."""
    seen: dict[FlowNode, None] = {}
    stack = [output.node for output in graph._outputs]
    while stack:
        if (node := stack.pop()) not in seen:
            seen[node] = None
            stack += [source.node for source in node._sources if isinstance(source, FlowOutput)]
    return list(seen)


def generate_deploy_template(graph: FlowGraph, file_path: str | os.PathLike[str]) -> None:
    """Gives each node one instance."""
    if not isinstance(graph, FlowGraph):
        raise DfException(f"a {type(graph).__name__} is not a FlowGraph")
    entries = [
        {"flow_node_list": [node._label()], "logic_device_list": "0:0:0:0"} for node in _depth_first(graph)
    ]
    partial = Path(f"{os.fspath(file_path)}.{os.getpid()}.partial")
    try:
        partial.write_text(json.dumps({"batch_deploy_info": entries}, indent=4), encoding="utf-8")
        partial.replace(file_path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise FileError(f"cannot write {file_path}: {error.strerror}") from None
    print(f"wrote a deploy template to {file_path}")
