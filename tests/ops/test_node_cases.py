"""Every node test of the onnx package, on both engines and split across two devices."""

from pathlib import Path

import pytest
from node_cases import case_names, load_case

import tensorgraft as tg
from harness import BFLOAT16_TOLERANCE, ENGINES, assert_close
from tensorgraft import backend

LEAST_PASS_RATE = 0.97


def read_known_failures():
    """The reasons by case and engine, and the cases that may pass by chance."""
    reasons, by_chance = {}, set()
    for line in Path(__file__).with_name("known_failures.txt").read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            test, _, reason = line.partition(":")
            name, _, only = test.strip().rstrip("?]").partition("[")
            reasons |= {(name, engine): reason.strip() for engine in ([only] if only else ENGINES)}
            if test.endswith("?"):
                by_chance.add(name)
    return reasons, by_chance


KNOWN_FAILURES, BY_CHANCE = read_known_failures()


def expected_failure(name, reason):
    if name in BY_CHANCE:
        # Another draw is excused, but an error is not.
        return pytest.mark.xfail(reason=reason, strict=False, raises=AssertionError)
    return pytest.mark.xfail(reason=reason, strict=True)


def parameters():
    for name in case_names():
        for engine in (*ENGINES, "split"):
            reason = KNOWN_FAILURES.get((name, engine.replace("split", "tuned")))
            marks = [] if reason is None else [expected_failure(name, reason)]
            yield pytest.param(name, engine, marks=marks, id=f"{name}-{engine}")


@pytest.mark.parametrize(("name", "engine"), list(parameters()))
def test_case(name, engine):
    case = load_case(name)
    if engine == "split":
        prepared = backend.BackendRep(tg.Session(case.model, device="test"))
    else:
        prepared = backend.prepare(case.model, engine=engine)
    for inputs, outputs in case.data_sets:
        for index, (actual, expected) in enumerate(zip(prepared.run(inputs), outputs, strict=True)):
            # The onnx package's own runner allows bfloat16 the same two units in the last place.
            is_bfloat16 = str(getattr(expected, "dtype", "")) == "bfloat16"
            rtol = max(case.rtol, BFLOAT16_TOLERANCE) if is_bfloat16 else case.rtol
            assert_close(actual, expected, rtol, case.atol, f"output {index}")


def test_known_failures_are_real_cases_with_reasons():
    names = set(case_names())
    for (name, engine), reason in KNOWN_FAILURES.items():
        assert name in names, f"onnx has no {name}"
        assert engine in ENGINES, f"{name} names the engine {engine}"
        assert reason, f"{name} needs a reason"


def test_pass_rate():
    """Any failure outside the list breaks the run, so the list gives the rate."""
    failing = {name for name, _ in KNOWN_FAILURES}
    assert 1 - len(failing) / len(case_names()) >= LEAST_PASS_RATE
