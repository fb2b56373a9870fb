"""Ends the subprocesses of a worker together with it."""

import contextlib
import fcntl
import os
import signal
import sys
from collections import defaultdict
from pathlib import Path


def _kill_group_on_close(pipe_end: int) -> None:
    """Has the kernel kill this process's group when the other end is closed, whoever holds the GIL."""
    fcntl.fcntl(pipe_end, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe_end, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe_end, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)


def lead_group() -> None:
    """Puts this process at the head of a group, which is killed when it ends, however that happens."""
    if os.getpgid(0) != os.getpid():
        os.setpgid(0, 0)
    # At its death one end is closed before the other.
    ends = list(os.pipe())
    for end in ends:
        _kill_group_on_close(end)

    def let_go() -> None:
        while ends:
            os.close(ends.pop())

    os.register_at_fork(after_in_child=let_go)


def die_with_parent(lifeline: int) -> None:
    """`lifeline` reads a pipe that the parent holds open."""
    _kill_group_on_close(lifeline)
    with contextlib.suppress(BlockingIOError):
        os.read(lifeline, 1)
        sys.exit()


def groups_under(leader: int) -> set[int]:
    """The process groups of a session leader and of its descendants, which may have made their own."""
    # Each process is its id and its group.
    children: dict[int, list[tuple[int, int]]] = defaultdict(list)
    found: list[tuple[int, int]] = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, ValueError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
            parent, group, session = map(int, fields[1:4])
            (found if session == leader else children[parent]).append((pid, group))
    for pid, _ in found:
        found += children.pop(pid, [])
    return {group for _, group in found}


def kill_groups(groups: set[int]) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
