"""The decorators that make nodes of functions and classes."""

import functools
import inspect
import operator
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._instances import Method, units_of
from tensorgraft.compat.dataflow._messages import FlowInfo, Packet, TensorDesc, check_codes
from tensorgraft.compat.dataflow._nodes import FlowNode, ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow._queues import FlowMsgQueue
from tensorgraft.flow import NOTHING


@dataclass(frozen=True)
class _Settings:
    num_returns: int | None
    stream_input: str | None
    choice_output: Callable[[Any], bool] | None

    def __post_init__(self) -> None:
        if self.stream_input not in (None, "Queue"):
            raise DfException(f"stream_input can only be 'Queue' but is {self.stream_input!r}")
        if self.num_returns is not None and (type(self.num_returns) is not int or self.num_returns < 1):
            raise DfException(f"num_returns must be positive but is {self.num_returns!r}")

    def count_outputs(self, function: Callable[..., Any]) -> int:
        try:
            annotation = typing.get_type_hints(function).get("return")
        except (NameError, TypeError):
            annotation = inspect.signature(function).return_annotation
        parts = typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()
        annotated = None if ... in parts else len(parts)
        if annotated and self.num_returns and annotated != self.num_returns:
            raise AssertionError(
                f"num_returns is {self.num_returns} but the annotation has {annotated} types"
            )
        return self.num_returns or annotated or 1

    def method(self, name: str, inputs: range, outputs: range, find: Callable[[Any], Any]) -> Method:
        def run(instance: Any, given: Sequence[Any]) -> Iterator[list[Any]]:
            info = FlowInfo()

            def taken(packet: Packet) -> None:
                nonlocal info
                info = packet.info

            if self.stream_input:
                arguments = [FlowMsgQueue(inlet, taken) for inlet in given]
            else:
                check_codes(given)
                taken(given[0])
                if all(packet.ends_stream() for packet in given):
                    yield [given[0]] * len(outputs)
                    return
                arguments = [packet.payload for packet in given]
            returned = find(instance)(*arguments)
            for result in returned if inspect.isgenerator(returned) else (returned,):
                values = (result,) * len(outputs) if len(outputs) == 1 or result is None else result
                if not isinstance(values, tuple) or len(values) != len(outputs):
                    raise TypeError(
                        f"{name} has {len(outputs)} outputs, so it must return a tuple of as many"
                    )
                chosen = self.choice_output
                yield [
                    Packet(value, info) if chosen is None or chosen(value) else NOTHING for value in values
                ]

        return Method(name, inputs, outputs, run, pulls=bool(self.stream_input))


def _count_inputs(function: Callable[..., Any]) -> int:
    return sum(name not in ("self", "cls") for name in inspect.signature(function).parameters)


class _PyflowPoint(ProcessPoint):
    def __init__(self, create: Callable[[], Any], methods: list[Method]) -> None:
        super().__init__(None)
        self._create = create
        self._methods = methods

    def _units(self, scope: Scope) -> list[Unit]:
        return units_of(self._create, self._methods)


class _Pyflow:
    """What `pyflow` makes of a function or a class."""

    def __init__(self, target: Any, settings: _Settings, hook: Callable[[], Any] | None) -> None:
        self._target = target
        self._hook = hook
        self._methods: list[Method] = []
        if not isinstance(target, type):
            self._add(target.__name__, target, settings, lambda _: target)
            return
        for name, member in inspect.getmembers(target, lambda member: hasattr(member, "_dataflow_method")):
            self._add(name, member, member._dataflow_method, operator.attrgetter(name))
        if not self._methods:
            raise DfException(f"class '{target.__name__}' has no method marked with @method()")

    def _counts(self) -> tuple[int, int]:
        return sum(len(each.inputs) for each in self._methods), sum(
            len(each.outputs) for each in self._methods
        )

    def _add(self, name: str, function: Any, settings: _Settings, find: Callable[[Any], Any]) -> None:
        first_input, first_output = self._counts()
        inputs = range(first_input, first_input + _count_inputs(function))
        outputs = range(first_output, first_output + settings.count_outputs(function))
        self._methods.append(settings.method(name, inputs, outputs, find))

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"'{self._target.__name__}' cannot be called; use {self._target.__name__}.fnode()")

    def fnode(self, *args: Any, **kwargs: Any) -> FlowNode:
        target, hook = self._target, self._hook
        is_class = isinstance(target, type)
        if not is_class and (args or kwargs):
            raise TypeError(f"'{target.__name__}' is a function, so its fnode() takes no arguments")

        def create() -> Any:
            if hook is not None:
                hook()
            return target(*args, **kwargs) if is_class else None

        node = _PyflowPoint(create, self._methods).fnode(*self._counts(), f"{target.__name__}_fnode")
        for each in self._methods if is_class else ():
            setattr(node, each.name, functools.partial(_connect, node, each))
        return node


def _connect(node: FlowNode, method: Method, *inputs: Any) -> Any:
    return node._connect(method.inputs, method.outputs, inputs)


def pyflow(
    target: Any = None,
    /,
    *,
    num_returns: int | None = None,
    resources: Mapping[str, float] | None = None,
    stream_input: str | None = None,
    choice_output: Callable[[Any], bool] | None = None,
    env_hook_func: Callable[[], Any] | None = None,
    visible_device_enable: bool = False,
) -> Any:
    """`resources` and `visible_device_enable` have no effect, as every device is the CPU."""
    if unknown := set(resources or ()) - {"memory", "num_cpus", "num_npus"}:
        raise DfException(f"the resources {sorted(unknown)} are unknown")
    settings = _Settings(num_returns, stream_input, choice_output)
    decorate = functools.partial(_Pyflow, settings=settings, hook=env_hook_func)
    return decorate if target is None else decorate(target)


def method(
    *,
    num_returns: int | None = None,
    stream_input: str | None = None,
    choice_output: Callable[[Any], bool] | None = None,
) -> Callable[[Any], Any]:
    settings = _Settings(num_returns, stream_input, choice_output)

    def mark(function: Any) -> Any:
        function._dataflow_method = settings
        return function

    return mark


def npu_model(
    target: Any = None,
    /,
    *,
    optimize_level: int = 1,
    input_descs: Sequence[TensorDesc] | None = None,
    **settings: Any,
) -> Any:
    """`pyflow`. Its own two options keep tensors in an NPU's memory between nodes, so they have no effect."""
    if optimize_level not in (1, 2):
        raise DfException(f"optimize_level must be 1 or 2 but is {optimize_level!r}")
    return pyflow(target, **settings)
