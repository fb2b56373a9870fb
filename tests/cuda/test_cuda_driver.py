"""The host's side of CUDA, against the stand-in.

Its kernels do nothing, so only copies and cuBLASLt's products give numbers to check.
"""

import gc
import json
import os
import re
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensorgraft as tg
from cuda.on_stand_in import in_fork, on_stand_in
from harness import parse_model, random
from programs import BUILD, launch
from tensorgraft import _native

# The least that cuBLASLt is given.
SIZE = 256
W, BIAS, X = random(SIZE, SIZE, seed=1), random(SIZE), random(SIZE, SIZE)
PRODUCTS = parse_model(
    f"g (float[n,{SIZE}] x) => (float[n,{SIZE}] y) {{ p = MatMul(x, w) h = Add(p, bias) y = MatMul(h, h) }}",
    w=W,
    bias=BIAS,
)
LAYER = parse_model(
    f"g (float[n,{SIZE}] x) => (float[n,{SIZE}] y, float[n,{SIZE}] z) {{"
    "p = MatMul(x, w) y = Add(p, bias) s = Softmax(y) z = Tanh(s) }",
    w=W,
    bias=BIAS,
)


def assert_near(got, want):
    assert got.shape == want.shape and np.abs(got - want).max() <= 1e-5 * np.abs(want).max()


def squared(x):
    hidden = x.astype(np.float64) @ W + BIAS
    return hidden @ hidden


def counted(work):
    before = _native.device_counts("cuda")
    work()
    return {name: count - before[name] for name, count in _native.device_counts("cuda").items()}


@on_stand_in()
def test_only_a_device_that_is_used_gets_a_context(cuda):
    tg.Session(LAYER).run({"x": X})
    assert cuda.calls() == []
    listed = [device for device in tg.devices() if device.name.startswith("cuda")]
    assert listed == [tg.DeviceInfo(f"cuda:{i}", f"Stand-in {i}", 2**30, None) for i in range(2)]
    assert cuda.handles() == {}
    assert tg.DeviceTensor(X, "cuda:1").device == "cuda:1"
    assert cuda.handles()["context"] == 1


@on_stand_in()
def test_a_second_run_is_one_graph_and_one_wait(cuda):
    session = tg.Session(LAYER, device="cuda")
    session.run({"x": X})
    first = cuda.counts()
    assert first["cuLaunchKernel"] > 0 and first["cublasLtMatmul"] == 1 and first["cuGraphLaunch"] == 0
    usual = {"launches": 1, "uploads": 1, "downloads": 2, "allocations": 0, "waits": 1, "compilations": 0}
    assert counted(lambda: session.run({"x": X})) == usual
    assert cuda.counts()["cuGraphInstantiateWithFlags"] == 1

    assert_near(session.run({"x": 2 * X})["y"], 2.0 * X @ W + BIAS)
    calls = cuda.counts()
    assert {
        name: calls[name] for name in calls if not re.match("cuCtxP|cuThread|cuEvent|cuDeviceGet", name)
    } == {
        "cuMemcpyHtoDAsync_v2": 1,
        "cuGraphLaunch": 1,
        "cuMemcpyDtoHAsync_v2": 2,
    }


@on_stand_in()
def test_few_graphs_are_kept_and_all_are_freed(cuda):
    session = tg.Session(PRODUCTS, device="cuda")
    cuda.set(skips_arithmetic=1)
    feeds = [tg.DeviceTensor(X, "cuda") for _ in range(40)]
    for x in feeds * 2:
        session.run({"x": x})
    assert cuda.handles()["executable"] == 0
    for x in feeds:
        session.run({"x": x})
        session.run({"x": x})
    assert cuda.handles()["executable"] == 16
    del session
    assert not cuda.handles().keys() & {"executable", "graph", "matmul", "layout", "preference", "program"}


@on_stand_in(spoils_captures=1)
def test_work_that_cannot_be_captured_is_still_done(cuda):
    session = tg.Session(PRODUCTS, device="cuda")
    for scale in range(1, 7):
        assert_near(session.run({"x": scale * X})["y"], squared(scale * X))
    calls = cuda.counts()
    assert (calls["cuStreamBeginCapture_v2"], calls["cuGraphLaunch"]) == (3, 0)


