"""The one family of exceptions. Each is also the built-in exception that callers would expect."""


class Error(Exception):
    """The base of every exception that TensorGraft raises."""


class InvalidArgumentError(Error, ValueError):
    """A feed, an option or a value met during a run is wrong."""


class InvalidModelError(Error, ValueError):
    """The model breaks the rules of its format."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid but needs something that TensorGraft lacks."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class InterruptedRunError(Error):
    """A run was stopped on request. Ctrl-C raises KeyboardInterrupt instead."""


class TimeLimitError(InterruptedRunError, TimeoutError):
    """A run passed its `timeout`."""


class MemoryLimitError(InterruptedRunError, MemoryError):
    """A run needed more than its `memory_limit`."""


for _error in (Error, *Error.__subclasses__(), *InterruptedRunError.__subclasses__()):
    _error.__module__ = "tensorgraft"
