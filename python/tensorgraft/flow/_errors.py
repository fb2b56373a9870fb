"""What pipelines raise."""

import traceback

from tensorgraft._errors import Error


class StageError(Error):
    """A request failed in a stage, or the stage could not start, and then `request` is 0.

    The message carries the stage's traceback, and `__cause__` is its exception if that could be brought here.
    """

    def __init__(self, stage: str, request: int, detail: str) -> None:
        super().__init__(stage, request, detail)
        self.stage = stage
        """The name of the stage."""
        self.request = request
        """The number of the request, counting from 1."""

    def __str__(self) -> str:
        when = f"on request {self.request}" if self.request else "to start"
        return f"stage '{self.stage}' failed {when}: {self.args[2]}"


class TimedOutError(Error, TimeoutError):
    """A feed found the pipeline full, or a fetch found no result, for all of its timeout."""


class EndOfStreamError(Error, EOFError):
    """The pipeline has been finished or closed, and has no more results."""


class WorkerError(Exception):
    """A failure that happened in another process, or to it."""

    def __init__(self, detail: str, cause: BaseException | None = None) -> None:
        super().__init__(detail, cause)


def describe(error: BaseException) -> tuple[str, BaseException | None]:
    """The text of a stage's failure, and its cause without the frames, which would keep the inputs alive."""
    if isinstance(error, WorkerError):
        return error.args[0], error.args[1]
    lines = traceback.format_exception(error)
    headline = traceback.format_exception_only(error)[-1]
    return "".join([headline, "\n", *lines]).rstrip(), error.with_traceback(None)


for _error in (StageError, TimedOutError, EndOfStreamError):
    _error.__module__ = "tensorgraft.flow"
