"""Calls the code of a stage, in whichever process it lives."""

import enum
from collections.abc import Callable, Iterable, Sequence
from types import GeneratorType
from typing import Any, TypeAlias

from tensorgraft._errors import InterruptedRunError, InvalidArgumentError, TimeLimitError
from tensorgraft._native import Session, StopFlag
from tensorgraft.flow._wiring import Node

Rows: TypeAlias = list[list[Any]]
# The row that is answered, and an item for each output.
Emission: TypeAlias = tuple[int, Sequence[Any]]


class _Nothing(enum.Enum):
    NOTHING = enum.auto()

    def __repr__(self) -> str:
        return "NOTHING"


NOTHING = _Nothing.NOTHING
"""What a stage returns to pass nothing on. It is also the result of a request that was filtered out."""


class ModelCall:
    """Runs a model on an item for each input."""

    def __init__(self, session: Session, inputs: list[str], outputs: list[str]) -> None:
        self._session = session
        self._inputs = inputs
        self._outputs = outputs
        self.timeout: float | None = None
        # Raising the flag ends a call of which `is_in_vain` says so.
        self.stop = StopFlag()
        self.is_in_vain: Callable[[], bool] = lambda: True

    def __call__(self, *items: Any) -> Any:
        results = self._run(dict(zip(self._inputs, items)))
        if len(self._outputs) == 1:
            return results[self._outputs[0]]
        return tuple(results[name] for name in self._outputs)

    def _run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        while True:
            try:
                return self._session._run_until(feeds, self._outputs, self.stop, self.timeout)
            except InterruptedRunError as error:
                # The flag may have been meant for the call before this one.
                self.stop.raised = False
                if isinstance(error, TimeLimitError) or self.is_in_vain():
                    raise


class Worker:
    """A replica of a stage. Making one starts it without waiting, so that they all start side by side."""

    def wait_ready(self) -> None:
        """Raises what went wrong in starting."""

    def run(self, rows: Rows) -> Iterable[Emission]:
        raise NotImplementedError

    def watch(self, is_in_vain: Callable[[], bool]) -> None:
        """Gives it a way to learn that the request which it is working on has been cancelled."""

    def notice_cancelling(self) -> None:
        """Stops a model whose request has been cancelled. It is called from another thread."""

    def interrupt(self, at_once: bool) -> None:
        """Makes `run` return soon, if that can be done, for good. It is called from another thread."""
        self.notice_cancelling()

    def release(self, deadline: float) -> None:
        """Follows `interrupt`, and ends by force what has not ended by that monotonic time."""


class Runner(Worker):
    """A replica in this process."""

    def __init__(self, node: Node, replica: int) -> None:
        self._options = node.options
        self._function = node.make(replica, node.options.replicas)
        self._model = self._function if isinstance(self._function, ModelCall) else None
        if self._model is not None and node.options.where == "thread":
            self._model.timeout = node.options.timeout

    def run(self, rows: Rows) -> Iterable[Emission]:
        if self._options.batch is None:
            result = self._function(*rows[0])
        else:
            result = self._function(*map(list, zip(*rows)))
            if not self._options.merge:
                return self._by_row(result, len(rows))
        if type(result) is GeneratorType:
            return ((0, self._by_output(each)) for each in result)
        return ((0, self._by_output(result)),)

    def watch(self, is_in_vain: Callable[[], bool]) -> None:
        if self._model is not None:
            self._model.is_in_vain = is_in_vain

    def notice_cancelling(self) -> None:
        if self._model is not None and self._model.is_in_vain():
            self._model.stop.raised = True

    def _by_row(self, results: Any, rows: int) -> list[Emission]:
        count = len(results) if hasattr(results, "__len__") else f"a {type(results).__name__}"
        if count != rows:
            raise InvalidArgumentError(f"a batch of {rows} needs a list of as many results, but got {count}")
        return list(enumerate(map(self._by_output, results)))

    def _by_output(self, result: Any) -> Sequence[Any]:
        outputs = self._options.outputs
        if outputs == 1 or result is NOTHING:
            return (result,) * outputs
        if not isinstance(result, tuple) or len(result) != outputs:
            got = f"{len(result)} items" if isinstance(result, tuple) else f"a {type(result).__name__}"
            raise InvalidArgumentError(f"the stage has {outputs} outputs, so it must give a tuple, not {got}")
        return result
