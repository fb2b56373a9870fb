#!/usr/bin/env python3
"""Write the Keras models of `make bench-architectures`, with seeded weights: NAME.onnx and NAME.npz.

    export_keras.py OUT_DIR [NAME ...]

A name that ends in _tf2onnx is converted by that tool. One that ends in _imported is frozen and read by
`tg.load`, and saved as ONNX so that every engine runs the same file.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tensorgraft as tg

Architecture = Callable[[np.random.Generator], tuple[Any, np.ndarray]]


def mobilenet_v3(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    model = keras.applications.MobileNetV3Large((224, 224, 3), weights=None, classifier_activation=None)
    return model, rng.random((1, 224, 224, 3), np.float32) * 255


def resnet50_v2(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Its norms come before the convolutions, and so cannot all be folded into them."""
    model = keras.applications.ResNet50V2(weights=None, input_shape=(160, 160, 3), classifier_activation=None)
    return model, rng.standard_normal((1, 160, 160, 3), np.float32)


def text_classifier(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Keras writes attention and its projections as Einsum."""
    tokens = keras.Input((128,), dtype="int32")
    x = layers.Embedding(8000, 256)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "relu")(x)))
    classes = layers.Dense(4, "softmax")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(tokens, classes), rng.integers(0, 8000, (4, 128), np.int32)


def group_norm_unet(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    def block(x: Any, width: int) -> Any:
        x = layers.SeparableConv2D(width, 3, padding="same")(x)
        return layers.Activation("swish")(layers.GroupNormalization(8)(x))

    image = keras.Input((160, 160, 3))
    levels = [block(layers.Conv2D(32, 3, padding="same")(image), 32)]
    for width in (64, 128):
        levels.append(block(layers.MaxPooling2D()(levels[-1]), width))
    x = levels.pop()
    for skipped in reversed(levels):
        x = block(layers.Concatenate()([layers.UpSampling2D()(x), skipped]), skipped.shape[-1])
    model = keras.Model(image, layers.Conv2D(3, 1, activation="softmax")(x))
    return model, rng.standard_normal((1, 160, 160, 3), np.float32)


def two_towers(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    def tower(ids: Any) -> Any:
        x = layers.GlobalAveragePooling1D()(layers.Embedding(20000, 64, mask_zero=True)(ids))
        x = layers.BatchNormalization()(layers.Dense(256, "relu")(x))
        return layers.UnitNormalization()(layers.Dense(64)(x))

    ids = keras.Input((40,), dtype="int32")
    model = keras.Model(ids, layers.Dot(1)([tower(ids[:, :30]), tower(ids[:, 30:])]))
    return model, rng.integers(0, 20000, (1024, 40), np.int32)


def through_tf2onnx(function: Any, signature: Any, path: Path) -> None:
    tf2onnx.convert.from_function(function, [signature], opset=17, output_path=str(path))


def through_import(function: Any, signature: Any, path: Path) -> None:
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(signature))
    outputs = [tensor.name for tensor in frozen.outputs]
    tg.load(frozen.graph.as_graph_def().SerializeToString(), outputs=outputs).save(path)


EXPORTS: dict[str, tuple[Architecture, Callable[[Any, Any, Path], None]]] = {
    "mobilenet_v3_tf2onnx": (mobilenet_v3, through_tf2onnx),
    "resnet50_v2_imported": (resnet50_v2, through_import),
    "text_classifier_tf2onnx": (text_classifier, through_tf2onnx),
    "text_classifier_imported": (text_classifier, through_import),
    "group_norm_unet_tf2onnx": (group_norm_unet, through_tf2onnx),
    "two_towers_tf2onnx": (two_towers, through_tf2onnx),
}


def export(path: Path) -> None:
    architecture, convert = EXPORTS[path.stem]
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model, x = architecture(rng)
    # Keras starts with ones and zeros that converters drop, and with filters under which values vanish.
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign_add(rng.normal(0, 0.05, weight.shape))
        elif len(weight.shape) == 4:
            terms = np.prod(weight.shape[: 2 if weight.shape[3] == 1 else 3])
            weight.assign(rng.normal(0, terms**-0.5, weight.shape))
    convert(tf.function(lambda x: model(x)), tf.TensorSpec([None, *x.shape[1:]], x.dtype, name="x"), path)
    np.savez(path.with_suffix(".npz"), x=x)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(f"{__doc__}\nNames: {', '.join(EXPORTS)}")
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or EXPORTS:
        export(out / f"{name}.onnx")
        print(name, flush=True)


if __name__ == "__main__":
    main()
