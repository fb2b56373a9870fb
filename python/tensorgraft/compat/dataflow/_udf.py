"""Process points made of `flow_func` classes."""

import inspect
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

from tensorgraft import UnsupportedError
from tensorgraft.compat.dataflow._codes import UDF_FAILED, DfException
from tensorgraft.compat.dataflow._exceptions import Raised
from tensorgraft.compat.dataflow._instances import Method, units_of
from tensorgraft.compat.dataflow._messages import FlowInfo, Packet
from tensorgraft.compat.dataflow._nodes import ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow.flow_func import FlowMsg, MetaParams, MetaRunContext, logger
from tensorgraft.flow import NOTHING


def _marked(target: type, mark: str) -> list[tuple[str, Any]]:
    return inspect.getmembers(target, lambda member: hasattr(member, mark))


def _method(name: str, ports: list[list[int]], scope: Scope) -> Method:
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


class FuncProcessPoint(ProcessPoint):
    def __init__(
        self,
        compile_config_path: str | None = None,
        name: str | None = None,
        py_func: type | None = None,
        workspace_dir: str | None = None,
    ) -> None:
        if py_func is None:
            raise UnsupportedError(
                "building an Ascend C++ UDF project is not supported; pass a class as py_func"
            )
        if not isinstance(py_func, type) or not _marked(py_func, "_dataflow_ports"):
            raise DfException(f"py_func must be a class with a @proc_wrapper method but is {py_func!r}")
        super().__init__(name)
        self._class = py_func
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
        methods = [
            _method(name, each._dataflow_ports, scope)
            for name, each in _marked(self._class, "_dataflow_ports")
        ]
        inputs = len({index for method in methods for index in method.inputs})
        outputs = len({index for method in methods for index in method.outputs})

        def create() -> Any:
            instance = self._class()
            for name, _ in _marked(self._class, "_dataflow_init"):
                if code := getattr(instance, name)(MetaParams(self.name, inputs, outputs, self._attributes)):
                    raise DfException(f"{name} returned {code}", code)
            return instance, {key: point._invoker() for key, point in self._closures.items()}

        return units_of(create, methods, scope.exceptions)
