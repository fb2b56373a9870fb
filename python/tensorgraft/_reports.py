"""What `optimize` and `compare` report."""

from dataclasses import dataclass, field
from typing import NamedTuple


class NearMiss(NamedTuple):
    """A place where a pass found its pattern and still had to leave the graph alone."""

    pass_name: str
    node: str
    """The path of the pattern's last node."""
    reason: str


@dataclass(frozen=True)
class Difference:
    """How one tensor of the candidate differs from the reference's. Errors are computed in float64."""

    name: str
    reference_type: str
    """As in "float32[1,384]". If the two types differ, the figures are zero."""
    candidate_type: str
    shape_equal: bool
    exact_equal: bool
    allclose: bool
    max_abs: float
    mean_abs: float
    rmse: float
    rtol: float
    atol: float
    outside_tolerance: int
    """A count of elements."""


@dataclass(frozen=True)
class ComparedCase:
    """One set of inputs."""

    input_types: dict[str, str]
    outputs: list[Difference]
    reference_error: str | None
    """The reference refused sizes that were made up, so the case was skipped."""
    candidate_error: str | None


@dataclass(frozen=True)
class WeightMatch:
    """Two weights with the same elements. One name is None for a weight that has no partner."""

    reference: str | None
    candidate: str | None
    transposed: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It is true if the outputs agree, and prints as a report."""

    agree: bool
    cases: list[ComparedCase]
    first_difference: Difference | None
    """The earliest value that both models name, and that differs on the way to an output that does."""
    culprit_pass: str | None
    """The pass whose rewrite makes the outputs differ."""
    culprit_node: str | None
    """The path of the node that it replaced."""
    weights: list[WeightMatch]
    """Of the weights that have over 64 elements. They do not decide `agree`."""
    _text: str = field(compare=False)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        return self._text
