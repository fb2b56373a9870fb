"""Runs a script with the adapters in the place of the original packages."""

import argparse
import os
import sys

from ._imports import ADAPTERS, pass_on


def _packages(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in ADAPTERS:
            raise argparse.ArgumentTypeError(f"'{name}' has no adapter; choose from {', '.join(ADAPTERS)}")
    return names


def _interpreter_options() -> list[str]:
    """Those before our `-m`, which may be joined to its neighbours as in `-um NAME` and `-mNAME`."""
    *options, last = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    letters = (last if last.startswith("-") else options.pop()).partition("m")[0]
    return options if letters == "-" else [*options, letters]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tensorgraft.compat",
        usage="%(prog)s [--only NAMES] (SCRIPT | -m MODULE | -c CODE) [ARGUMENTS]",
        description=f"Runs a Python program, and its child processes, with TensorGraft answering for: "
        f"{', '.join(ADAPTERS)}.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--only", type=_packages, default=ADAPTERS, metavar="NAMES", help="replace only these, with commas"
    )
    # All that follows our own options is the program's, however much it looks like them.
    arguments, count = sys.argv[1:], 0
    while count < len(arguments) and arguments[count].startswith(("--", "-h")):
        count += 2 if arguments[count] == "--only" else 1
    options, program = parser.parse_args(arguments[:count]), arguments[count:]
    if not program:
        parser.error("name a script to run")
    if program[0].startswith("-") and not program[0].startswith(("-m", "-c")):
        parser.error(f"{program[0]} is not known; Python's own options go before -m tensorgraft.compat")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error("Python's options -E, -I and -S would leave the packages unreplaced")
    pass_on(options.only)
    # A new interpreter gives the script its usual `__main__`, path, tracebacks, signals and exit status.
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *program])


if __name__ == "__main__":
    main()
