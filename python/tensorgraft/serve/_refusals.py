"""Turns what goes wrong into what a client is told, and into a log that holds nothing of the request."""

import logging
import re
import traceback
from pathlib import Path

from tensorgraft._errors import InvalidArgumentError, MemoryLimitError, TimeLimitError, UnsupportedError
from tensorgraft.flow import StageError

log = logging.getLogger("tensorgraft.serve")

_LONGEST_MESSAGE = 1000
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class RefusalError(Exception):
    """An answer other than the one that was asked for. `field` is the part of the request at fault."""

    def __init__(self, status: int, message: str, field: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field
        self.code = code

    def for_path(self, path: str) -> dict[str, object]:
        """The body, as OpenAI writes it or else as the Open Inference Protocol does."""
        message = _printable(str(self))
        if not path.startswith("/v1/"):
            return {"error": message}
        kind = "server_error" if self.status >= 500 else _TYPES.get(self.status, "invalid_request_error")
        field = self.field and _printable(self.field)
        return {"error": {"message": message, "type": kind, "param": field, "code": self.code}}


def _printable(text: str) -> str:
    return text[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()


def refusal_for(error: BaseException, model: Path | None, name: str) -> RefusalError:
    """Only errors that are meant for a caller are quoted. Any other may hold a path, or another's data.

    Where one speaks of the `model` by its path, the client is told its `name`.
    """
    cause = error.__cause__ if isinstance(error, StageError) else error
    if isinstance(cause, RefusalError):
        return cause
    if isinstance(cause, InvalidArgumentError | UnsupportedError):
        return RefusalError(400, str(cause) if model is None else str(cause).replace(str(model), name))
    if isinstance(cause, MemoryLimitError):
        return RefusalError(413, str(cause))
    if isinstance(cause, TimeLimitError):
        return RefusalError(503, str(cause))
    if isinstance(error, StageError):
        what = f"stage '{error.stage}' failed" + (f" with {type(cause).__name__}" if cause else "")
        places = re.findall(r'^  File "[^"\n]+", line \d+, in [\w<>.]+$', str(error), re.MULTILINE)
    else:
        what = f"the server failed with {type(error).__name__}"
        frames = traceback.extract_tb(error.__traceback__)
        places = [f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}' for frame in frames]
    log.error("%s", "\n".join([what, *places]))
    return RefusalError(503 if isinstance(cause, MemoryError) else 500, f"{what}; the log says where")
