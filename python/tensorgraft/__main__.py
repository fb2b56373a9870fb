"""The `tensorgraft` command."""

import os
import signal
import sys

from tensorgraft import _commands, _native
from tensorgraft._profile import locate_model


def main() -> int:
    if sys.argv[1:] and sys.argv[1] in _commands.names():
        return _commands.run(sys.argv[1], sys.argv[2:])
    # The other commands are C++ and never return to Python's handlers, so signals act as in any program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_command([os.fsencode(argument) for argument in sys.argv[1:]], locate_model)


if __name__ == "__main__":
    sys.exit(main())
