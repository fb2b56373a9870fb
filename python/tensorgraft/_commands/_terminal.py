"""What the commands write for people."""

from __future__ import annotations

import contextlib
import io
import re
import signal
import sys
from collections.abc import Callable, Iterator

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def prepare_output() -> None:
    """A reader that leaves, as `head` does, ends the process quietly, and no character is unprintable."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def warn(message: object) -> None:
    """Writes one line to standard error. It may quote a model's files, so control characters are escaped."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(str(message).split("\n")))
    print(f"tensorgraft: {line}", file=sys.stderr)


def write(text: str) -> None:
    """Writes a model's text at once. It cannot send commands to a terminal."""
    if sys.stdout.isatty():
        text = _CONTROLS.sub(lambda match: "" if match[0] == "\r" else repr(match[0])[1:-1], text)
    print(text, end="", flush=True)


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that says on standard error what is going on; "" erases it. Only on a terminal."""

    def show(activity: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{activity}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")
