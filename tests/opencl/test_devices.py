"""What users see of devices, on OpenCL."""

import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import tensorgraft as tg
from harness import parse_model, random
from programs import command, command_error, command_json, write_model
from tensorgraft import flow

W, X = random(4, 3), random(2, 4)
LAYER = parse_model("g (float[n,4] x) => (float[n,3] y) { p = MatMul(x, w) y = Relu(p) }", w=W)
Y = np.maximum(X.astype(np.float64) @ W, 0)


def test_the_list():
    cpu, *gpus = tg.devices()
    assert (cpu.name, cpu.is_usable) == ("cpu", True)
    assert {device.name.partition(":")[0] for device in gpus} == {"cuda", "opencl"}
    assert all(device.memory_bytes > 0 if device.is_usable else device.problem for device in gpus)
    assert [(entry["name"], entry["problem"]) for entry in command_json("devices")["devices"]] == [
        (device.name, device.problem) for device in [cpu, *gpus]
    ]
    assert re.search(r"^opencl:0 .* GB", command("devices"), re.MULTILINE)


def test_a_run_on_the_cpu_opens_no_driver():
    code = "import sys, tensorgraft as tg; tg.Session(sys.stdin.buffer.read())\n"
    code += "print(open('/proc/self/maps').read())"
    maps = subprocess.run(
        [sys.executable, "-c", code], input=LAYER.SerializeToString(), capture_output=True
    ).stdout
    assert b"_native" in maps and not re.search(b"libcuda|libnvrtc|libcublas|libOpenCL", maps)


@pytest.mark.parametrize(
    ("device", "error", "message"),
    [
        ("gpu", ValueError, "there is no device 'gpu'.*`tensorgraft devices`"),
        ("opencl:", ValueError, "a number comes after the colon"),
        ("cuda:-1", ValueError, "a number comes after the colon"),
        ("opencl:99", tg.UnsupportedError, "cannot use 'opencl:99': the driver finds"),
        ("cuda:99", tg.UnsupportedError, "cannot use 'cuda:99': .*driver"),
        (0, ValueError, "device must be a name"),
    ],
)
def test_a_device_that_cannot_be_had_is_an_error(device, error, message):
    with pytest.raises(error, match=message):
        tg.Session(LAYER, device=device)


@pytest.mark.parametrize("precision", ["tf32", "f16"])
def test_the_precisions_of_a_gpu_change_nothing_on_the_cpu(precision):
    session = tg.Session(LAYER, device="cpu", precision=precision)
    np.testing.assert_array_equal(
        session.run({"x": X})["y"], tg.Session(LAYER, device="cpu").run({"x": X})["y"]
    )


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, bool, np.complex128])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_goes_there_and_back(dtype, shape):
    array = random(*shape, dtype=dtype)
    tensor = tg.DeviceTensor(array, "opencl")
    assert (tensor.device, tensor.dtype, tensor.shape) == ("opencl:0", array.dtype, shape)
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


def test_results_stay_where_the_feeds_are():
    session = tg.Session(LAYER, device="opencl")
    x = tg.DeviceTensor(np.zeros_like(X), "opencl")
    x.copy_from(tg.DeviceTensor(X, "opencl"))
    for feed, keep, kind in [
        (x, None, tg.DeviceTensor),
        (x, False, np.ndarray),
        (X, None, np.ndarray),
        (X, True, tg.DeviceTensor),
    ]:
        y = session.run({"x": feed}, keep_on_device=keep)["y"]
        assert type(y) is kind
        np.testing.assert_allclose(np.asarray(y), Y, atol=1e-6)
    assert "opencl" in {step.device for step in session.profile({"x": x}).steps}


def test_results_on_a_device_are_dense_and_share_nothing():
    model = parse_model(
        "g (float[n,4] x) => (same, turned, one, two, shape, fixed, text) {"
        " same = Identity(x) turned = Transpose(x) one = Relu(x) two = Identity(one) shape = Shape(x)"
        " fixed = Identity(w) text = Cast<to=8>(shape) }",
        w=W,
    )
    want = {"same": X, "turned": X.T, "one": X.clip(0), "two": X.clip(0), "shape": X.shape, "fixed": W}
    session, x = tg.Session(model, device="opencl"), tg.DeviceTensor(X, "opencl")
    for _ in range(2):
        results = session.run({"x": x})
        assert results.pop("text").tolist() == ["2", "4"]
        for name, tensor in results.items():
            np.testing.assert_array_equal(tensor.numpy(), want[name], name)
            tensor.copy_from(np.zeros(tensor.shape, tensor.dtype))


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (
            lambda x: tg.Session(LAYER, device="cpu").run({"x": x}),
            ValueError,
            "on opencl:0, but the Session runs on cpu",
        ),
        (lambda x: x.copy_from(X.T), ValueError, r"cannot write float32\[4,2\] into float32\[2,4\]"),
        (lambda x: x.__dlpack__(), BufferError, r"call numpy\(\)"),
        (lambda x: np.asarray(x, copy=False), ValueError, "without a copy"),
        (lambda x: tg.DeviceTensor(X), ValueError, "a device is needed"),
        (lambda x: tg.DeviceTensor(X, "cpu"), ValueError, "'cpu' is not a GPU"),
        (lambda x: tg.DeviceTensor(["text"], "opencl"), ValueError, "cannot hold string"),
    ],
)
def test_misuse_of_a_tensor(use, error, message):
    with pytest.raises(error, match=message):
        use(tg.DeviceTensor(X, "opencl"))


@pytest.mark.parametrize("where", ["thread", "process"])
def test_a_stage_of_a_pipeline(where):
    def results(device):
        stage = flow.model(LAYER, device=device, where=where)
        with flow.Pipeline(lambda x: stage(x)) as pipeline:
            return list(pipeline.map([X]))

    np.testing.assert_allclose(results("opencl")[0], Y, atol=1e-6)
    with pytest.raises(tg.Error, match="cannot use 'opencl:99'"):
        results("opencl:99")


def test_the_commands(tmp_path):
    path = write_model(tmp_path, LAYER)
    assert "(tuned engine, opencl, " in command("run", path, "--device", "opencl")
    steps = command_json("profile", path, "--device", "opencl")["steps"]
    assert {step["device"] for step in steps if step["flops"]} == {"opencl"}
    text = command("profile", path, "--device", "opencl", "--shape", "n=2")
    assert re.search(r"products and convolutions +100.0%\n +copied to and from it +56 bytes", text)
    assert command_json("compare", path, "--device", "opencl", "--shape", "n=2")["agree"]
    for name in ("run", "bench", "profile", "compare"):
        assert "cannot use 'opencl:99'" in command_error(name, path, "--device", "opencl:99")
    assert "cannot use 'opencl:99'" in command_error("devices", "--check", "--device", "opencl:99")


def test_the_check():
    (check,) = command_json(
        "devices", "--check", "--device", "opencl", "--only", "replay", "--except", "large"
    )["checks"]
    assert (check["device"], check["case"], check["outcome"]) == ("opencl:0", "replay", "agrees")
    assert "leave no case" in command_error("devices", "--check", "--only", "nothing")
