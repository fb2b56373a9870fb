"""CANN's logger, on the `logging` module."""

import enum
import logging
import threading
from typing import Any

_log = logging.getLogger("tensorgraft.compat.dataflow")
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


class FlowFuncLogType(enum.IntEnum):
    DEBUG_LOG = 0
    RUN_LOG = 1


class FlowFuncLogLevel(enum.IntEnum):
    DEBUG = 0
    INFO = 1
    WARN = 2
    ERROR = 3


def _write(level: int, message: str, args: tuple[Any, ...]) -> None:
    if not _log.isEnabledFor(level):
        return
    try:
        text = message % args
    except Exception:
        text = message
    # The record names the line that called the logger's method.
    _log.log(level, "%s", text, stacklevel=3)


class FlowFuncLogger:
    """A message whose arguments do not fit its format is logged without them."""

    def is_log_enable(self, log_type: FlowFuncLogType, log_level: FlowFuncLogLevel) -> bool:
        are_enums = isinstance(log_type, FlowFuncLogType) and isinstance(log_level, FlowFuncLogLevel)
        return are_enums and _log.isEnabledFor(_LEVELS[log_level])

    def get_log_header(self) -> str:
        return f"[tid:{threading.get_native_id()}]"

    def debug(self, message: str, *args: Any) -> None:
        _write(logging.DEBUG, message, args)

    def info(self, message: str, *args: Any) -> None:
        _write(logging.INFO, message, args)

    def warn(self, message: str, *args: Any) -> None:
        _write(logging.WARNING, message, args)

    def error(self, message: str, *args: Any) -> None:
        _write(logging.ERROR, message, args)

    run_info = info
    run_error = error


logger = FlowFuncLogger()