@on_stand_in()
def test_threads_share_a_session(cuda):
    session = tg.Session(PRODUCTS, device="cuda")

    def work(seed):
        for turn in range(4):
            x = random(SIZE, SIZE, seed=10 * seed + turn)
            assert_near(session.run({"x": x})["y"], squared(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("count", [0, 1, 2**20 + 3, 17 * 2**20 + 1])
@on_stand_in()
def test_copies_of_any_size_pin_little_memory(cuda, count):
    values = np.arange(count, dtype=np.int32)
    np.testing.assert_array_equal(tg.DeviceTensor(values, "cuda").numpy(), values)
    assert cuda.counts()["cuMemHostAlloc"] <= 16


@pytest.mark.parametrize(
    ("text", "shapes", "formula"),
    [
        ("y = MatMul(a, b)", [(258, 272), (272, 288)], lambda a, b: a @ b),
        ("y = Gemm<transA=1, alpha=0.5>(a, b)", [(272, 258), (272, 288)], lambda a, b: 0.5 * a.T @ b),
        ("y = Gemm<transB=1>(a, b)", [(258, 272), (288, 272)], lambda a, b: a @ b.T),
        ("y = MatMul(a, b)", [(2, 258, 272), (2, 272, 288)], lambda a, b: a @ b),
        ("y = MatMul(a, b)", [(258, 272), (2, 272, 288)], lambda a, b: a @ b),
        ("s = Slice(a, one, end, one) y = MatMul(s, w)", [(258, 257), (1,)], lambda a, b: a[:, 1:] @ W),
        (
            "p = MatMul(a, w) q = Add(p, bias) y = Add(q, b)",
            [(258, SIZE), (258, SIZE)],
            lambda a, b: a @ W + BIAS + b,
        ),
    ],
    ids=["plain", "a turned", "b turned", "batch", "broadcast", "unaligned", "bias and addend"],
)
def test_products_are_put_to_cublas_rightly(text, shapes, formula):
    a, b = (random(*shape) for shape in shapes)
    check_product(text=text, a=a, b=b, want=formula(a.astype(np.float64), b.astype(np.float64)))


@on_stand_in()
def check_product(cuda, text, a, b, want):
    model = parse_model(
        f"g (float{list(a.shape)} a, float{list(b.shape)} b) => (y) {{ {text} }}",
        w=W,
        bias=BIAS,
        one=np.array([1]),
        end=np.array([999]),
    )
    assert_near(tg.Session(model, device="cuda").run({"a": a, "b": b})["y"], want)
    assert "cublasLtMatmul f32" in cuda.calls()


@pytest.mark.parametrize("precision", ["f32", "tf32", "f16", "bf16"])
@on_stand_in()
def test_products_are_rounded_only_as_asked(cuda, precision):
    tg.Session(LAYER, device="cuda", precision=precision).run({"x": X})
    assert [call for call in cuda.calls() if call.startswith("cublasLtMatmul ")] == [
        f"cublasLtMatmul {precision}"
    ]


@on_stand_in(has_no_algorithm=1)
def test_our_kernel_takes_what_cublas_declines(cuda):
    tg.Session(PRODUCTS, device="cuda").run({"x": X})
    calls = cuda.counts()
    assert calls["cublasLtMatmul"] == 0 and calls["cuLaunchKernel"] >= 2


@pytest.mark.parametrize(
    ("architecture", "target"), [(86, "sm_86"), (130, "compute_120"), (88, "compute_86")]
)
@on_stand_in()
def test_kernels_are_compiled_for_the_device(cuda, architecture, target):
    cuda.set(architecture=architecture)
    tg.Session(LAYER, device="cuda").run({"x": X})
    options = {call for call in cuda.calls() if call.startswith("nvrtcCompileProgram")}.pop().split()
    assert {f"--gpu-architecture={target}", "--ftz=false", "--prec-div=true"} <= set(options)


@on_stand_in()
def test_a_wait_obeys_a_timeout_and_ctrl_c(cuda):
    session = tg.Session(PRODUCTS, device="cuda")
    cuda.set(stalled=1)
    with pytest.raises(tg.TimeLimitError):
        session.run({"x": 2 * X}, timeout=0.1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        session.run({"x": 3 * X})
    cuda.set(stalled=0)
    assert_near(session.run({"x": X})["y"], squared(X))


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"version": 11080}, 0, "for CUDA 11.8, .*update it"),
        ({"devices": 0}, 0, "finds no GPU.*CUDA_VISIBLE_DEVICES"),
        ({}, 34, "stub"),
        ({}, 803, "restart the machine"),
    ],
)
@on_stand_in()
def test_a_driver_that_cannot_be_used_says_why(cuda, settings, status, message):
    cuda.set(**settings)
    cuda.fail("cuInit", status)
    with pytest.raises(tg.UnsupportedError, match=f"cannot use 'cuda': .*{message}"):
        tg.Session(LAYER, device="cuda")
    cuda.fail("cuInit", status)
    (device,) = (device for device in tg.devices() if device.name.startswith("cuda"))
    assert device.name == "cuda" and not device.is_usable and re.search(message, device.problem)


@pytest.mark.parametrize("settings", [{"version": 12040}, {"architecture": 70}])
@on_stand_in()
def test_an_older_driver_or_gpu_needs_the_older_libraries(cuda, settings):
    cuda.set(**settings)
    with pytest.raises(tg.UnsupportedError, match=r"NVRTC for CUDA 12, .*tensorgraft\[cuda12\]"):
        tg.Session(LAYER, device="cuda")


