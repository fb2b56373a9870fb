"""The device among threads and processes: its cache on disk, its errors, and stopping."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from on_device import DEVICE, run_program

import tensorgraft as tg
from harness import assert_close, parse_model, random

START = """
import os, sys, numpy as np, tensorgraft as tg
from harness import parse_model
from tensorgraft import _native
model, feeds = parse_model("g (float[3] x) => (y) { y = Neg(x) }"), {"x": np.float32([1, 2, 3])}
"""
COMPILE = (
    START
    + """
assert tg.Session(model, device="opencl").run(feeds)["y"].tolist() == [-1, -2, -3]
print(_native.device_counts("opencl")["compilations"])"""
)


def compilations(cache):
    return int(run_program(COMPILE, XDG_CACHE_HOME=str(cache)))


def test_processes_share_the_cache_and_mend_it(tmp_path):
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(compilations, [tmp_path] * 3)) == 1
    (entry,) = (tmp_path / "tensorgraft/kernels").iterdir()
    assert compilations(tmp_path) == 0
    whole = entry.read_bytes()
    for damaged in (whole[:-100], whole[:-1] + bytes([whole[-1] ^ 1]), b""):
        entry.write_bytes(damaged)
        assert compilations(tmp_path) == 1
    assert compilations(tmp_path) == 0


def test_a_cache_that_others_can_write_is_not_used(tmp_path):
    assert compilations(tmp_path) == 1
    (tmp_path / "tensorgraft/kernels").chmod(0o777)
    assert compilations(tmp_path) == 1


def test_a_cache_that_cannot_be_made_does_no_harm(tmp_path):
    (tmp_path / "tensorgraft").write_text("in the way")
    assert compilations(tmp_path) == 1


def test_a_forked_child_is_told_to_spawn():
    program = (
        START
        + """
session = tg.Session(model, device="opencl")
session.run(feeds)
if os.fork() == 0:
    for attempt in (lambda: session.run(feeds), lambda: tg.Session(model, device="opencl")):
        try:
            attempt()
        except tg.Error as error:
            print(error, flush=True)
    del session
    assert tg.Session(model).run(feeds)["y"][0] == -1
    os._exit(0)
assert os.wait()[1] == 0
assert session.run(feeds)["y"][0] == -1"""
    )
    errors = run_program(program).splitlines()
    assert len(errors) == 2
    assert all("after a fork" in error and "'spawn'" in error for error in errors)


def test_without_a_driver_the_cpu_does_not_stand_in(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        run_program(COMPILE, OCL_ICD_VENDORS=str(tmp_path))
    assert "OpenCL has no device; install" in capfd.readouterr().err


def test_running_out_of_memory_is_an_error_that_leaves_the_session_usable():
    text = """g (float[n,1] x) => (y) {
        t = Transpose(x)  square = Add(x, t)  y = ReduceMax<keepdims=0>(square) }"""
    session = tg.Session(parse_model(text), device=DEVICE)
    with pytest.raises(tg.Error, match="opencl:0 is out of memory.*smaller batch"):
        session.run({"x": np.ones((400_000, 1), np.float32)})
    assert session.run({"x": np.float32([[1], [4]])})["y"] == 8


def test_a_timeout_ends_the_wait_for_the_device():
    model = parse_model("g (float[n,n] x) => (y) { y = MatMul(x, x) }")
    session = tg.Session(model, device=DEVICE)
    large, small = {"x": random(1500, 1500)}, {"x": np.eye(70, dtype=np.float32)}
    session.run(large)
    with pytest.raises(tg.TimeLimitError):
        session.run(large, timeout=0.02)
    assert_close(session.run(small)["y"], small["x"])


def test_threads_share_a_session():
    w = random(32, 32)
    model = parse_model("g (float[n,32] x) => (y) { p = MatMul(x, w)  y = Tanh(p) }", w=w)
    session = tg.Session(model, device=DEVICE)

    def check(seed):
        x = random(10 + seed % 5, 32, seed=seed)
        assert_close(
            session.run({"x": x})["y"], np.tanh(x.astype(np.float64) @ w).astype(np.float32), 1e-4, 1e-4
        )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(200)))
