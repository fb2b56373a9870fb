"""The decorators that mark the methods of a `flow_func` class."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow.flow_func.func_register import FlowFuncRegister

# A method's inputs and its outputs.
Ports = tuple[Sequence[int], Sequence[int]]


def _parse_ports(text: str) -> Ports:
    parts = str(text).replace(" ", "").split(",")
    if not all(re.fullmatch(r"[io]\d+", part) for part in parts):
        raise DfException(f"the ports must be listed as in 'i0,i1,o0' but are {text!r}")
    inputs, outputs = ([int(part[1:]) for part in parts if part[0] == kind] for kind in "io")
    return inputs, outputs


def init_wrapper() -> Callable[[Any], Any]:
    def mark(function: Any) -> Any:
        function._dataflow_init = True
        return function

    return mark


def proc_wrapper(func_list: str | None = None) -> Callable[[Any], Any]:
    """`func_list` lists the node's inputs and outputs that the method uses, as in "i0,i1,o0"."""
    ports = None if func_list is None else _parse_ports(func_list)

    def mark(function: Any) -> Any:
        function._dataflow_ports = ports
        if ports is not None:
            owner = function.__qualname__.rpartition(".")[0]
            FlowFuncRegister.register_flow_func(function.__module__, owner, function.__name__, func_list)
        return function

    return mark
