"""Installs the build, and uses it from outside the tree as a C++ project would."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tensorgraft as tg
from harness import parse_model
from programs import BUILD, launch, write_model

ROOT = Path(__file__).parents[2]


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it is installed, so that no path of the first place can be relied on."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "a prefix")


def test_find_package(prefix, tmp_path):
    source, build = shutil.copytree(ROOT / "examples", tmp_path / "source"), tmp_path / "build"
    output_of("cmake", "-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build, "--target", "run_model")
    model = write_model(tmp_path, parse_model("g (float[2] x) => (y) { y = Add(x, x) }"))
    assert launch(model, program=build / "run_model").stdout == "y: float32[2] 2 2\n"
    # The library's exception reaches the program's handler.
    refusal = launch("missing.onnx", program=build / "run_model")
    assert (refusal.returncode, refusal.stderr) == (2, "missing.onnx does not exist\n")


def test_the_library_defines_only_its_own_names(prefix):
    (library,) = prefix.rglob("libtensorgraft.a")
    names = output_of("nm", "--defined-only", "--extern-only", "--format=just-symbols", library).split()
    assert len(names) > 100
    assert [name for name in names if "11tensorgraft" not in name[:20]] == []


def test_the_command_and_the_notices_are_installed(prefix):
    assert output_of(prefix / "bin/tensorgraft", "--version") == f"tensorgraft {tg.__version__}\n"
    assert sorted(file.name for file in prefix.glob("share/doc/tensorgraft/*")) == ["LICENSE", "NOTICE"]
