#!/usr/bin/env python3
"""Measure the accuracy of `quantize` beside ONNX Runtime's quantisers, on inputs that neither has seen.

    accuracy.py MODELS_DIR [NAME ...] [--genai FILE]

MODELS_DIR is what accuracy_models.py wrote. An error is the norm of the first output's difference from ONNX
Runtime's float32 result, divided by the norm of that. The peers' files and results are kept in MODELS_DIR.
--genai names the int4 model.onnx that onnxruntime-genai's builder makes of SmolLM2-135M-Instruct.
"""

from __future__ import annotations

import argparse
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from huggingface_hub import snapshot_download
from onnxruntime import quantization

import tensorgraft as tg

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], np.ndarray]

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def samples_in(folder: Path) -> list[Feeds]:
    return [dict(np.load(file)) for file in sorted(folder.glob("*.npz"))]


def on_onnxruntime(path: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options)
    return lambda feeds: session.run([session.get_outputs()[0].name], feeds)[0]


def on_tensorgraft(path: Path) -> Run:
    session = tg.Session(tg.load(path))
    return lambda feeds: next(iter(session.run(feeds).values()))


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        np.save(path, compute())
    return np.load(path)


def quantised(source: Path, path: Path, to: str, **options: Any) -> str:
    graph = tg.load(source)
    start = time.perf_counter()
    report = tg.quantize(graph, to, **options)
    note = f"{report.bytes_after / 1e6:.1f} MB, made in {time.perf_counter() - start:.1f} s"
    graph.save(path)
    return note


def dynamic_peer(folder: Path, path: Path) -> None:
    quantization.quantize_dynamic(folder / "model.onnx", path, per_channel=True, reduce_range=True)


def static_peer(folder: Path, path: Path, method: str, operators: list[str] | None = None) -> None:
    """With all eight bits of the weights, which only a CPU with VNNI multiplies exactly."""
    samples = iter(samples_in(folder / "calibration"))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feeds | None:
            return next(samples, None)

    # Given an opset under 13, it writes a file that cannot be loaded.
    graph = tg.load(folder / "model.onnx")
    tg.raise_opset(graph, 17)
    graph.save(path)
    quantization.quantize_static(
        path,
        path,
        Reader(),
        op_types_to_quantize=operators,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod[method],
    )


PRODUCTS = ["Conv", "Gemm", "MatMul"]
STATIC_PEERS = {
    "static": partial(static_peer, method="MinMax"),
    "static, products only": partial(static_peer, method="MinMax", operators=PRODUCTS),
    "static, products only, percentiles": partial(static_peer, method="Percentile", operators=PRODUCTS),
}


def measure_errors(folder: Path) -> None:
    tests = samples_in(folder / "test")

    def results(run: Run) -> np.ndarray:
        return np.concatenate([run(feeds).ravel() for feeds in tests]).astype(np.float64)

    expected = kept(folder / "float32.npy", lambda: results(on_onnxruntime(folder / "model.onnx")))

    def error(found: np.ndarray) -> float:
        return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))

    def peer_results(write: Callable[[Path, Path], None]) -> np.ndarray:
        write(folder, folder / "peer.onnx")
        return results(on_onnxruntime(folder / "peer.onnx"))

    # ONNX Runtime's histograms need every sample to have one shape.
    shapes = {array.shape for feeds in samples_in(folder / "calibration") for array in feeds.values()}
    static = {
        name: write for name, write in STATIC_PEERS.items() if len(shapes) == 1 or "percent" not in name
    }
    cases: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
        ("dynamic", {}, {"dynamic": dynamic_peer}),
        ("static", {"calibration": folder / "calibration"}, static),
    ]
    for kind, options, peers in cases:
        errors = []
        for name, write in peers.items():
            errors.append(error(kept(folder / f"{name}.npy", partial(peer_results, write))))
            print(f"{folder.name:9} ONNX Runtime's {name}: {errors[-1]:.4f}", flush=True)
        path = folder / f"{kind}.onnx"
        note = quantised(folder / "model.onnx", path, "int8", **options)
        ours, theirs = (error(results(engine(path))) for engine in (on_tensorgraft, on_onnxruntime))
        print(
            f"{folder.name:9} ours, {kind}: {ours:.4f}, or {theirs:.4f} on ONNX Runtime; "
            f"{ours / min(errors):.2f} of the best peer's ({note})",
            flush=True,
        )


def decoder_feeds(source: Path, ids: np.ndarray, head_size: int = 64) -> Feeds:
    """For a prompt with no past."""
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    return {
        info.name: feeds[info.name]
        if info.name in feeds
        else np.zeros((1, int((info.shape or ())[1] or 0), 0, head_size), info.dtype)
        for info in tg.load(source).inputs
    }


def measure_perplexity(folder: Path, genai: Path | None) -> None:
    rows = [feeds["input_ids"] for feeds in samples_in(folder / "test")]

    def perplexity(source: Path, engine: Callable[[Path], Run]) -> float:
        run, feeds, losses = engine(source), decoder_feeds(source, rows[0]), []
        for ids in rows:
            logits = run(feeds | {"input_ids": ids})[0, :-1]
            logits -= logits.max(-1, keepdims=True)
            totals = np.exp(logits).sum(-1, dtype=np.float64)
            losses.append(np.log(totals) - logits[np.arange(len(logits)), ids[0, 1:]])
        return float(np.exp(np.mean(losses)))

    model = Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "*.safetensors"]))
    original = kept(folder / "float32.npy", lambda: perplexity(model, on_tensorgraft))
    print(f"smollm2   float32: {original:.2f}", flush=True)
    if genai is not None:
        theirs = kept(folder / "genai.npy", lambda: perplexity(genai, on_onnxruntime))
        print(f"smollm2   onnxruntime-genai's int4: {theirs:.2f}", flush=True)
    others = decoder_feeds(model, rows[0])
    samples = [others | feeds for feeds in samples_in(folder / "calibration")]
    for name, options in {"int8": {}, "int4": {}, "int4 with samples": {"calibration": samples}}.items():
        path = folder / f"{name}.onnx"
        note = quantised(model, path, name.split()[0], **options)
        ours, theirs = (perplexity(path, engine) for engine in (on_tensorgraft, on_onnxruntime))
        print(f"smollm2   ours, {name}: {ours:.2f}, or {theirs:.2f} on ONNX Runtime ({note})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", default=["minilm", "vit", "resnet50", "smollm2"])
    parser.add_argument("--genai", type=Path)
    arguments = parser.parse_intermixed_args()
    logging.disable(logging.WARNING)
    for name in arguments.names:
        if name == "smollm2":
            measure_perplexity(arguments.models / name, arguments.genai)
        else:
            measure_errors(arguments.models / name)


if __name__ == "__main__":
    main()
