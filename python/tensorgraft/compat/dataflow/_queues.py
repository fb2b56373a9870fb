"""The arguments of a function that has `stream_input="Queue"`."""

import queue
from collections.abc import Callable
from typing import Any, NoReturn

from tensorgraft.compat.dataflow._codes import UDF_EXITING, UDF_FAILED, DfAbortException, DfException
from tensorgraft.compat.dataflow._messages import Packet, check_codes
from tensorgraft.flow import EndOfStreamError, StageError, TimedOutError
from tensorgraft.flow._crew import Inlet


class FlowMsgQueue(queue.Queue[Any]):
    """Can only be read."""

    def __init__(self, inlet: Inlet, taken: Callable[[Packet], None]) -> None:
        super().__init__(inlet.capacity)
        self._inlet = inlet
        self._taken = taken

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        """The timeout is in milliseconds. Raises queue.Empty when it passes."""
        if block and timeout is not None and timeout < 0:
            raise ValueError(f"a timeout must be 0 or more, or None to wait for ever, but is {timeout}")
        seconds = None if timeout is None else timeout / 1000
        try:
            packet = self._inlet.pull(seconds if block else 0)
        except TimedOutError:
            raise queue.Empty from None
        except EndOfStreamError:
            raise DfAbortException("the graph has stopped", UDF_EXITING) from None
        except StageError as error:
            if isinstance(error.__cause__, DfAbortException):
                raise error.__cause__ from None
            raise DfException(error, getattr(error.__cause__, "error_code", UDF_FAILED)) from None
        self._taken(packet)
        check_codes([packet])
        return packet.payload

    def qsize(self) -> int:
        return self._inlet.waiting()

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        return self.qsize() >= self.maxsize

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> NoReturn:
        raise NotImplementedError("a node cannot write to its input queue; return or yield the value")

    def task_done(self) -> NoReturn:
        raise NotImplementedError("a node's input queue does not count finished tasks")

    join = task_done
