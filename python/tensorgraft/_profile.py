"""What `Session.profile` returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProfiledStep:
    """A step's totals over one run. One in a Loop's body runs many times."""

    name: str
    """The path of its node."""
    type: str
    """Its operator after fusion, "(binding)" for fitting steps to new sizes, or "(transfer)"."""
    nodes: list[str]
    """The model's nodes whose work it does."""
    seconds: float
    flops: int
    """Of matrix products and convolutions, counted as they are written."""
    bytes: int
    """Of its inputs, weights and outputs."""
    device: str = "cpu"
    """Where it ran."""


@dataclass(frozen=True)
class Profile:
    """Where the time of one run went."""

    seconds: float
    steps: list[ProfiledStep]
    """In the order in which they first ran."""
    weight_bytes: int
    """Of the packed weights."""
    arena_bytes: int
    """Of the intermediate values."""
    _write_trace: Callable[[str | os.PathLike[str]], None] = field(repr=False, compare=False)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace that opens in Perfetto."""
        self._write_trace(path)
