"""The commands that need Python's libraries. The others are C++, whose help lists these too.

Each is a module of the command's name, with `EXAMPLES`, `add_arguments(parser)` and `run(arguments)`.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from tensorgraft._commands._terminal import warn
from tensorgraft._errors import Error, InvalidArgumentError

BAD_INPUT = 2
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidArgumentError(f"{message}; see `{self.prog} --help`")


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def run(name: str, command_line: Sequence[str]) -> int:
    try:
        command = importlib.import_module(f"{__name__}.{name}")
        parser = _Parser(
            prog=f"tensorgraft {name}",
            description=command.__doc__,
            epilog="\n  tensorgraft ".join(["Examples:", *command.EXAMPLES]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.add_arguments(parser)
        status: int = command.run(parser.parse_args(command_line))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        warn("interrupted")
        return INTERRUPTED
    except (Error, OSError) as error:
        warn(error)
    except MemoryError:
        warn("out of memory")
    return BAD_INPUT
