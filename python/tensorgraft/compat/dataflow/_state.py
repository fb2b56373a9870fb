"""What the interface keeps for the whole process."""

import threading
import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from tensorgraft.compat.dataflow._codes import NOT_INITIALISED, DfException
from tensorgraft.flow._crew import Crew

crews: weakref.WeakSet[Crew] = weakref.WeakSet()
names: set[str] = set()
running = threading.local()
_options: dict[str, str] | None = None


def checked_options(options: Any) -> dict[str, str]:
    if not isinstance(options, Mapping) or not all(
        isinstance(x, str) for pair in options.items() for x in pair
    ):
        raise DfException(f"the options must be a dict from str to str but are {options!r}")
    return dict(options)


def init(flow_options: Mapping[str, str]) -> None:
    global _options
    if _options is None:
        _options = checked_options(flow_options)
    else:
        warnings.warn("dataflow has been initialised already, so this call does nothing", stacklevel=2)


def finalize() -> None:
    """Stops every graph, and forgets the options and the names."""
    global _options
    for crew in list(crews):
        crew.close()
    crews.clear()
    names.clear()
    _options = None


def options() -> dict[str, str]:
    if _options is None:
        raise DfException("call dataflow.init before making a FlowGraph", NOT_INITIALISED)
    return _options


def unique_name(owner: object, name: str | None) -> str:
    stem = found = name or type(owner).__name__
    count = 0
    while found in names:
        count += 1
        found = f"{stem}_{count}"
    names.add(found)
    return found


def get_running_device_id() -> int:
    """Every device of a deploy file is this machine's CPU, which is device 0."""
    return 0


def get_running_instance_id() -> int:
    return getattr(running, "instance", (0, 1))[0]


def get_running_instance_num() -> int:
    return getattr(running, "instance", (0, 1))[1]


def enter_instance(replica: int, replicas: int) -> None:
    running.instance = (replica, replicas)
