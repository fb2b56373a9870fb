"""Freezes TensorFlow functions, and compares what they compute with what their import does."""

import os
from collections import Counter

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tensorgraft as tg
from tensorgraft import _native

__all__ = ["check", "check_graph", "freeze", "keras", "operators", "seed_weights", "tf"]


def freeze(function, *inputs, dynamic=()):
    """The GraphDef of a function of inputs x0, x1... `dynamic` lists the axes that have no fixed size."""
    specs = [
        tf.TensorSpec([None if axis in dynamic else n for axis, n in enumerate(x.shape)], x.dtype, f"x{i}")
        for i, x in enumerate(inputs)
    ]
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    graph = convert_variables_to_constants_v2(traced).graph if traced.variables else traced.graph
    return graph.as_graph_def()


def check_graph(graph, feeds, expected, tolerance=1e-5):
    """Both engines, and ONNX Runtime on the saved model, must give `expected`."""
    saved = graph.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    feeds = {value.name: feeds[value.name] for value in graph.inputs}
    names = sorted(value.name for value in graph.outputs)
    results = {
        engine: tg.Session(graph, engine=engine).run(feeds, names) for engine in ("reference", "tuned")
    }
    results["onnxruntime"] = dict(zip(names, onnxruntime.InferenceSession(saved).run(names, feeds)))
    for label, outputs in results.items():
        for name, wanted in zip(names, expected, strict=True):
            np.testing.assert_allclose(outputs[name], wanted, 0, tolerance, err_msg=label, strict=True)


def check(function, *inputs, dynamic=(), tolerance=1e-5):
    """Imports the function and compares it with TensorFlow's own results. Returns the graph."""
    graph = tg.load(freeze(function, *inputs, dynamic=dynamic))
    expected = [result.numpy() for result in tf.nest.flatten(function(*map(tf.constant, inputs)))]
    check_graph(graph, {f"x{i}": x for i, x in enumerate(inputs)}, expected, tolerance)
    return graph


def operators(graph):
    """What the tuned engine's rewrites leave."""
    return Counter(_native._rewrite(graph)["operators"])


def seed_weights(model, *inputs):
    """Gives biases and scales random values, and each BatchNormalization the statistics of `inputs`.

    With Keras's initial statistics the values in a deep network shrink to nothing, and any result would pass.
    """
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("bias", "beta"):
            weight.assign(rng.normal(0, 0.2, weight.shape))
        elif weight.name == "gamma":
            weight.assign(rng.uniform(0.3, 0.9, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(*inputs, training=True)
    return model
