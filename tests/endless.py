"""A model that runs for as long as it is told to, and signals, for tests that stop a run."""

import contextlib
import signal

import numpy as np
import pytest

from harness import parse_model

FOREVER = {"trips": np.array(2**62)}
BRIEF = {"trips": np.array(3)}


def counting_model():
    return parse_model(
        """g (int64 trips) => (float[1] total) {
            total = Loop(trips, , zero) <body = step (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
                on = Identity(go)
                b = Add(a, one)
            }>
        }""",
        zero=np.float32([0]),
        one=np.float32([1]),
    )


@contextlib.contextmanager
def signals_calling(handler):
    """Calls the handler whenever the process has used a little more CPU time."""
    previous = signal.signal(signal.SIGVTALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@contextlib.contextmanager
def stopped_by_a_signal():
    def interrupt():
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), signals_calling(interrupt):
        yield
