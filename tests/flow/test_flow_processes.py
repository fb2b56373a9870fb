import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from flow_deadline import PATIENCE, deadline, is_running, wait_until  # noqa: F401

import tensorgraft as tg
from tensorgraft import flow


def shared_mappings():
    return Path("/proc/self/maps").read_text().count("memfd:tensorgraft")


@flow.stage(where="process")
def evaluate(function):
    return function()


def test_large_arrays_lie_in_shared_memory_which_is_freed():
    @flow.stage(where="process", replicas=2)
    def double(items):
        return {name: 2 * item for name, item in items.items()}

    large = np.arange(100_001, dtype=np.float32)
    items = {
        "large": large,
        "column": np.ones((300, 300)).T,
        "gaps": large[::2],
        "text": b"x" * 70_000,
        "n": 1,
    }
    with flow.Pipeline(double) as pipeline:
        descriptors = len(os.listdir("/proc/self/fd"))
        results = list(pipeline.map([items] * 6))
        assert shared_mappings() == 6
        assert len(os.listdir("/proc/self/fd")) <= descriptors
        for name, item in items.items():
            np.testing.assert_array_equal(results[5][name], 2 * item)
        assert results[0]["large"].flags.writeable
        del results
        wait_until(lambda: shared_mappings() == 0)


def test_failures_and_generators_cross_the_boundary():
    class Awkward(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} and {b}")

    def awkward():
        raise Awkward(1, 2)

    def half_done():
        yield 1
        raise KeyError("late")

    lock = threading.Lock()
    with flow.Pipeline(evaluate) as pipeline:
        requests = [awkward, threading.Lock, lambda: lock, half_done, os.getpid]
        odd, unsendable, unsent, one, late, pid = pipeline.map(requests, return_errors=True)
        assert "raise Awkward(1, 2)" in str(odd) and odd.stage == "evaluate"
        assert "pickle" in str(unsendable) and "pickle" in str(unsent)
        assert one == 1 and isinstance(late.__cause__, KeyError)
        endless = pipeline.map([lambda: (x for x in itertools.count())])
        assert list(itertools.islice(endless, 3)) == [0, 1, 2]
        endless.close()
        assert list(pipeline.map([os.getpid])) == [pid] != [os.getpid()]
    assert not is_running(pid)


def test_a_killed_worker_fails_its_request_and_is_restarted():
    with flow.Pipeline(evaluate) as pipeline:
        requests = [os.getpid, lambda: os.kill(os.getpid(), signal.SIGKILL), os.getpid]
        first, killed, second = pipeline.map(requests, return_errors=True)
        assert "'evaluate' failed on request 2: its worker was killed by signal 9" in str(killed)
        os.kill(second, signal.SIGKILL)
        os.waitid(os.P_PID, second, os.WEXITED | os.WNOWAIT)
        (third,) = pipeline.map([os.getpid])
        assert len({first, second, third}) == 3


def test_a_stuck_worker_is_replaced():
    with flow.Pipeline(evaluate, placement={"default": {"timeout": 2}}) as pipeline:
        stuck, fine = pipeline.map([lambda: time.sleep(3600), int], return_errors=True)
    assert "did not answer in 2 s" in str(stuck) and fine == 0


@pytest.mark.parametrize(
    ("ending", "own_session"),
    [("timeout", False), ("timeout", True), ("close", False), ("close", True), ("kill", False)],
)
def test_a_worker_takes_its_subprocesses_with_it(ending, own_session):
    def start_grandchild():
        command = ["sh", "-c", "sleep 600 & echo $!; wait"]
        shell = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=own_session)
        return os.getpid(), shell.pid, int(shell.stdout.readline())

    with flow.Pipeline(evaluate, placement={"default": {"timeout": 2}}) as pipeline:
        (family,) = pipeline.map([start_grandchild])
        assert all(map(is_running, family))
        if ending == "timeout":
            list(pipeline.map([lambda: time.sleep(600)], return_errors=True))
        elif ending == "kill":
            os.kill(family[0], signal.SIGKILL)
        else:
            pipeline.close()
        wait_until(lambda: not any(map(is_running, family)))


@pytest.mark.parametrize("where", ["thread", "process"])
def test_a_stage_that_cannot_start(where):
    @flow.stage(where=where)
    class Broken:
        def __init__(self):
            raise OSError("no weights")

        def __call__(self, x):
            return x

    with pytest.raises(flow.StageError, match="'Broken' failed to start: OSError: no weights"):
        flow.Pipeline(Broken())


def test_a_stage_that_cannot_be_sent():
    lock = threading.Lock()
    with pytest.raises(flow.StageError, match="cannot be sent to another process"):
        flow.Pipeline(flow.stage(lambda x: lock, where="process"))


SCRIPT = """
import dataclasses, os, subprocess, sys, time
from tensorgraft import flow

@dataclasses.dataclass
class Note:
    pids: tuple

@flow.stage(where="process")
def spin(x):
    yield Note((os.getpid(), subprocess.Popen(["sleep", "600"]).pid))
    sum(range(10**14))  # Holds the GIL.

@flow.stage
def stall(note):
    yield note
    while True:
        time.sleep(0.001)

pipeline = flow.Pipeline(lambda x: stall(spin(x)))
pipeline.feed(0)
note = pipeline.fetch()
assert isinstance(note, Note)
print(*note.pids, flush=True)
if sys.argv[1] != "None":
    pipeline.fetch()
"""


ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(tg.__file__).parents[1])}


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_a_script_leaves_nothing_behind(ending):
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, str(ending)],
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        try:
            family = script.stdout.readline().split()
            if ending:
                script.send_signal(ending)
            _, errors = script.communicate(timeout=PATIENCE)
        finally:
            script.kill()
    assert script.returncode == -(ending or 0), errors
    assert errors.endswith("KeyboardInterrupt\n") if ending == signal.SIGINT else errors == ""
    wait_until(lambda: not any(map(is_running, family)))


FORKING = """
import os, signal, sys, time
import tensorgraft as tg
from tensorgraft import flow

def make():
    return flow.Pipeline(lambda x: flow.stage(lambda _: os.getpid(), where="process")(flow.stage(abs)(x)))

pipeline = make()
(worker,) = pipeline.map([0])
if not (child := os.fork()):
    uses = [lambda: list(pipeline.map(iter([0]))), lambda: pipeline.feed(0), pipeline.fetch, pipeline.stats]
    for use in uses:
        try:
            use()
        except tg.InvalidArgumentError as error:
            assert "forked child" in str(error)
        else:
            sys.exit("no error")
    pipeline.close()
    del pipeline
    sys.exit(list(make().map([0])) == [worker])
assert os.waitpid(child, 0)[1] == 0
assert list(pipeline.map([0])) == [worker]
if not os.fork():
    sys.stdin.read()
    os._exit(0)
pipeline.feed(0)
print(worker, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_forked_child_neither_uses_the_workers_nor_ends_them_nor_keeps_them():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKING], env=ENVIRONMENT, **pipes) as script:
        worker = int(script.stdout.readline())
        wait_until(lambda: not is_running(worker))
