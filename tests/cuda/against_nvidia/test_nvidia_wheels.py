"""What NVIDIA's own wheels can check without a GPU. `make test-cuda` installs them."""

import ctypes
import json
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

import tensorgraft as tg
from cuda.on_stand_in import on_stand_in
from tensorgraft import _native

ROOT = Path(__file__).parents[3]
WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"


def test_our_declarations_are_nvidias(tmp_path):
    source, program = Path(__file__).with_name("declarations.cpp"), tmp_path / "declarations"
    folders = ["-I", ROOT / "src", "-isystem", WHEELS / "include"]
    subprocess.run(["c++", "-std=c++20", *folders, source, "-o", program], check=True)
    subprocess.run([program], check=True)


@on_stand_in(libraries=["driver"])
def test_the_wheels_are_found_and_have_every_function(cuda):
    os.environ["CUDA_HOME"] = "/nowhere"
    assert next(device for device in tg.devices() if device.name == "cuda:0").is_usable
    loaded = Path("/proc/self/maps").read_text()
    for name in ("libnvrtc.so.13", "libnvrtc-builtins.so.13.0", "libcublasLt.so.13"):
        assert str((WHEELS / "lib" / name).resolve()) in loaded


def test_cublas_takes_attributes_of_the_sizes_that_the_stand_in_asks_for():
    """Its descriptors need no GPU."""
    library = ctypes.CDLL(WHEELS / "lib/libcublasLt.so.13")
    stand_in = (ROOT / "tests/cuda/stand_in/cublas_lt.cpp").read_text()
    sixteen = ctypes.c_int64(16)
    for kind, arguments in {
        "MatmulDesc": (68, 0),
        "MatrixLayout": (0, sixteen, sixteen, sixteen),
        "MatmulPreference": (),
    }.items():
        descriptor = ctypes.c_void_p()
        assert getattr(library, f"cublasLt{kind}Create")(ctypes.byref(descriptor), *arguments) == 0
        table = re.search(rf"int cublasLt{kind}SetAttribute.*?(\{{\{{.*?\}}\}})", stand_in, re.DOTALL)[1]
        setter = getattr(library, f"cublasLt{kind}SetAttribute")
        for attribute, size in (map(int, pair) for pair in re.findall(r"(\d+), (\d+)", table)):
            value = ctypes.byref(ctypes.c_int64(1))
            assert setter(descriptor, attribute, value, ctypes.c_size_t(size)) == 0
            assert setter(descriptor, attribute, value, ctypes.c_size_t(12 - size)) != 0


def checks_of_the_first_device():
    with tempfile.TemporaryFile() as output:
        os.dup2(output.fileno(), 1)
        _native.run_command([b"devices", b"--check", b"--device", b"cuda", b"--json"], str)
        output.seek(0)
        return json.load(output)["checks"]


@pytest.mark.parametrize("architecture", [75, 90, 120])
@on_stand_in(seconds=1800, libraries=["driver", "cublas"])
def test_nvrtc_compiles_every_kernel(cuda, architecture):
    cuda.set(architecture=architecture)
    # The stand-in runs no kernel, so results differ.
    assert [
        check for check in checks_of_the_first_device() if check["outcome"] not in ("agrees", "differs")
    ] == []
    calls = cuda.calls()
    launched = {call.split()[1] for call in calls if call.startswith("cuLaunchKernel")}
    files = (ROOT / "src/gpu/kernels").glob("*.cl")
    assert launched == {
        f"tensorgraft_{file.stem}" for file in files if re.search("^KERNEL", file.read_text(), re.M)
    }
    assert {"cublasLtMatmul f32", "cublasLtMatmul f16", "cuGraphLaunch"} <= set(calls)
