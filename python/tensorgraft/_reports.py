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
    """Whether every output agrees in every case."""
    cases: list[ComparedCase]
    """For each set of inputs, its `input_types` and how each of its `outputs` differs."""
    first_difference: Difference | None
    """The earliest value that both models name, and that differs on the way to an output that does."""
    culprit_pass: str | None
    """The pass whose rewrite makes the outputs differ."""
    culprit_node: str | None
    """The path of the node that it replaced."""
    weights: list[WeightMatch]
    """The two models' weights of over 64 elements, paired by content. They do not decide `agree`."""
    _text: str = field(compare=False)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class QuantizedLayer:
    """What `quantize` did with one node that has a weight."""

    name: str
    """The node's name."""
    path: str
    """The node's path, which `keep` also takes."""
    op_type: str
    """The operator that it had in the original model."""
    precision: str
    """The type that its weight has now, such as "int8" or "float32"."""
    reason: str | None
    """Why it kept more bits than were asked for, or None."""
    error: float | None
    """The outputs' error when only this layer is quantised, even if `max_error` then spared it."""
    share: float | None
    """The square of that error, as a fraction of the sum of all such squares."""


@dataclass(frozen=True, repr=False)
class QuantizeReport:
    """What `quantize` did and what that cost. It prints as a report."""

    to: str
    """The type that was asked for."""
    samples: int
    """How many calibration samples there were."""
    bytes_before: int
    """The size of all the original weights."""
    bytes_after: int
    """The size of all the weights now."""
    error: float | None
    """The largest of `output_errors`; None without samples."""
    output_errors: dict[str, float]
    """Over all the samples, the norm of each output's difference divided by the norm of the original. For an
    output that does not hold floats, the fraction of its elements that changed."""
    seconds_before: float | None
    """The time of one run of the original on this machine; None without samples or shapes."""
    seconds_after: float | None
    """The same for the result."""
    layers: list[QuantizedLayer]
    """Each node that has a weight."""
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text
