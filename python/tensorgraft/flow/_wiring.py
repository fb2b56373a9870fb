"""Stages, and the record of how they are wired."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._copies import own_copy
from tensorgraft.flow._options import Options, Patience

Place: TypeAlias = Literal["thread", "process", "ray"]
# Makes the callable of one replica, in that replica's process, from its index and their number.
Factory: TypeAlias = Callable[[int, int], Callable[..., Any]]

FEED = -1


@dataclass
class Node:
    """One use of a stage."""

    name: str
    make: Factory
    options: Options
    inputs: tuple["Port", ...]


@dataclass(eq=False)
class Wiring:
    inputs: int
    nodes: list[Node] = field(default_factory=list)
    is_open: bool = True
    # As in src/flow/topology.h.
    may_ignore_outputs: bool = False
    keeps_callers_apart: bool = True
    pairs_by_origin: bool = True
    patience: Patience | None = None
    # Makes a stage's own copy of an item that others read too.
    copy: Callable[[Any], Any] = own_copy

    def input_ports(self) -> list["Port"]:
        return [Port(self, FEED, index) for index in range(self.inputs)]

    def add(self, name: str, make: Factory, options: Options, inputs: tuple["Port", ...]) -> list["Port"]:
        taken = {node.name for node in self.nodes}
        names = (f"{name}_{index}" if index else name for index in range(len(taken) + 1))
        self.nodes.append(Node(next(free for free in names if free not in taken), make, options, inputs))
        return [Port(self, len(self.nodes) - 1, index) for index in range(options.outputs)]


class Port:
    """Stands for the items that an input or a stage will give. Pass it to stages, or return it."""

    def __init__(self, wiring: Wiring, stage: int, output: int) -> None:
        self._wiring = wiring
        self._stage = stage
        self._output = output

    def __bool__(self) -> NoReturn:
        raise InvalidArgumentError("a port has no value while the pipeline is wired; test it inside a stage")


class Stage:
    """What `stage` and `model` make. Calling it with ports wires it, and gives a port or a tuple."""

    def __init__(
        self, name: str, make: Factory, options: Options, signature: inspect.Signature | None
    ) -> None:
        if not isinstance(name, str) or not name:
            raise InvalidArgumentError(f"a stage's name must be a str that is not empty but is {name!r}")
        self._name = name
        self._make = make
        self._options = options
        self._signature = signature

    def __call__(self, *ports: Port) -> Any:
        for port in ports:
            if not isinstance(port, Port):
                raise InvalidArgumentError(
                    f"stage '{self._name}' must be called with ports, in the function that is given to "
                    f"Pipeline, but got a {type(port).__name__}"
                )
        if not ports:
            raise InvalidArgumentError(f"stage '{self._name}' has no input, so it would never run")
        wiring = ports[0]._wiring
        if not wiring.is_open or any(port._wiring is not wiring for port in ports):
            raise InvalidArgumentError(f"stage '{self._name}' was given a port of another pipeline")
        try:
            if self._signature is not None:
                self._signature.bind(*ports)
        except TypeError as error:
            message = f"stage '{self._name}' cannot be wired to {len(ports)} inputs: {error}"
            raise InvalidArgumentError(message) from None
        outputs = wiring.add(self._name, self._make, self._options, ports)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def _itself(target: Callable[..., Any], replica: int, replicas: int) -> Any:
    return target


def _instance(build: Callable[[], Any], replica: int, replicas: int) -> Any:
    return build()


def _from_class(target: type, name: str, options: Options) -> Callable[..., Stage]:
    call = inspect.getattr_static(target, "__call__")
    if call is type.__dict__["__call__"]:
        raise InvalidArgumentError(f"class '{target.__name__}' needs a __call__ method to be a stage")
    signature = _signature_of(functools.partial(call, None)) if inspect.isfunction(call) else None

    @functools.wraps(target, updated=())
    def configure(*args: Any, **kwargs: Any) -> Stage:
        build = functools.partial(target, *args, **kwargs)
        return Stage(name, functools.partial(_instance, build), options, signature)

    return configure


def stage(
    target: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    outputs: int = 1,
    where: Place = "thread",
    replicas: int = 1,
    capacity: int = 64,
    batch: int | None = None,
    batch_timeout: float = 0,
    timeout: float | None = None,
) -> Any:
    """Makes a Stage of a function, as a decorator with or without options.

    A class becomes a function that takes its constructor's arguments and gives a Stage. Each replica then
    makes an instance of its own, and calls it.

    The stage returns its item, a tuple of them if it has several `outputs`, or NOTHING; a generator emits at
    each `yield`. With `batch`, it takes a list for each input and returns a list of results.
    """
    options = Options(outputs, where, replicas, capacity, batch, batch_timeout, timeout)

    def decorate(target: Callable[..., Any]) -> Any:
        if not callable(target) or isinstance(target, Stage):
            raise InvalidArgumentError(
                f"a stage is made of a function or a class, not a {type(target).__name__}"
            )
        if inspect.iscoroutinefunction(target) or inspect.isasyncgenfunction(target):
            raise InvalidArgumentError(f"'{target.__name__}' is async; use a plain function with replicas")
        label = getattr(target, "__name__", type(target).__name__).strip("<>") if name is None else name
        if isinstance(target, type):
            return _from_class(target, label, options)
        return Stage(label, functools.partial(_itself, target), options, _signature_of(target))

    return decorate if target is None else decorate(target)
