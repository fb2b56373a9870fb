"""How a stage is run."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._json import nearest

PLACES = ("thread", "process", "ray")
LARGEST_COUNT = 2**31 - 1
ANY_LANE = -1


class Join(enum.IntEnum):
    """As in tensorgraft/flow.h."""

    BY_REQUEST = 0
    PARTIAL = 1
    IN_ORDER = 2


class Patience(NamedTuple):
    """As in src/flow/topology.h."""

    timeout: float | None
    most: int
    drops: bool


def check_count(name: str, count: Any) -> None:
    if type(count) is not int or not 1 <= count <= LARGEST_COUNT:
        raise InvalidArgumentError(f"{name} must be a whole number from 1 up but is {count!r}")


def _check_amount(name: str, amount: Any) -> None:
    if isinstance(amount, bool) or not isinstance(amount, int | float) or not amount >= 0:
        raise InvalidArgumentError(f"{name} must be a number from 0 up but is {amount!r}")


@dataclass(frozen=True)
class Options:
    outputs: int = 1
    where: str = "thread"
    replicas: int = 1
    capacity: int = 64
    batch: int | None = None
    batch_timeout: float | None = 0
    timeout: float | None = None
    host: str | None = None
    resources: Mapping[str, float] = field(default_factory=dict)

    # The scheduler's other settings, which tensorgraft/flow.h and src/flow/topology.h describe.
    join: Join = Join.BY_REQUEST
    merge: bool = False
    stride: int = 0
    window: int | None = None
    patience: Patience | None = None
    overwrites: bool = False
    by_turns: bool = False
    pairs_by_origin: bool = True
    # A model never changes its inputs, and can be stopped in the middle of a call.
    is_model: bool = False
    # The stage is called with an Inlet for each input.
    pulls: bool = False
    # Gives the replica of the next stage that must take the first output, modulo their number.
    lane_of: Callable[[Any], int] | None = None
    # Gives (start, end, closes) for the stage's first output, which a time window that follows it reads.
    span_of: Callable[[Any], tuple[int, int, bool]] | None = None
    # Why the stage cannot leave the process that made it, if it cannot.
    pinned: str | None = None

    def __post_init__(self) -> None:
        for name in ("outputs", "replicas", "capacity"):
            check_count(name, getattr(self, name))
        if self.batch is not None:
            check_count("batch", self.batch)
        if not self.merge:
            _check_amount("batch_timeout", self.batch_timeout)
        if self.timeout is not None:
            _check_amount("timeout", self.timeout)
        if self.where not in PLACES:
            close = nearest(self.where, PLACES)
            advice = f"; did you mean '{close}'?" if close else ""
            raise InvalidArgumentError(
                f"where must be 'thread', 'process' or 'ray' but is {self.where!r}{advice}"
            )
        if not isinstance(self.host, str | None):
            raise InvalidArgumentError(f"host must be an address or a host name but is {self.host!r}")
        if not isinstance(self.resources, Mapping):
            raise InvalidArgumentError(f"resources must map names to amounts but is {self.resources!r}")
        for name, amount in self.resources.items():
            _check_amount(f"resource '{name}'", amount)

    def check_place(self) -> None:
        """Refuses what only the final placement can show to be wrong."""
        if self.where == "thread" and self.timeout is not None and not self.is_model:
            raise InvalidArgumentError("a thread cannot be stopped, so a timeout needs a process or Ray")
        if self.where != "ray" and (self.host or self.resources):
            raise InvalidArgumentError(f"a host or resources need Ray, but it runs in a {self.where}")
        if self.pulls and self.replicas > 1:
            raise InvalidArgumentError("it reads its own queues, so it can have only one replica")
        if self.where != "thread" and self.pinned:
            raise InvalidArgumentError(f"it can run only on a thread, as {self.pinned}")
