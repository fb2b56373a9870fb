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


@dataclass(frozen=True)
class QuantizedLayer:
    """A node with a weight."""

    name: str
    path: str
    op_type: str
    precision: str
    """That of its weight now, such as "int8" or "float32"."""
    reason: str | None
    """Why it is wider than was asked for."""
    error: float | None
    """That of the outputs when this layer alone is narrowed, even if `max_error` then kept it wider."""
    share: float | None
    """The square of that error, as a fraction of the sum of all such squares."""


@dataclass(frozen=True, repr=False)
class QuantizeReport:
    """What `quantize` did and what that cost. It prints as a report."""

    to: str
    samples: int
    bytes_before: int
    """Of all the weights."""
    bytes_after: int
    error: float | None
    """The largest of `output_errors`; None without samples."""
    output_errors: dict[str, float]
    """Over all the samples, the norm of each output's difference divided by the norm of the original. For an
    output that does not hold floats, the fraction of its elements that changed."""
    seconds_before: float | None
    """Of one run on this machine; None without samples or shapes."""
    seconds_after: float | None
    layers: list[QuantizedLayer]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text
