#!/usr/bin/env python3
"""Write the workloads in lower precision: NAME.onnx, NAME.npz and NAME.json.

    quantised.py WORKLOADS_DIR OUT_DIR [NAME ...]

WORKLOADS_DIR holds the float32 models that export.py and everyday.py wrote.
Needs numpy, onnx and onnxruntime.
"""

from __future__ import annotations

import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Feeds = dict[str, np.ndarray]

LAYERS, WIDTH, HEADS, KEY_HEADS, HIDDEN, WORDS = 8, 1024, 16, 4, 2816, 32000
HEAD_SIZE = WIDTH // HEADS
BLOCK_SIZE = 32
POSITIONS = 256


def statically_quantised(
    source: Path, path: Path, *, signed: bool = False, form: str = "QDQ", seven_bits: bool = False
) -> Feeds:
    """With int8 weights, which in QDQ form have a scale for each channel.

    Without VNNI, the peers' sums saturate unless the weights have seven bits.
    """
    from onnxruntime import quantization

    feeds = dict(np.load(source.with_suffix(".npz")))
    batches = iter([feeds])

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feeds | None:
            return next(batches, None)

    codes = quantization.QuantType
    activations = codes.QInt8 if signed else codes.QUInt8
    quantization.quantize_static(
        source,
        path,
        Reader(),
        quantization.QuantFormat[form],
        per_channel=form == "QDQ",
        reduce_range=seven_bits,
        activation_type=activations,
    )
    return feeds


def halved(source: Path, path: Path) -> Feeds:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), path)
    return dict(np.load(source.with_suffix(".npz")))


class Decoder:
    """A seeded Llama with 4-bit weights, in the operators that ONNX Runtime's model builder writes."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.caches: list[str] = []
        angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, endpoint=False))
        self.rotations = [self.constant(function(angles).astype(np.float32)) for function in (np.cos, np.sin)]
        x = "embeddings"
        for layer in range(LAYERS):
            x = self.node("Add", [x, self.attention(self.norm(x), layer)])
            x = self.node("Add", [x, self.feed_forward(self.norm(x))])
        self.linear(self.norm(x), WIDTH, WORDS)
        self.nodes[-1].output[0] = "logits"

    def constant(self, value: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(value, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op: str, inputs: list[str], **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def norm(self, x: str) -> str:
        scale = self.constant(self.random.uniform(0.8, 1.2, WIDTH).astype(np.float32))
        return self.node("SimplifiedLayerNormalization", [x, scale], axis=-1, epsilon=1e-5, stash_type=1)

    def linear(self, x: str, depth: int, columns: int) -> str:
        blocks = depth // BLOCK_SIZE
        codes = self.random.integers(0, 256, (columns, blocks, BLOCK_SIZE // 2), np.uint8)
        scales = (self.random.uniform(-0.3, 0.3, columns * blocks) / depth**0.5).astype(np.float32)
        inputs = [x, self.constant(codes), self.constant(scales)]
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK_SIZE}
        return self.node("MatMulNBits", inputs, domain="com.microsoft", **sizes)

    def attention(self, x: str, layer: int) -> str:
        projected = [self.linear(x, WIDTH, heads * HEAD_SIZE) for heads in (HEADS, KEY_HEADS, KEY_HEADS)]
        caches = [f"key{layer}", f"value{layer}"]
        self.caches += caches
        inputs = [*projected, *(f"past_{name}" for name in caches), "last", "length", *self.rotations]
        heads = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS}
        mixed = self.node("GroupQueryAttention", inputs, domain="com.microsoft", do_rotary=1, **heads)
        self.nodes[-1].output.extend(f"present_{name}" for name in caches)
        return self.linear(mixed, WIDTH, WIDTH)

    def feed_forward(self, x: str) -> str:
        gate, up = self.linear(x, WIDTH, HIDDEN), self.linear(x, WIDTH, HIDDEN)
        gate = self.node("Mul", [gate, self.node("Sigmoid", [gate])])
        return self.linear(self.node("Mul", [gate, up]), HIDDEN, WIDTH)

    def model(self) -> onnx.ModelProto:
        def floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs = [
            floats("embeddings", 1, "tokens", WIDTH),
            helper.make_tensor_value_info("last", onnx.TensorProto.INT32, [1]),
            helper.make_tensor_value_info("length", onnx.TensorProto.INT32, []),
            *(floats(f"past_{name}", 1, KEY_HEADS, "past", HEAD_SIZE) for name in self.caches),
        ]
        outputs = [
            floats("logits", 1, "tokens", WORDS),
            *(floats(f"present_{name}", 1, KEY_HEADS, "total", HEAD_SIZE) for name in self.caches),
        ]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def four_bit_decoder(path: Path, *, past: int, tokens: int) -> Feeds:
    decoder = Decoder()
    onnx.save(decoder.model(), path)
    normal = decoder.random.standard_normal
    return {
        "embeddings": normal((1, tokens, WIDTH), np.float32),
        "last": np.array([past + tokens - 1], np.int32),
        "length": np.array(past + tokens, np.int32),
    } | {f"past_{name}": normal((1, KEY_HEADS, past, HEAD_SIZE), np.float32) for name in decoder.caches}


# A value on the edge of an 8-bit step may round either way, which moves a result by a few of its 255 steps.
EIGHT_BITS = 0.03
# The same through 64 layers, to a box whose sides are whole steps of up to 32 pixels.
BOXES = 0.1
# Four units in the last place.
HALF = 2**-8

MODELS: dict[str, tuple[Callable[[Path, Path], Feeds], float]] = {
    "resnet50_qdq_uint8": (
        lambda folder, path: statically_quantised(folder / "resnet50.onnx", path, signed=False),
        EIGHT_BITS,
    ),
    "resnet50_qdq_int8": (
        lambda folder, path: statically_quantised(folder / "resnet50.onnx", path, signed=True),
        EIGHT_BITS,
    ),
    "resnet50_qdq_7bit": (
        lambda folder, path: statically_quantised(folder / "resnet50.onnx", path, seven_bits=True),
        EIGHT_BITS,
    ),
    "mobilenet_v2_qdq_7bit": (
        lambda folder, path: statically_quantised(folder / "mobilenet_v2.onnx", path, seven_bits=True),
        EIGHT_BITS,
    ),
    "yolo_qdq_7bit": (
        lambda folder, path: statically_quantised(folder / "yolo.onnx", path, seven_bits=True),
        BOXES,
    ),
    "yolo_qoperator_7bit": (
        lambda folder, path: statically_quantised(
            folder / "yolo.onnx", path, form="QOperator", seven_bits=True
        ),
        BOXES,
    ),
    "resnet50_fp16": (lambda folder, path: halved(folder / "resnet50.onnx", path), HALF),
    "decoder_4bit_step": (lambda _, path: four_bit_decoder(path, past=127, tokens=1), 1e-4),
    "decoder_4bit_prompt": (lambda _, path: four_bit_decoder(path, past=0, tokens=64), 1e-4),
}


def main() -> None:
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nNames: {', '.join(MODELS)}")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    logging.disable(logging.WARNING)
    workloads, out = Path(sys.argv[1]), Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[3:] or MODELS:
        write, tolerance = MODELS[name]
        np.savez(out / f"{name}.npz", allow_pickle=False, **write(workloads, out / f"{name}.onnx"))
        (out / f"{name}.json").write_text(json.dumps({"tolerance": tolerance}))
        print(name, flush=True)


if __name__ == "__main__":
    main()
