"""Process points made of `flow_func` classes."""

import inspect
import os
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

from tensorgraft.compat.dataflow._codes import UDF_FAILED, DfException
from tensorgraft.compat.dataflow._exceptions import Raised
from tensorgraft.compat.dataflow._instances import Method, units_of
from tensorgraft.compat.dataflow._messages import FlowInfo, Packet
from tensorgraft.compat.dataflow._nodes import ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow._project import read_project
from tensorgraft.compat.dataflow.flow_func import (
    FlowFuncRegister,
    FlowMsg,
    MetaRunContext,
    PyMetaParams,
    logger,
)
from tensorgraft.compat.dataflow.flow_func.func_wrapper import Ports, _parse_ports
from tensorgraft.flow import NOTHING


def _marked(target: type, mark: str) -> list[tuple[str, Any]]:
    return inspect.getmembers(target, lambda member: hasattr(member, mark))


def _method(name: str, ports: Ports, scope: Scope) -> Method:
    inputs, outputs = ports

    def catch(state: Any, raised: Raised) -> None:
        instance, models = state
        info = FlowInfo(transaction_id=raised.transaction)
        try:
            getattr(instance, name)(MetaRunContext(info, outputs, models, scope.balances, raised), [])
        except Exception:
            logger.error("%s failed while catching an exception: %s", name, traceback.format_exc())

    def run(state: Any, packets: Sequence[Packet]) -> Iterator[list[Any]]:
        instance, models = state
        context = MetaRunContext(packets[0].info, outputs, models, scope.balances)
        code = getattr(instance, name)(context, [FlowMsg(packet) for packet in packets])
        if context._raised is not None and scope.exceptions is None:
            raise DfException(f"{name} raised an exception; call the graph's set_exception_catch", UDF_FAILED)
        if context._raised is not None:
            raise context._raised
        if code:
            raise DfException(f"{name} returned {code}", code)
        for index, packet in context._emitted:
            yield [packet if output == index else NOTHING for output in outputs]

    return Method(name, inputs, outputs, run, catch=catch)


def _ports_of(target: type, scope: Scope) -> dict[str, Ports]:
    """A method that lists none has those that are registered for it or, if it is alone, all of the node's."""
    registered = FlowFuncRegister.get_flow_func(target.__module__, target.__qualname__) or {}
    methods = _marked(target, "_dataflow_ports")
    ports = {}
    for name, method in methods:
        if method._dataflow_ports is not None:
            ports[name] = method._dataflow_ports
        elif name in registered:
            ports[name] = _parse_ports(registered[name])
        elif len(methods) == 1:
            ports[name] = range(scope.inputs), range(scope.outputs)
        else:
            raise DfException(
                f"{target.__name__} has several methods, so '{name}' must list its ports, "
                "as in @proc_wrapper('i0,o0')"
            )
    return ports


class FuncProcessPoint(ProcessPoint):
    def __init__(
        self,
        compile_config_path: str | None = None,
        name: str | None = None,
        py_func: type | None = None,
        workspace_dir: str | None = None,
    ) -> None:
        project = read_project(compile_config_path) if py_func is None and compile_config_path else None
        if project is not None:
            py_func = project.target
        if not isinstance(py_func, type) or not _marked(py_func, "_dataflow_ports"):
            raise DfException(f"py_func must be a class with a @proc_wrapper method but is {py_func!r}")
        super().__init__(name)
        self.compile_config_path = compile_config_path
        self._class = py_func
        self._project = project
        self._attributes: dict[str, Any] = {}
        self._closures: dict[str, ProcessPoint] = {}

    def set_init_param(self, attr_name: str, attr_value: Any) -> "FuncProcessPoint":
        self._attributes[attr_name] = attr_value
        return self

    def add_invoked_closure(self, graph_key: str, pp: ProcessPoint) -> "FuncProcessPoint":
        if not isinstance(pp, ProcessPoint):
            raise DfException(f"a {type(pp).__name__} is not a process point")
        self._closures[graph_key] = pp
        return self

    def _units(self, scope: Scope) -> list[Unit]:
        ports = self._project.ports if self._project else _ports_of(self._class, scope)
        methods = [_method(name, each, scope) for name, each in ports.items()]
        inputs = len({index for method in methods for index in method.inputs})
        outputs = len({index for method in methods for index in method.outputs})

        def create() -> Any:
            instance = self._class()
            folder = self._project.folder if self._project else os.getcwd()
            params = PyMetaParams(self.name, inputs, outputs, self._attributes, folder)
            for name, _ in _marked(self._class, "_dataflow_init"):
                if code := getattr(instance, name)(params):
                    raise DfException(f"{name} returned {code}", code)
            return instance, {key: point._invoker() for key, point in self._closures.items()}

        return units_of(create, methods, scope.exceptions)
