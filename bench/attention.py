#!/usr/bin/env python3
"""Measure attention: `memory` as the length grows, or `speed` beside the same graph left unfused."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from engines import Worker, burst, import_tensorgraft
from measure import Check, checked_error

HEAD_SIZE = 64
PLAIN = """kt = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q, kt) s = Mul(p, scale) {mask}
    w = Softmax(a) y = MatMul(w, v)"""
MASKS = {
    "none": "a = Identity(s)",
    "padding": "a = Add(s, padding)",
    "causal, float": "m = Where(causal, zero, lowest) a = Add(s, m)",
    "causal, bool": "a = Where(causal, s, minus_inf)",
    "random, bool": "a = Where(holes, s, minus_inf)",
}
NUMBERS = {"scale": HEAD_SIZE**-0.5, "zero": 0, "lowest": np.finfo(np.float32).min, "minus_inf": -np.inf}


def save(path: Path, body: str, heads: int, queries: int, keys: int, outputs: str = "y") -> Path:
    """Writes a model, with the inputs that it reads beside it."""
    rng = np.random.default_rng(0)
    makers: dict[str, Callable[[], object]] = {
        "q": lambda: rng.standard_normal((1, heads, queries, HEAD_SIZE), np.float32),
        "k": lambda: rng.standard_normal((1, heads, keys, HEAD_SIZE), np.float32),
        "v": lambda: rng.standard_normal((1, heads, keys, HEAD_SIZE), np.float32),
        "padding": lambda: np.where(np.arange(keys) < keys * 0.9, 0, -1e4).astype(np.float32),
        "causal": lambda: np.tri(queries, keys, keys - queries, bool),
        "holes": lambda: rng.random((queries, keys)) < 0.9,
    }
    graph = onnx.parser.parse_graph(f"attention () => ({outputs}) {{ {body} }}")
    read = {name for node in graph.node for name in node.input}
    feeds = {name: np.asarray(make()) for name, make in makers.items() if name in read}
    for name, array in feeds.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
    for name in sorted(read & NUMBERS.keys()):
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(NUMBERS[name], np.float32), name))
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 23)]), path)
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **feeds)
    return path


def memory(folder: Path, threads: int) -> None:
    forms = {
        "plain operators": PLAIN.format(mask=MASKS["none"]),
        "causal Attention": "y = Attention<is_causal=1>(q, k, v)",
    }
    print("Two heads. Peak MB beyond that of 16 tokens, which includes the inputs and the result.\n")
    print(f"{'':18}{'tokens':>8}{'MB':>8}{'KB a token':>12}{'ms':>9}")
    for name, body in forms.items():
        baseline = 0
        for tokens in (16, 1024, 2048, 4096, 8192, 16384):
            worker = Worker("tensorgraft", save(folder / "model.onnx", body, 2, tokens, tokens), threads)
            last = worker.burst(0)
            worker.close()
            baseline = baseline or last.peak_bytes
            used = last.peak_bytes - baseline
            figures = f"{used / 1e6:8.1f}{used / 1e3 / tokens:12.1f}{last.seconds * 1e3:9.1f}"
            if tokens > 16:
                print(f"{name:18}{tokens:8}{figures}")


def speed(folder: Path, threads: int) -> None:
    load = import_tensorgraft("tuned")
    print("Twelve heads. The unfused graph's time over the fused one's, and the latter in microseconds.\n")
    print(f"{'queries x keys':16}" + "".join(f"{name:>17}" for name in MASKS))
    for queries, keys in ((1, 1024), (16, 16), (128, 128), (1024, 1024)):
        cells = []
        for mask in MASKS.values():
            body = PLAIN.format(mask=mask)
            # Fusion declines if the probabilities are read elsewhere, even by an empty Slice.
            unfused = f"{body} one = Constant<value_ints=[1]>() nothing = Slice(w, one, one)"
            models = [
                save(folder / "fused.onnx", body, 12, queries, keys),
                save(folder / "unfused.onnx", unfused, 12, queries, keys, "y, nothing"),
            ]
            feeds = dict(np.load(folder / "fused.npz"))
            runs = [load(model, threads) for model in models]
            checked_error(runs[0](feeds), runs[1](feeds)[:1], Check())
            count = 7 if queries > 128 else 51
            rounds = [[burst(run, feeds, 0.002).seconds for run in runs] for _ in range(count)]
            ratio = statistics.median(apart / fused for fused, apart in rounds)
            cells.append(f"{ratio:.2f} {statistics.median(fused for fused, _ in rounds) * 1e6:7.0f}")
        print(f"{f'{queries} x {keys}':16}" + "".join(f"{cell:>17}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["memory", "speed"])
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"memory": memory, "speed": speed}[arguments.measure](Path(folder), arguments.threads)


if __name__ == "__main__":
    main()
