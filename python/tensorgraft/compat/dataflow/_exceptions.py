"""Exceptions that one `flow_func` class raises and the others catch."""

import threading
from collections.abc import Callable

from tensorgraft.compat.dataflow._codes import DfAbortException

# More transactions than a graph's queues hold.
_REMEMBERED = 1 << 16


class Raised(DfAbortException):
    def __init__(self, code: int, context_id: int, transaction: int) -> None:
        super().__init__(f"transaction {transaction} raised an exception", code)
        self.context_id = context_id
        self.transaction = transaction


class Exceptions:
    """Those of one running graph."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Raised], None]] = []
        self._codes: dict[int, int] = {}
        self._lock = threading.Lock()

    def check(self, transaction: int) -> None:
        if code := self._codes.get(transaction):
            raise DfAbortException(f"transaction {transaction} has been discarded", code)

    def announce(self, raised: Raised, raiser: Callable[[Raised], None]) -> None:
        with self._lock:
            if raised.transaction in self._codes:
                return
            self._codes[raised.transaction] = raised.error_code
            if len(self._codes) > _REMEMBERED:
                del self._codes[next(iter(self._codes))]
        for listener in self.listeners:
            if listener is not raiser:
                listener(raised)
