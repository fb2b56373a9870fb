"""Keeps a test of pipelines from hanging."""

import signal
import time

import pytest

PATIENCE = 60


@pytest.fixture(autouse=True)
def deadline():
    def expire(*_):
        pytest.fail("the test hung")

    previous = signal.signal(signal.SIGALRM, expire)
    signal.alarm(2 * PATIENCE)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.005)
