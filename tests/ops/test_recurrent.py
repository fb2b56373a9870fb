"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest

from harness import Const, check_op, check_op_error, op_model, random, run_onnxruntime

CELLS = [
    ("RNN", {}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("LSTM", {}),
    ("LSTM", {"input_forget": 1}),
]
HIDDEN = 19


def inputs_of(op, steps, batch, directions=1, lengths=None):
    gates = HIDDEN * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = [random(directions, *shape) / 6 for shape in [(gates, 5), (gates, HIDDEN), (2 * gates,)]]
    inputs = [random(steps, batch, 5), *weights, lengths, random(directions, batch, HIDDEN)]
    if op == "LSTM":
        inputs += [random(directions, batch, HIDDEN, seed=1), random(directions, 3 * HIDDEN) / 2]
    return inputs


def options_of(op, **attributes):
    return {"hidden_size": HIDDEN, "outputs": 3 if op == "LSTM" else 2, "opset": 14, **attributes}


@pytest.mark.parametrize(("op", "attributes"), CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("steps", "lengths"), [(1, [1]), (40, [40, 7, 33])])
def test_directions_and_lengths(op, attributes, direction, steps, lengths):
    directions = 2 if direction == "bidirectional" else 1
    inputs = inputs_of(op, steps, len(lengths), directions, np.array(lengths, np.int32))
    check_op(op, inputs, **options_of(op, direction=direction, **attributes))


@pytest.mark.parametrize(("op", "attributes"), CELLS)
def test_clip_and_an_empty_sequence(op, attributes):
    inputs = inputs_of(op, 4, 2, lengths=np.array([4, 0], np.int32))
    check_op(op, inputs, **options_of(op, clip=0.5, **attributes))


def with_constant_weights(inputs):
    """Without peepholes, as exporters write these layers."""
    return [Const(x) if i in (1, 2, 3) else x for i, x in enumerate(inputs[:7])]


@pytest.mark.parametrize(("op", "attributes"), CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("steps", "lengths"), [(1, [1]), (9, [9, 0, 4]), (40, list(range(6, 41, 2)))])
def test_constant_weights(op, attributes, direction, steps, lengths):
    directions = 2 if direction == "bidirectional" else 1
    inputs = with_constant_weights(
        inputs_of(op, steps, len(lengths), directions, np.array(lengths, np.int32))
    )
    check_op(op, inputs, **options_of(op, direction=direction, **attributes))
    check_op(op, inputs[:3], **options_of(op, direction=direction, clip=0.5, **attributes))


@pytest.mark.parametrize("batch", [1, 7])
def test_constant_weights_that_overflow_the_cache(batch):
    hidden = 520
    weights = [Const(random(1, 4 * hidden, depth) / 20) for depth in (5, hidden)]
    check_op("LSTM", [random(4, batch, 5), *weights], **options_of("LSTM", hidden_size=hidden))


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_constant_weights_with_the_batch_first(op):
    inputs = with_constant_weights(inputs_of(op, 4, 3, directions=2))
    options = options_of(op, direction="bidirectional")
    y, *states = run_onnxruntime(*op_model(op, inputs, **options))
    expected = (y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states))
    swapped = [x.swapaxes(0, 1).copy() if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    check_op(op, swapped, expected, layout=1, **options)


@pytest.mark.parametrize(
    "activations",
    [
        ["HardSigmoid", "Softsign", "ScaledTanh"],
        ["Sigmoid", "Elu", "Affine"],
        ["Tanh", "LeakyRelu", "Softplus"],
    ],
)
def test_activations_take_their_parameters_in_order(activations):
    parameters = {"activation_alpha": [0.3, 0.7], "activation_beta": [0.4, 0.6]}
    check_op("LSTM", inputs_of("LSTM", 3, 2), **options_of("LSTM", activations=activations, **parameters))


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_batch_first_in_float64(op):
    inputs = inputs_of(op, 4, 3, directions=2)
    options = options_of(op, direction="bidirectional")
    y, *states = run_onnxruntime(*op_model(op, inputs, **options))
    expected = (y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states))
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    wide = [None if x is None else Const(x.astype(np.float64, order="C")) for x in swapped]
    wide[0] = wide[0].value
    check_op(op, wide, tuple(x.astype(np.float64) for x in expected), layout=1, atol=1e-5, **options)


def test_no_steps_end_in_zeros():
    inputs = with_constant_weights(inputs_of("GRU", 0, 2))
    expected = (np.zeros((0, 1, 2, HIDDEN), np.float32), np.zeros((1, 2, HIDDEN), np.float32))
    check_op("GRU", inputs, expected, **options_of("GRU"))


def test_errors():
    inputs = inputs_of("GRU", 4, 1)
    check_op_error("GRU", inputs_of("GRU", 4, 1, lengths=np.array([5], np.int32)), "length 5 is out of range")
    too_long = with_constant_weights(inputs_of("GRU", 4, 1, lengths=np.array([5], np.int32)))
    check_op_error("GRU", too_long, "length 5 is out of range")
    check_op_error("LSTM", with_constant_weights(inputs), r"W must have shape \[1,76,5\]")
    check_op_error("LSTM", inputs, r"W must have shape \[1,76,5\]")
    check_op_error("GRU", inputs, r"W must have shape \[2,57,5\]", direction="bidirectional")
    check_op_error("GRU", inputs, "no activation 'Gelu'", activations=["Gelu", "Tanh"])
    check_op_error("GRU", inputs, "must have 2 entries", activations=["Tanh"])