@on_stand_in()
def test_a_device_beyond_the_last(cuda):
    with pytest.raises(tg.UnsupportedError, match="cannot use 'cuda:2': the driver finds 2 devices"):
        tg.Session(LAYER, device="cuda:2")


@on_stand_in(memory=40 * 2**20, skips_arithmetic=1)
def test_running_out_of_memory(cuda):
    session = tg.Session(LAYER, device="cuda")
    with pytest.raises(tg.Error, match="cuda:0 is out of memory.*smaller batch"):
        session.run({"x": np.zeros((10**5, SIZE), np.float32)})
    session.run({"x": X})


@on_stand_in()
def test_a_forked_child_gets_an_error(cuda):
    sessions = [tg.Session(PRODUCTS, device="cuda")]
    for _ in range(2):
        sessions[0].run({"x": X})

    def child():
        cuda.calls()
        for use in (lambda: sessions[0].run({"x": X}), lambda: tg.Session(LAYER, device="cuda:1")):
            with pytest.raises(tg.UnsupportedError, match="fork.*'spawn'"):
                use()
        sessions.clear()
        gc.collect()
        assert not [call for call in cuda.calls() if not call.endswith("Destroy")]

    assert in_fork(child)
    assert_near(sessions[0].run({"x": X})["y"], squared(X))


@on_stand_in()
def test_so_does_one_whose_parent_started_cuda_through_another_library(cuda):
    def works():
        tg.DeviceTensor(X, "cuda")

    def is_refused():
        with pytest.raises(tg.UnsupportedError, match="forked.*'spawn'"):
            works()

    assert in_fork(works)
    cuda.driver.cuInit(0)
    assert in_fork(is_refused)


def use_everything(cuda, product):
    session = tg.Session(LAYER, device="cuda")
    cuda.set(skips_arithmetic=1)
    batched = parse_model(f"g (float[2,{SIZE},{SIZE}] x) => (y) {{ y = MatMul(x, x) }}")
    tg.Session(batched, device="cuda").run({"x": np.stack([X, X])})
    session.run({"x": X})
    cuda.set(skips_arithmetic=0)
    assert_near(session.run({"x": 2 * X})["y"], 2 * product + BIAS)
    cuda.set(skips_arithmetic=1)
    tensor = tg.DeviceTensor(X, "cuda")
    session.run({"x": _native.DeviceTensor._at("cuda", 1, list(X.shape), tensor.data_ptr())})
    tensor.__dlpack__(stream=1)
    _native.synchronize("cuda")


@on_stand_in(architecture=86)
def test_any_call_may_fail(cuda):
    """It gives an error or the right result, and then everything works again."""
    product = X.astype(np.float64) @ W
    log = Path(os.environ["XDG_CACHE_HOME"]) / "calls"
    assert in_fork(lambda: (use_everything(cuda, product), log.write_text("\n".join(cuda.calls()))))
    calls = [call.split()[0] for call in log.read_text().splitlines()]
    declared = re.findall(
        r"X\(\w+, ((?:cu|nvrtc)\w+)", (Path(__file__).parents[2] / "src/gpu/cuda/api.h").read_text()
    )
    only_after_failures = {"cuGetErrorName", "cuModuleUnload", "nvrtcGetProgramLog", "nvrtcGetProgramLogSize"}
    unused = set(declared) - set(calls) - only_after_failures
    assert unused == {"nvrtcGetPTX", "nvrtcGetPTXSize"}, unused

    def attempt(function, skip):
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=log.parent)
        cuda.fail(function, skip=skip)
        try:
            use_everything(cuda, product)
        except tg.Error as error:
            assert re.search(rf"{function} gave \w+ 999|is not in the memory", str(error))
            cuda.check()
            use_everything(cuda, product)
        cuda.check()

    for function in sorted(set(calls)):
        for skip in sorted({0, calls.count(function) - 1}):
            assert in_fork(lambda: attempt(function, skip)), (function, skip)  # noqa: B023


@on_stand_in()
def test_a_kernel_that_does_not_compile_shows_the_log(cuda):
    cuda.fail("nvrtcCompileProgram", 6)
    with pytest.raises(tg.Error, match="cannot compile the kernel .*: the stand-in's log$"):
        tg.Session(LAYER, device="cuda").run({"x": X})


@on_stand_in()
def test_the_check_fails_on_a_device_whose_kernels_do_nothing(cuda):
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "stand_in")}
    result = launch("devices", "--check", "--device", "cuda", "--except", "large", "--json", env=environment)
    assert result.returncode == 1
    assert {check["outcome"] for check in json.loads(result.stdout)["checks"]} == {"differs"}
