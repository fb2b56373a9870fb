"""The launcher and install(). They change how a process imports, so each test has its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import onnx
import pytest

import tensorgraft as tg
from harness import parse_model, random

LAUNCH = ("-m", "tensorgraft.compat")
WHOSE = "import onnxruntime; print(onnxruntime.InferenceSession.__module__.split('.')[0])"
INSTALL = "import tensorgraft.compat.onnxruntime as ours; ours.install()\n"


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder that has script.py and model.onnx, and `site` on its path."""
    model = parse_model("g (float[2, 32] x) => (float[2, 8] y) { y = MatMul(x, w) }", w=random(32, 8))
    del model.opset_import[1:]
    onnx.save(model, tmp_path / "model.onnx")
    path = os.pathsep.join([str(Path(tg.__file__).parents[1]), str(tmp_path / "site")])

    def run(*arguments, script="", status=0):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        environment = os.environ | {"PYTHONPATH": path}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_every_package_is_answered_with_the_adapters_own_modules(python):
    script = """
        import importlib, sys
        assert "numpy" not in sys.modules
        for name in ["onnxruntime", "onnxruntime.capi.onnxruntime_pybind11_state", "ge.es.graph_builder",
                     "ge", "auto_optimizer.graph_refactor.onnx.graph", "dataflow.flow_func", "paddle.device",
                     "fastdeploy.model_executor.ops.xpu"]:
            module = importlib.import_module(name)
            assert module is importlib.import_module("tensorgraft.compat." + name), name
            assert module.__spec__.name == module.__name__ == "tensorgraft.compat." + name
        assert importlib.util.find_spec("ge.absent") is None
    """
    python(*LAUNCH, "script.py", script=script)


def test_the_script_runs_as_python_would_run_it(python):
    script = """
        import sys
        print(__name__, __file__, sys.argv, sys.path[0], sys.flags.optimize, sys.warnoptions)
        raise KeyError("mine")
    """
    arguments = ("script.py", "--only", "a b", "--", "-h")
    plain = python("-W", "ignore", "-O", *arguments, script=script, status=1)
    ours = python("-W", "ignore", "-Om", "tensorgraft.compat", *arguments, script=script, status=1)
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)


@pytest.mark.parametrize("program", [("-m", "script"), ("-c", WHOSE)])
def test_a_module_or_a_command_can_be_launched(python, program):
    assert python(*LAUNCH, *program, script=WHOSE).stdout == "tensorgraft\n"


@pytest.mark.parametrize("is_launched", [True, False])
def test_child_processes_get_the_adapter(python, is_launched):
    script = textwrap.dedent(f"""
        import multiprocessing, subprocess, sys
        if __name__ == "__main__":
            {"" if is_launched else INSTALL.strip()}
            subprocess.run([sys.executable, "-c", {WHOSE!r}], check=True)
            child = multiprocessing.get_context("spawn").Process(target=exec, args=({WHOSE!r},))
            child.start()
            child.join()
    """)
    done = python(*LAUNCH * is_launched, "script.py", script=script)
    assert done.stdout.split() == ["tensorgraft"] * 2


def test_nothing_is_replaced_unasked(python):
    script = f"""
        import importlib.util, os
        before = dict(os.environ)
        from tensorgraft.compat import dataflow, fastdeploy, ge, onnxruntime
        assert os.environ == before and importlib.util.find_spec("ge") is None
        for adapter in (ge, ge, dataflow, fastdeploy):
            adapter.install()
        import acl, dataflow, fastdeploy, ge, paddle
        {WHOSE}
    """
    assert python("script.py", script=script).stdout == "onnxruntime\n"
    assert python(*LAUNCH, "--only", "ge,paddle", "-c", f"import ge; {WHOSE}").stdout == "onnxruntime\n"


def test_submodules_that_we_lack_are_the_real_ones(python):
    script = """
        import numpy as np, onnxruntime as ort
        from onnxruntime import quantization
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
        import onnxruntime.quantization.calibrate

        assert onnxruntime is ort and ort.quantization is quantization
        assert quantization.__name__ == "onnxruntime.quantization"
        feeds = {"x": np.linspace(-1, 1, 64, dtype="f").reshape(2, 32)}

        class Reader(quantization.CalibrationDataReader):
            batches = iter([feeds])
            def get_next(self):
                return next(self.batches, None)

        quantization.quantize_static("model.onnx", "small.onnx", Reader())
        exact, small = (ort.InferenceSession(n).run(None, feeds)[0] for n in ("model.onnx", "small.onnx"))
        assert 0 < abs(exact - small).max() < 0.05 * abs(exact).max()
        print(ort.InferenceSession.__module__.split(".")[0])
    """
    assert python(*LAUNCH, "script.py", script=script).stdout == "tensorgraft\n"


def test_compare_still_asks_the_real_onnxruntime(python):
    script = """
        import tensorgraft as tg
        import tensorgraft.compat.onnxruntime as ours
        ours.InferenceSession = None
        assert tg.compare("model.onnx", "model.onnx", engines=("onnxruntime", "tuned"))
        import onnxruntime
        assert onnxruntime is ours
    """
    python(*LAUNCH, "script.py", script=script)


def test_a_late_install_warns_and_takes_over(python):
    done = python("-c", f"import onnxruntime\n{INSTALL}{WHOSE}")
    assert done.stdout == "tensorgraft\n"
    assert "<string>:2: UserWarning: onnxruntime was imported before install()" in done.stderr


def test_the_users_sitecustomize_still_runs(python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("mark = 7")
    assert python(*LAUNCH, "-c", "import sitecustomize; print(sitecustomize.mark)").stdout == "7\n"


def test_a_python_without_tensorgraft_warns_and_keeps_its_own(python):
    done = python(*LAUNCH, "-c", f"import sys; sys.modules['tensorgraft'] = None; {WHOSE}")
    assert done.stdout == "onnxruntime\n"
    assert "onnxruntime is not replaced" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a script"),
        (("absent.py",), "No such file"),
        (("--only", "torch", "script.py"), "'torch' has no adapter"),
        (("-I", "script.py"), "Python's own options go before"),
    ],
)
def test_a_bad_command_line_is_explained(python, arguments, message):
    assert message in python(*LAUNCH, *arguments, status=2).stderr
