"""Models as stages."""

import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tensorgraft._errors import InvalidArgumentError
from tensorgraft._native import Graph, Session, load
from tensorgraft.flow._options import Options
from tensorgraft.flow._runner import ModelCall
from tensorgraft.flow._wiring import Place, Stage


class ModelFactory:
    """Compiles a model once in each process that runs it."""

    # What `threads=0` stands for in this process, if not every CPU.
    reserved_threads = 0

    def __init__(
        self, source: Any, outputs: Sequence[str] | None = None, threads: int = 0, device: str = "cpu"
    ) -> None:
        self._model = source if isinstance(source, Graph | Session) else load(source)
        self._session = source if isinstance(source, Session) else None
        self._threads = threads
        self._device = device
        self.inputs = [info.name for info in self._model.inputs if not info.has_default]
        self.outputs = [info.name for info in self._model.outputs] if outputs is None else list(outputs)

    def session(self) -> Session:
        if isinstance(self._model, Graph) and self._session is None:
            self._session = Session(
                self._model, threads=self._threads or self.reserved_threads, device=self._device
            )
        assert self._session is not None
        return self._session

    def __call__(self, replica: int, replicas: int) -> ModelCall:
        return ModelCall(self.session(), self.inputs, self.outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        # The bytes travel, as another host need not have the file.
        assert isinstance(self._model, Graph)
        return (
            ModelFactory,
            (self._model.to_bytes(), self.outputs, self._threads, self._device),
            {"inputs": self.inputs},
        )


def model(
    source: Any,
    /,
    *,
    name: str | None = None,
    outputs: Sequence[str] | None = None,
    threads: int = 0,
    device: str | None = None,
    where: Place = "thread",
    replicas: int = 1,
    capacity: int = 64,
    timeout: float | None = None,
) -> Stage:
    """A Stage that runs a Session, a Graph or anything that `load` takes.

    It has a port for each input that has no default, and one for each output or for each name in `outputs`.
    `device` is opened by the process that runs the stage.
    """
    if isinstance(outputs, str):
        raise InvalidArgumentError(f"outputs must be a list of names but is {outputs!r}")
    if name is None:
        name = Path(source).stem if isinstance(source, str | os.PathLike) else "model"
    if isinstance(source, Session) and device not in (None, source.device):
        raise InvalidArgumentError(
            f"the Session runs on '{source.device}'; give it device={device!r} instead"
        )
    factory = ModelFactory(source, outputs, threads, "cpu" if device is None else device)
    pinned = (
        "a Session cannot be sent; give it the Graph or the path" if isinstance(source, Session) else None
    )
    options = Options(
        len(factory.outputs), where, replicas, capacity, timeout=timeout, is_model=True, pinned=pinned
    )
    parameters = [
        inspect.Parameter(f"input_{index}", inspect.Parameter.POSITIONAL_ONLY)
        for index in range(len(factory.inputs))
    ]
    return Stage(name, factory, options, inspect.Signature(parameters))
