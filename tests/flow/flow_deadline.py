"""Keeps a test of pipelines from hanging."""

import signal
import time
from pathlib import Path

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


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.005)
