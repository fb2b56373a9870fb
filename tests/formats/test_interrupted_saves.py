"""A save that is killed at each of its steps, and writes that fall at each step of a load."""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorgraft as tg


def version(number):
    """Both the model file and its data file hold the number."""
    b = tg.Builder()
    b.output("small", b.constant(np.float32(number)))
    b.output("large", b.constant(np.full(1000, number, np.float32)))
    return b.graph


def version_in(graph):
    (number,) = np.unique(np.hstack(list(tg.Session(graph, threads=1).run({}).values())))
    return number


def set_hook(function):
    global _kept_alive
    _kept_alive = function and ctypes.CFUNCTYPE(None)(function)
    ctypes.c_void_p.in_dll(ctypes.CDLL(None), "hook").value = ctypes.cast(_kept_alive, ctypes.c_void_p).value


def at_call(index, action):
    calls = itertools.count()

    def hook():
        if next(calls) == index:
            action()

    set_hook(hook)


def kill_at_each_step():
    for external_data in (False, True):
        found = []
        for step in itertools.count():
            version(1).save("model.onnx", external_data=external_data)
            if os.fork() == 0:
                at_call(step, lambda: os.kill(os.getpid(), signal.SIGKILL))
                version(2).save("model.onnx", external_data=external_data)
                os._exit(0)
            _, status = os.wait()
            for temporary in Path().glob("*.tmp"):
                temporary.unlink()
            found.append(version_in("model.onnx"))
            for file in Path().iterdir():
                file.unlink()
            if not os.WIFSIGNALED(status):
                break
        assert found == sorted(found)
        assert found[:3] == [1, 1, 1]
        assert found[-2:] == [2, 2]


def save_at_each_step_of_a_load():
    found = []
    for step in range(3):
        version(1).save("model.onnx", external_data=True)
        at_call(step, lambda: version(2).save("model.onnx", external_data=True))
        graph = tg.load("model.onnx")
        set_hook(None)
        found.append(version_in(graph))
    # A load opens two files.
    assert found == [2, 2, 1]


def layer(number):
    """Large enough to be mapped, with a weight that is packed and one that is not."""
    b = tg.Builder()
    x = b.input("x", "float32", [1, 512])
    b.output("y", x @ np.full((512, 1024), number, np.float32) + np.full(1024, number, np.float32))
    return b.graph


def write_in_place_during_a_load():
    """The model's file is mapped when its data file is opened, and its weights when the snapshot is."""
    feeds = {"x": np.ones((1, 512), np.float32)}
    padding = b"\x32\x80\x80\x80\x01" + bytes(2**21)  # A doc_string.
    for make in (tg.Session, lambda path: tg.Session(tg.load(path))):
        for step in range(3):
            for name in ("model.onnx", "model.onnx.data"):
                layer(1).save("model.onnx", external_data=True)
                Path("model.onnx").write_bytes(Path("model.onnx").read_bytes() + padding)
                at_call(step, lambda name=name: os.truncate(name, 0))
                with pytest.raises(tg.InvalidModelError, match=f"{name} is empty"):
                    make("model.onnx")
                set_hook(None)
                for file in Path().iterdir():
                    file.unlink()
        for step in range(2):
            layer(1).save("model.onnx")
            at_call(step, lambda: Path("model.onnx").write_bytes(layer(2).to_bytes()))
            session = make("model.onnx")
            set_hook(None)
            assert (session.run(feeds)["y"] == 2 * 513).all()


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    library = tmp_path_factory.mktemp("hooks") / "hooks.so"
    source = Path(__file__).with_name("file_call_hooks.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.mark.parametrize(
    "scenario", [kill_at_each_step, save_at_each_step_of_a_load, write_in_place_during_a_load]
)
def test_a_model_never_meets_the_data_of_another(scenario, hooks, tmp_path):
    environment = os.environ | {"LD_PRELOAD": str(hooks), "PYTHONPATH": str(Path(tg.__file__).parents[1])}
    subprocess.run([sys.executable, __file__, scenario.__name__], cwd=tmp_path, env=environment, check=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
