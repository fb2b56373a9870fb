"""The main job of each extra. check_wheel.py runs `extra_jobs.py EXTRA` with only that extra installed."""

from __future__ import annotations

import ctypes
import io
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tensorgraft as tg

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(sys.executable).with_name("tensorgraft")
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
X = np.array([[-1, 2, -3, 4]], np.float32)
RECTIFIED = [[0, 2, 0, 4]]


def rectifier() -> tg.Graph:
    b = tg.Builder(opset=20)
    b.output("y", tg.ops.relu(b.input("x", "float32", ["batch", 4])))
    return b.graph


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def backend() -> None:
    import onnx

    import tensorgraft.backend

    model = onnx.load_from_string(rectifier().to_bytes())
    assert tensorgraft.backend.prepare(model).run([X])[0].tolist() == RECTIFIED


def images() -> None:
    from PIL import Image

    pixels, file = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    b = tg.Builder(opset=20)
    b.output("image", b.node("ImageDecoder", [b.input("file", "uint8", ["bytes"])])[0])
    decoded = tg.Session(b.graph).run({"file": np.frombuffer(file.getvalue(), np.uint8)})["image"]
    assert np.array_equal(decoded, pixels)


def text() -> None:
    options = ["--prompt", "What is the capital of France?", "--temperature", "0", "--max-new-tokens", "16"]
    answer = output_of(COMMAND, "chat", CHAT_MODEL, *options)
    assert "Paris" in answer, answer
    subprocess.run(["espeak-ng", "-s", "140", "-w", "speech.wav", "Hello, how are you today?"], check=True)
    words = output_of(COMMAND, "transcribe", "openai/whisper-tiny", "speech.wav", "--language", "en")
    assert "how are you" in words.lower(), words


def serve() -> None:
    rectifier().save("rectifier.onnx")
    command: list[str | Path] = [COMMAND, "serve", "rectifier.onnx", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout is not None
            address = next(line for line in server.stdout if "serving" in line).split()[-1]
            inputs = [{"name": "x", "datatype": "FP32", "shape": X.shape, "data": X.tolist()}]
            body = json.dumps({"inputs": inputs}).encode()
            with urllib.request.urlopen(f"{address}/v2/models/rectifier/infer", body) as response:
                assert json.load(response)["outputs"][0]["data"] == RECTIFIED[0]
        finally:
            server.terminate()


def ray() -> None:
    sys.path.append(str(ROOT / "bench"))
    from ray_cluster import ray_cluster
    from tensorgraft import flow

    model = flow.model(rectifier())
    with ray_cluster() as address:
        placement = {"ray_address": address, "default": {"where": "ray"}}
        with flow.Pipeline(lambda x: model(x), placement=placement) as pipeline:
            assert pipeline.submit(X).result().tolist() == RECTIFIED


def cuda(version: int = 13000) -> None:
    """With no GPU, the tests' stand-in is the driver. It takes what NVRTC compiles, but computes nothing."""
    source = ROOT / "tests/cuda/stand_in/driver.cpp"
    flags = ["-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["c++", *flags, source, "-o", "libcuda.so.1"], check=True)
    driver = ctypes.CDLL("./libcuda.so.1")
    driver.stand_in_set(b"version", ctypes.c_int64(version))
    driver.stand_in_take.restype = ctypes.c_char_p
    os.environ.update(CUDA_HOME="/nowhere", XDG_CACHE_HOME=os.path.abspath(f"kernels-{version}"))
    tg.Session(rectifier(), device="cuda").run({"x": X})
    assert b"cuLaunchKernel" in driver.stand_in_take(b"calls")
    loaded = [line for line in Path("/proc/self/maps").read_text().splitlines() if sys.prefix in line]
    for library in ("libnvrtc", "libcublasLt"):
        assert any(f"{library}.so.{version // 1000}" in line for line in loaded), library


JOBS: dict[str, Callable[[], None]] = {
    "backend": backend,
    "cuda": cuda,
    "cuda12": lambda: cuda(12010),
    "images": images,
    "ray": ray,
    "serve": serve,
    "text": text,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]]()
