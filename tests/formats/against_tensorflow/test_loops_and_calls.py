"""Loops, lists, conditions and calls: as functions, lowered to frames, and as TensorFlow 1 wrote them."""

import numpy as np
import pytest
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_harness import check_graph, keras, seed_weights, tf

import tensorgraft as tg
from harness import ENGINES, random

X = random(5, 2, 3)
W = random(3, 3) / 2
FORMS = ["functions", "frames", "version 1"]


def graph_def_of(function, form, x):
    """The first two axes of the input have no fixed size."""
    spec = tf.TensorSpec([None, None, *x.shape[2:]], x.dtype, "x")
    if form != "version 1":
        traced = tf.function(function, autograph=False).get_concrete_function(spec)
        if form == "frames" or traced.variables:
            traced = convert_variables_to_constants_v2(traced, lower_control_flow=form == "frames")
        return traced.graph.as_graph_def(), [each.name for each in traced.outputs]
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            results = tf.nest.flatten(function(tf.compat.v1.placeholder(spec.dtype, spec.shape, "x")))
            names = [tf.identity(result, f"y{i}").name for i, result in enumerate(results)]
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return graph.as_graph_def(), names


def check_form(function, form, *inputs):
    graph_def, outputs = graph_def_of(function, form, inputs[0])
    graph = tg.load(graph_def, outputs=outputs)
    for x in inputs:
        check_graph(graph, {"x": x}, [each.numpy() for each in tf.nest.flatten(function(tf.constant(x)))])
    return graph


def over_steps(x, step, *state, **options):
    def body(i, *rest):
        return i + 1, *step(i, *rest)

    return tf.while_loop(lambda i, *_: i < tf.shape(x)[0], body, (0, *state), **options)[1:]


def until_large(x):
    return tf.while_loop(lambda y, n: tf.reduce_sum(y * y) < 1e3, lambda y, n: (y * 2, n + 1), (x, 0))


def dynamic_rnn(x):
    """As TensorFlow 1 wrote it: the steps come from one TensorArray, and the results go to another."""
    steps = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[None, 3]).unstack(x)

    def step(i, h, results):
        h = tf.where(i < tf.range(tf.shape(h)[0])[:, None] + 3, tf.tanh(steps.read(i) + h @ W), h)
        return h, results.write(i, h)

    results = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[None, 3])
    h, results = over_steps(x, step, tf.zeros([tf.shape(x)[1], 3]), results)
    return h, results.stack()


def reads_what_it_wrote(x):
    sums = tf.TensorArray(tf.float32, 1, dynamic_size=True, clear_after_read=False).write(0, x[0])
    (sums,) = over_steps(x, lambda i, sums: [sums.write(i + 1, sums.read(i) + x[i])], sums)
    return sums.stack(), sums.size(), sums.gather([1, 0])


def writes_backwards(x):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    (rows,) = over_steps(x, lambda i, rows: [rows.write(tf.shape(x)[0] - 1 - i, x[i] * 2)], rows)
    return rows.stack()


def writes_in_a_branch(x):
    def step(i, rows):
        return [tf.cond(x[i, 0, 0] > 0, lambda: rows.write(i, x[i]), lambda: rows.write(i, -x[i]))]

    return over_steps(x, step, tf.TensorArray(tf.float32, tf.shape(x)[0]))[0].stack()


def grows(x):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
    # The count of rows is known on the first trip only.
    step = lambda i, y: [tf.concat([y, x[i] * tf.cast(tf.shape(y)[0], tf.float32)], 0)]  # noqa: E731
    return over_steps(x, step, tf.ones([1, 3]), shape_invariants=shapes)


def nested(x):
    def step(i, total):
        return [total + over_steps(x[i], lambda j, row: [tf.tanh(row + x[i, j])], tf.zeros([3]))[0]]

    return over_steps(x, step, tf.zeros([3]))


def loop_in_a_branch(x):
    return tf.cond(x[0, 0, 0] > 0, lambda: until_large(x)[0], lambda: x - 1)


