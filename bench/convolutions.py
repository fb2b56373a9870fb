#!/usr/bin/env python3
"""Write workloads for run.py that each repeat one kind of convolution, as NAME.onnx and NAME.npz.

    convolutions.py OUT_DIR

A cheap layer comes first and a mean last, so that no engine is timed on changing the layout of a large image.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

LAYERS = 2


@dataclass
class Layer:
    channels: int
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    dilation: int = 1
    groups: int = 1
    is_constant: bool = True


WORKLOADS = {
    "conv_1d": Layer(128, (2048,), (7,), dilation=3),
    "conv_3d": Layer(32, (16, 28, 28), (3, 3, 3)),
    "conv_5x5": Layer(64, (40, 40), (5, 5)),
    "conv_dilated": Layer(128, (33, 33), (3, 3), dilation=2),
    "conv_fed_filters": Layer(256, (14, 14), (3, 3), is_constant=False),
    "depthwise_1d": Layer(256, (2000,), (33,), groups=256),
    "depthwise_7x7": Layer(96, (56, 56), (7, 7), groups=96),
}


def write(layer: Layer, path: Path) -> None:
    rng = np.random.default_rng(0)

    def filters(*shape: int) -> np.ndarray:
        return rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype(np.float32)

    feeds = {"x": rng.standard_normal((1, 4, *layer.size), np.float32)}
    constants = {"first": filters(layer.channels, 4, *[1] * len(layer.size))}
    nodes = [helper.make_node("Conv", ["x", "first"], ["image0"])]
    for i in range(LAYERS):
        weight = filters(layer.channels, layer.channels // layer.groups, *layer.kernel)
        (constants if layer.is_constant else feeds)[f"w{i}"] = weight
        convolution = helper.make_node(
            "Conv",
            [f"image{i}", f"w{i}"],
            [f"sums{i}"],
            group=layer.groups,
            dilations=[layer.dilation] * len(layer.size),
            pads=[taps // 2 * layer.dilation for taps in layer.kernel] * 2,
        )
        nodes += [convolution, helper.make_node("Relu", [f"sums{i}"], [f"image{i + 1}"])]
    nodes.append(helper.make_node("GlobalAveragePool", [f"image{LAYERS}"], ["y"]))
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape) for name, x in feeds.items()],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **feeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, workload in WORKLOADS.items():
        write(workload, folder / f"{name}.onnx")
