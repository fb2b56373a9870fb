"""Checks an operator against a plain function, on seeded cases."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tensorgraft._errors import Error, InvalidArgumentError
from tensorgraft._operators import Operator, as_results

Sizes = dict[str, int]
Recipe = (
    tuple[Any, Sequence[int | str], tuple[float, float]] | Callable[[np.random.Generator, Sizes], np.ndarray]
)


@dataclass(frozen=True)
class OperatorReport:
    """True if every case passed. Otherwise it holds the smallest failing case that was found."""

    cases: int
    """How many cases were run."""
    problem: str | None = None
    """What went wrong, or None if nothing did."""
    sizes: Sizes = field(default_factory=dict)
    """The failing case's sizes, by name."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """The failing case's attributes."""
    inputs: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """The failing case's inputs."""

    def __bool__(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        if self:
            return f"all {self.cases} cases passed"
        settings = ", ".join(f"{name}={value}" for name, value in (self.sizes | self.attributes).items())
        return f"fails at {settings or 'the one shape'}: {self.problem}"


def _edges(low: int, high: int) -> list[int]:
    """The ends of a range, and the sizes around the powers of two, where vector loops and blocks end."""
    around = (2**power + offset for power in range(high.bit_length() + 1) for offset in (-1, 0, 1))
    return sorted(size for size in {low, low + 1, high - 1, high, *around} if low <= size <= high)


def _sizes_to_try(ranges: Mapping[str, tuple[int, int]], rng: np.random.Generator) -> Iterator[Sizes]:
    for corner in itertools.islice(itertools.product(*ranges.values()), 16):
        yield dict(zip(ranges, corner))
    edges = {name: itertools.cycle(rng.permutation(_edges(*ends))) for name, ends in ranges.items()}
    while True:
        yield {name: int(next(edges[name])) for name in ranges}
        yield {name: int(rng.integers(*ends, endpoint=True)) for name, ends in ranges.items()}


def _make(recipe: Recipe, sizes: Sizes, rng: np.random.Generator) -> np.ndarray:
    if callable(recipe):
        return np.asarray(recipe(rng, dict(sizes)))
    dtype, axes, (low, high) = recipe
    if unknown := [axis for axis in axes if isinstance(axis, str) and axis not in sizes]:
        raise InvalidArgumentError(f"the size {unknown[0]} has no range in `sizes`")
    shape = [sizes[axis] if isinstance(axis, str) else axis for axis in axes]
    if "float" in np.dtype(dtype).name:
        return np.asarray(rng.uniform(low, high, shape)).astype(dtype)
    return np.asarray(rng.integers(int(low), int(high), shape, dtype, endpoint=True))


def _difference(name: str, actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float) -> str | None:
    if actual.shape != expected.shape:
        return f"{name} has the shape {actual.shape} but the reference's has {expected.shape}"
    if "float" in actual.dtype.name:
        same = np.isclose(actual.astype(float), expected.astype(float), rtol, atol, equal_nan=True)
    else:
        same = actual == expected
    if same.all():
        return None
    at = tuple(map(int, np.unravel_index(np.argmin(same), same.shape)))
    return f"{name}{list(at)} is {actual[at]} but the reference's is {expected[at]}"


@dataclass
class _Checker:
    operator: Operator
    reference: Callable[..., Any]
    recipes: Mapping[str, Recipe]
    rtol: float
    atol: float

    def attempt(self, sizes: Sizes, attributes: dict[str, Any], seed: list[int]) -> OperatorReport:
        rng = np.random.default_rng(seed)
        inputs = {name: _make(recipe, sizes, rng) for name, recipe in self.recipes.items()}
        return OperatorReport(1, self._problem(inputs, attributes), sizes, attributes, inputs)

    def _problem(self, inputs: dict[str, np.ndarray], attributes: dict[str, Any]) -> str | None:
        op = self.operator
        ours, theirs = ({name: array.copy() for name, array in inputs.items()} for _ in range(2))
        expected = as_results(
            self.reference(*map(theirs.get, op.inputs), **attributes), op.results, "reference"
        )
        try:
            actual = as_results(op(**ours, **attributes), op.results, op.name)
        except Error as error:
            return str(error)
        for name, array in inputs.items():
            if name not in op.updates and ours[name].tobytes() != array.tobytes():
                return f"it wrote to {name}, which it does not declare that it updates"
        pairs = [(f"result {i}", *pair) for i, pair in enumerate(zip(actual, expected))]
        pairs += [(name, ours[name], theirs[name]) for name in inputs]
        found = (_difference(name, a, np.asarray(b), self.rtol, self.atol) for name, a, b in pairs)
        return next(filter(None, found), None)

    def shrink(self, failure: OperatorReport, lows: Sizes, seed: list[int]) -> OperatorReport:
        """Lowers one size at a time, for as long as some case still fails."""
        while True:
            smaller = (
                self.attempt(failure.sizes | {name: candidate}, failure.attributes, [*seed, retry])
                for name, size in failure.sizes.items()
                for candidate in _below(lows[name], size)
                for retry in range(3)
            )
            next_failure = next((report for report in smaller if not report), None)
            if next_failure is None:
                return failure
            failure = next_failure


def _below(low: int, size: int) -> list[int]:
    halves = (size - (size >> shift) for shift in range(1, size.bit_length()))
    return sorted(n for n in {*range(low, low + 17), *_edges(low, size), *halves} if low <= n < size)


def check_operator(
    operator: Operator,
    reference: Callable[..., Any],
    inputs: Mapping[str, Recipe],
    sizes: Mapping[str, tuple[int, int]],
    *,
    attributes: Mapping[str, Sequence[Any]] | None = None,
    cases: int = 100,
    seed: int = 0,
    rtol: float = 1e-5,
    atol: float = 1e-6,
) -> OperatorReport:
    """Runs an operator and a reference function on the same seeded cases, edge sizes first.

    `reference` is called as the operator is: it writes to the updated inputs and returns the results. An
    input is `(dtype, shape, (low, high))`, or a function of a random generator and the sizes. `sizes` has the
    range of each name in the shapes, and `attributes` the values to choose among. Ranges include both ends.
    """
    if unknown := inputs.keys() - set(operator.inputs):
        raise InvalidArgumentError(f"{operator!r} has no input {min(unknown)}")
    for name, (low, high) in sizes.items():
        if not 0 <= low <= high:
            raise InvalidArgumentError(f"the range of {name} must rise from 0 or more but is {(low, high)}")
    if cases < 1:
        raise InvalidArgumentError(f"cases must be 1 or more but is {cases}")
    checker = _Checker(operator, reference, inputs, rtol, atol)
    rng = np.random.default_rng(seed)
    for case, chosen in zip(range(cases), _sizes_to_try(sizes, rng)):
        settings = {name: pool[int(rng.integers(len(pool)))] for name, pool in (attributes or {}).items()}
        if not (report := checker.attempt(chosen, settings, [seed, case])):
            lows = {name: low for name, (low, _) in sizes.items()}
            return replace(checker.shrink(report, lows, [seed, case]), cases=case + 1)
    return OperatorReport(cases)
