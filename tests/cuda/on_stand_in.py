"""Runs a test in a process of its own, in which stand_in/ takes the place of NVIDIA's libraries."""

import ctypes
import functools
import importlib
import inspect
import multiprocessing
import os
import tempfile
import traceback
from collections import Counter

import pytest

from programs import BUILD

LIBRARIES = {"driver": "libcuda.so.1", "nvrtc": "libnvrtc.so.13", "cublas": "libcublasLt.so.13"}
LEGACY_STREAM = ctypes.c_void_p(1)


class StandIn:
    def __init__(self, libraries=tuple(LIBRARIES), **settings):
        # TensorGraft takes a library that is already loaded before any other.
        self.driver, *_ = (ctypes.CDLL(BUILD / "stand_in" / LIBRARIES[name]) for name in libraries)
        self.driver.stand_in_take.restype = ctypes.c_char_p
        self.set(**settings)

    def set(self, **settings):
        for name, value in settings.items():
            self.driver.stand_in_set(name.encode(), ctypes.c_int64(value))

    def fail(self, function, status=999, skip=0):
        """Fails one call of that function, after so many others."""
        self.driver.stand_in_fail(function.encode(), skip, status)

    def _take(self, which):
        return self.driver.stand_in_take(which).decode().split("\n")[1:]

    def calls(self):
        """Those since it was last asked, each with its details."""
        return self._take(b"calls")

    def counts(self):
        return Counter(call.split()[0] for call in self.calls())

    def handles(self):
        return Counter(self._take(b"handles"))

    def check(self):
        broken = self._take(b"broken")
        assert not broken, f"these rules were broken: {sorted(set(broken))}"

    def call(self, function, *arguments):
        """As another library would call the driver, on the first device."""
        context = ctypes.c_void_p()
        assert self.driver.cuInit(0) == self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 100) == 0
        self.driver.cuCtxPushCurrent_v2(context)
        assert getattr(self.driver, function)(*arguments) == 0
        self.driver.cuCtxPopCurrent_v2(ctypes.byref(context))


def in_fork(work):
    """Whether `work` returns in a child."""
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _run(module, name, settings, arguments, connection):
    try:
        with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
            cuda = StandIn(**settings)
            getattr(importlib.import_module(module), name).body(cuda, **arguments)
            cuda.check()
        connection.send(None)
    except BaseException:
        connection.send(traceback.format_exc())


def on_stand_in(seconds=120, **settings):
    """The test's first parameter gets the StandIn. It fails if it breaks one of NVIDIA's rules."""

    def decorate(body):
        @functools.wraps(body)
        def test(**arguments):
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["onnx", "pytest", "tensorgraft"])
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_run, args=(body.__module__, body.__name__, settings, arguments, theirs)
            )
            process.start()
            theirs.close()
            try:
                failure = ours.recv() if ours.poll(seconds) else "it hangs"
            except EOFError:
                failure = "it crashed"
            finally:
                process.kill()
                process.join()
            if failure:
                pytest.fail(failure, pytrace=False)

        test.body = body
        test.__signature__ = inspect.Signature(list(inspect.signature(body).parameters.values())[1:])
        return test

    return decorate
