"""The `tensorgraft` command."""

import os
import signal
import sys

from tensorgraft import _native


def main() -> int:
    # The command is C++ and never returns to Python's handlers, so signals act as in any other program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_command([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