LOOPS = {
    "until large": until_large,
    "dynamic_rnn": dynamic_rnn,
    "reads what it wrote": reads_what_it_wrote,
    "writes backwards": writes_backwards,
    "writes in a branch": writes_in_a_branch,
    "grows": grows,
    "nested": nested,
    "in a branch": loop_in_a_branch,
    "map_fn": lambda x: tf.map_fn(lambda row: tf.math.top_k(row, 2).indices, x, fn_output_signature=tf.int32),
    "scan": lambda x: tf.scan(lambda total, row: total * 0.5 + row, x),
    "most trips": lambda x: over_steps(x, lambda i, y: [y @ W], x, maximum_iterations=3),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", LOOPS)
def test_loops(name, form):
    check_form(LOOPS[name], form, X, -X, 100 * X[:1, :1])


@pytest.mark.parametrize("form", FORMS)
def test_results_that_are_only_written_are_not_copied_on_each_trip(form):
    graph = check_form(dynamic_rnn, form, X)
    assert "ScatterND" not in {node.op_type for node in graph.nodes()}


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_keras_layers(kind, form):
    layer = getattr(keras.layers, kind)
    tokens = np.int32([[3, 1, 4, 0, 0], [2, 7, 1, 8, 2]])
    model = keras.Sequential(
        [
            keras.layers.Embedding(9, 3, mask_zero=True),
            keras.layers.Bidirectional(layer(4, return_sequences=True)),
            layer(5),
        ]
    )
    model(tokens)
    check_form(seed_weights(model, tokens), form, tokens, tokens[:1, :2])


def test_a_list_as_a_stack():
    def function(x):
        raw, kind = tf.raw_ops, {"element_dtype": tf.float32}
        empty = raw.EmptyTensorList(element_shape=[-1, 3], max_num_elements=-1, **kind)
        (rows,) = over_steps(
            x, lambda i, rows: [raw.TensorListPushBack(input_handle=rows, tensor=x[i])], empty
        )
        rows, last = raw.TensorListPopBack(input_handle=rows, element_shape=-1, **kind)
        rows = raw.TensorListScatterIntoExistingList(input_handle=rows, tensor=x[:2], indices=[3, 0])
        spread = raw.TensorListScatterV2(tensor=x[:2], indices=[4, 1], element_shape=[2, 3], num_elements=6)
        stacks = [raw.TensorListStack(input_handle=each, element_shape=-1, **kind) for each in (rows, spread)]
        return last, raw.TensorListLength(input_handle=rows), *stacks

    check_form(function, "functions", X)


def test_calls_are_inlined():
    inner = tf.function(lambda x: (tf.math.top_k(x, 2).indices, tf.nn.relu(x)))
    outer = tf.function(lambda x: inner(x)[1] + inner(-x)[1])
    graph = check_form(lambda x: [outer(x), inner(x)[0]], "functions", X)
    assert {"Relu", "TopK"} <= {node.op_type for node in graph.nodes()}


@pytest.mark.parametrize("form", FORMS)
def test_a_check_in_a_loop(form):
    def function(x):
        def step(i, total):
            with tf.control_dependencies([tf.Assert(x[i, 0, 0] < 9, ["too large"])]):
                return [total + x[i, 0, 0]]

        return over_steps(x, step, 0.0)

    graph = check_form(function, form, X)
    for engine in ENGINES:
        with pytest.raises(tg.Error, match="too large"):
            tg.Session(graph, engine=engine).run({"x": X + np.float32([0, 0, 20, 0, 0])[:, None, None]})


@pytest.mark.parametrize("form", FORMS)
def test_an_unsupported_operator_in_a_loop_is_named(form):
    graph_def, outputs = graph_def_of(lambda x: over_steps(x, lambda i, y: [tf.math.lgamma(y)], x), form, X)
    with pytest.raises(tg.UnsupportedError, match="not supported: Lgamma"):
        tg.load(graph_def, outputs=outputs)


@pytest.mark.parametrize("form", FORMS[:2])
def test_the_outputs_need_no_names(form):
    assert len(tg.load(graph_def_of(dynamic_rnn, form, X)[0]).outputs) == 2


def test_a_function_that_calls_itself():
    graph_def, _ = graph_def_of(lambda x: tf.function(tf.nn.relu)(x) + 1, "functions", X)
    function = graph_def.library.function[0]
    next(node for node in function.node_def if node.op == "Relu").op = function.signature.name
    with pytest.raises(tg.UnsupportedError, match="nest over 64 deep"):
        tg.load(graph_def)
