"""What the tests of the GPU back end share."""

import os
import subprocess
import sys

import tensorgraft as tg
from harness import assert_close, run
from tensorgraft import _native

DEVICE = "opencl"


def work_of(session, feeds):
    """The type and the device of each step, without the transfers."""
    steps = session.profile(feeds).steps
    return [(step.type, step.device) for step in steps if not step.type.startswith("(")]


def counted(work):
    """What the call asks of the driver."""
    before = _native.device_counts(DEVICE)
    work()
    return {name: count - before[name] for name, count in _native.device_counts(DEVICE).items()}


def check_on_device(model, feeds, expected=None, tolerance=1e-4, **options):
    """Every step must run on the device. Two runs must give `expected`, by default the reference's."""
    if expected is None:
        expected = run(model, feeds, "reference")
    session = tg.Session(model, device=DEVICE, **options)
    for _ in range(2):
        assert_close(list(session.run(feeds).values()), expected, tolerance, tolerance)
    work = work_of(session, feeds)
    assert {device for _, device in work} == {DEVICE}, work
    return session


def run_program(text, *arguments, **environment):
    """What a new interpreter prints, which must succeed."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    command = [sys.executable, "-c", text, *map(str, arguments)]
    return subprocess.check_output(command, env=variables, text=True, timeout=600)
