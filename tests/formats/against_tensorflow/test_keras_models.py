"""Frozen Keras models with seeded weights. Those marked `slow` run under `make test-tensorflow-models`."""

import re

import numpy as np
import pytest
from tensorflow_harness import check, check_graph, freeze, keras, operators, seed_weights, tf

import tensorgraft as tg
from harness import random

layers = keras.layers


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def small_network():
    image = keras.Input((15, 16, 3))
    x = layers.Conv2D(8, 3, 2, "same", use_bias=False)(image)
    stem = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    x = layers.DepthwiseConv2D(3)(layers.ZeroPadding2D()(stem))
    x = layers.ReLU()(layers.BatchNormalization()(x) + stem)
    x = layers.Conv2DTranspose(4, 3, 2, "same")(layers.MaxPooling2D()(x))
    return keras.Model(image, layers.Dense(5)(layers.GlobalAveragePooling2D()(x)))


def transformer(depth, width, length):
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(100, width)(tokens) + random(length, width)
    for block in range(depth):
        attention = layers.MultiHeadAttention(4, width // 4)
        x = layers.LayerNormalization()(x + attention(x, x, use_causal_mask=block % 2 == 1))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    return keras.Model(tokens, layers.Dense(10)(layers.Dropout(0.1)(x[:, -1])))


def check_model(model, inputs):
    seed_weights(model, inputs)
    # The results must depend on the input by far more than the tolerance.
    assert np.ptp(model(inputs), axis=0).max() > 0.02
    return check(lambda x: model(x), inputs, dynamic=(0,), tolerance=1e-4)


def test_layout_changes_do_not_keep_convolutions_from_fusing():
    graph = check_model(small_network(), random(3, 15, 16, 3) * np.float32([1, 2, 4]).reshape(3, 1, 1, 1))
    left = operators(graph)
    assert (left["FusedConv"], left["Transpose"]) == (2, 1), left
    assert not left.keys() & {"Mul", "Clip", "Relu", "Pad"}


@pytest.mark.parametrize("sizes", [(2, 16, 6), pytest.param((4, 128, 64), marks=pytest.mark.slow)], ids=str)
def test_transformer(sizes):
    tokens = np.random.default_rng(0).integers(100, size=(3, sizes[2]), dtype=np.int32)
    left = operators(check_model(transformer(*sizes), tokens))
    assert left["FusedAttention"] == sizes[0], left


@pytest.mark.slow
@pytest.mark.parametrize(("name", "convolutions"), [("MobileNetV2", 52), ("ResNet50", 53)])
def test_applications(name, convolutions):
    # Logits, as a softmax over a thousand classes would hide any error.
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    images = random(4, 224, 224, 3) * np.float32([0.5, 1, 1.5, 2]).reshape(4, 1, 1, 1)
    left = operators(check_model(model, images))
    assert left["FusedConv"] + left["Conv"] == convolutions
    assert left["Transpose"] == 1
    assert not left.keys() & {"Add", "Mul", "Clip", "Relu"}, left


def test_a_saved_model_is_told_how_to_freeze_and_the_advice_works(tmp_path, monkeypatch):
    module = tf.Module()
    module.weight = tf.Variable(random(3, 2))
    serve = tf.function(lambda x: x @ module.weight, autograph=False)
    folder = str(tmp_path / "saved")
    tf.saved_model.save(module, folder, serve.get_concrete_function(tf.TensorSpec([None, 3], name="x")))
    for path in (folder + "/saved_model.pb", folder):
        with pytest.raises(tg.UnsupportedError, match="is a TensorFlow SavedModel") as error:
            tg.load(path)
    monkeypatch.chdir(tmp_path)
    exec(re.search("`(.*)`", str(error.value))[1], {"tf": tf, "folder": folder})
    x = random(4, 3)
    check_graph(tg.load("frozen.pb"), {"x": x}, [serve(x).numpy()])


def test_other_forms_of_a_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.add(tf.compat.v1.placeholder(tf.float32, [3]), tf.Variable([1.0, 2, 3]), name="sum")
        meta_graph = tf.compat.v1.train.export_meta_graph()
    for contents, message in [
        (meta_graph.SerializeToString(), "is the MetaGraph of a TensorFlow checkpoint"),
        (str(graph.as_graph_def()).encode(), "as text; write it with"),
        (graph.as_graph_def(), "still has variables, so freeze it"),
    ]:
        with pytest.raises(tg.UnsupportedError, match=message):
            tg.load(contents)


def test_damage_to_any_byte_is_an_error_or_another_graph():
    def network(x):
        y = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), random(2, 2, 1, 2), 2, "SAME")
        return tf.split(tf.reduce_mean(y, [1, 2])[..., ::-1], 2, 1)

    sound = freeze(network, random(1, 4, 4, 1)).SerializeToString()
    refused = 0
    for at in range(len(sound)):
        for damaged in [sound[:at], *(sound[:at] + bytes([b]) + sound[at + 1 :] for b in (0, 3, 0x7F, 0xFF))]:
            try:
                tg.load(damaged)
            except tg.Error:
                refused += 1
    assert refused > len(sound)
