"""What training leaves in a frozen graph, against TensorFlow itself."""

import contextlib

import numpy as np
import pytest
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_harness import check, check_graph, operators, tf

import tensorgraft as tg
from harness import check_error, random

raw, v1 = tf.raw_ops, tf.compat.v1
IMAGE = random(2, 7, 8, 4)
SCALE, OFFSET, MEAN, VARIANCE = np.abs(random(4, 4)) + 0.1


@contextlib.contextmanager
def first_version():
    """A graph in which `cond` writes Switch and Merge itself, as TensorFlow 1 did."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            yield session
    finally:
        v1.enable_control_flow_v2()


def network(x, training):
    """Batch normalisation and dropout, as the layers of TensorFlow 1 wrote them."""
    average = v1.Variable(MEAN, use_resource=False)
    x = tf.nn.conv2d(x, random(3, 3, 4, 4), 1, "SAME")

    def learn():
        y, mean, _ = v1.nn.fused_batch_norm(x, SCALE, OFFSET)
        with tf.control_dependencies([v1.assign_sub(average, 0.01 * (average - mean))]):
            return tf.identity(y)

    y = tf.cond(
        training,
        learn,
        lambda: v1.nn.fused_batch_norm(x, SCALE, OFFSET, average, VARIANCE, is_training=False)[0],
    )
    y = tf.nn.relu(y)
    return tf.identity(tf.cond(training, lambda: tf.nn.dropout(y, tf.constant(0.0)), lambda: y), "y")


@pytest.mark.parametrize("has_default", [False, True])
def test_a_network_with_a_learning_phase(has_default):
    with first_version() as session:
        x = v1.placeholder(tf.float32, [None, 7, 8, 4], "x")
        training = (
            v1.placeholder_with_default(False, (), "training")
            if has_default
            else v1.placeholder(tf.bool, (), "training")
        )
        y = network(x, training)
        session.run(v1.global_variables_initializer())
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        wanted = {flag: session.run(y, {x: IMAGE, training: flag}) for flag in (False, True)}
    graph = tg.load(frozen, input_types={"training": "bool"})
    for flag, result in wanted.items():
        check_graph(graph, {"x": IMAGE, "training": np.array(flag)}, [result], 1e-4)
    graph = tg.load(frozen)
    if not has_default:
        graph.pin("training", np.array(False))
    check_graph(graph, {"x": IMAGE}, [wanted[False]], 1e-4)
    assert not {"If", "BatchNormalization", "Relu"} & operators(graph).keys()


def nested(x, a, b):
    def inner():
        y = tf.exp(x)
        return tf.cond(b, lambda: (y + 1, y * x), lambda: (tf.cond(a, lambda: -y, lambda: y), x))

    p, q = tf.cond(a, inner, lambda: (x * 2, tf.ones([3])))
    return tf.cond(a, lambda: p + q, lambda: p - q) + tf.cond(b, lambda: 1.0, lambda: 2.0)


def guarded(x, a, b):
    """Its index is out of range unless the branch is taken."""
    index = tf.where(a, 1, 99)
    return tf.cond(a, lambda: tf.gather(x, index) + x, lambda: x) * tf.cast(b, tf.float32)


def frozen_with_flags(function, version):
    specs = [tf.TensorSpec([3], name="x"), tf.TensorSpec((), tf.bool, "a"), tf.TensorSpec((), tf.bool, "b")]
    if version == 2:
        traced = tf.function(function, autograph=False).get_concrete_function(*specs)
        return convert_variables_to_constants_v2(traced).graph.as_graph_def()
    with first_version() as session:
        function(*(v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs))
        return session.graph_def


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("function", [nested, guarded])
def test_conditions(function, version):
    graph, x = tg.load(frozen_with_flags(function, version)), random(3)
    for a, b in np.ndindex(2, 2):
        feeds = {"x": x, "a": np.array(bool(a)), "b": np.array(bool(b))}
        check_graph(graph, feeds, [function(*map(tf.constant, feeds.values())).numpy()])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", ["numerics", "assert"])
def test_a_check_in_a_branch_runs_only_there(kind, version):
    def function(x, a, b):
        def checked():
            if kind == "numerics":
                return tf.debugging.check_numerics(tf.sqrt(x), "the message")
            with tf.control_dependencies([tf.Assert(tf.reduce_all(x >= 0), ["the message"])]):
                return tf.sqrt(x)

        return tf.cond(a & b, checked, lambda: x) * 2

    graph, x = tg.load(frozen_with_flags(function, version)), np.float32([1, 4, 9])
    yes, no = np.array(True), np.array(False)
    check_graph(graph, {"x": x, "a": yes, "b": yes}, [np.sqrt(x) * 2])
    check_graph(graph, {"x": -x, "a": yes, "b": no}, [-x * 2])
    check_error(graph, {"x": -x, "a": yes, "b": yes}, "the message")


def test_dropout_with_a_fed_probability():
    with first_version() as session:
        x, keep = v1.placeholder(tf.float32, [None], "x"), v1.placeholder(tf.float32, (), "keep")
        tf.multiply(x / keep, tf.floor(keep + tf.random.uniform(tf.shape(x))), "y")
        model = tg.Session(tg.load(session.graph_def))
    ones = np.ones(1 << 20, np.float32)
    np.testing.assert_array_equal(model.run({"x": ones, "keep": np.float32(1)})["y"], ones)
    first, second = (model.run({"x": ones, "keep": np.float32(0.25)})["y"] for _ in range(2))
    assert set(np.unique(first)) == {0, 4}
    assert abs(first.mean() - 1) < 0.02
    assert (first != second).any()


def test_random_numbers_of_a_fixed_shape_are_not_folded():
    with first_version() as session:
        tf.identity(tf.random.normal([4000]), "y")
        model = tg.Session(tg.load(session.graph_def))
    first, second = (model.run({})["y"] for _ in range(2))
    assert abs(first.std() - 1) < 0.1
    assert (first != second).any()


def statistics(x, **options):
    results = raw.FusedBatchNormV3(x=x, scale=SCALE, offset=OFFSET, mean=MEAN, variance=VARIANCE, **options)
    return list(results[:3])


def backprop(x):
    return raw.Conv2DBackpropInput(
        input_sizes=[13, 16], filter=random(3, 3, 5, 4), out_backprop=x, strides=[1, 2, 2, 1], padding="SAME"
    )


def with_nans(x):
    return tf.where(x > 0.3, np.nan, x)


CASES = {
    "statistics": statistics,
    "averages": lambda x: statistics(x, exponential_avg_factor=0.1),
    "fake_quant_args": lambda x: [
        tf.quantization.fake_quant_with_min_max_args(x, *limits)
        for limits in [(-1, 2.1), (0.5, 2), (-3, -1, 4, True)]
    ],
    "fake_quant_vars": lambda x: [
        tf.quantization.fake_quant_with_min_max_vars(x, *limits) for limits in [(-0.7, 2.1), (0.0, 0.0)]
    ],
    "fake_quant_channels": lambda x: tf.quantization.fake_quant_with_min_max_vars_per_channel(
        x, -MEAN, SCALE, 5
    ),
    "penalty": lambda x: tf.nn.l2_loss(x / 10),
    "lrn": lambda x: [tf.nn.lrn(x), tf.nn.lrn(x, 1, 2.0, 0.1, 0.75)],
    "old_names": lambda x: raw.Concat(concat_dim=1, values=[raw.BiasAddV1(value=x, bias=OFFSET), x]),
    "print": lambda x: raw.Print(input=x, data=[tf.shape(x)], first_n=0),
    "arg_with_nan": lambda x: [tf.argmax(with_nans(x), 3), tf.argmin(with_nans(x), 1)],
    "two_sizes": backprop,
    "pool_integers": lambda x: tf.nn.max_pool2d(tf.cast(x * 2**28, tf.int32) + 1, 3, 2, "SAME"),
}


@pytest.mark.parametrize("name", CASES)
def test_operators(name):
    check(CASES[name], IMAGE, dynamic=(0,))


@pytest.mark.parametrize("width", [1, 2, 4])
def test_groups_that_only_a_run_knows(width):
    filters = random(3, 3, width, 8)
    check(lambda x: tf.nn.conv2d(x, filters, 2, "SAME"), IMAGE, dynamic=(0, 3))


def test_the_first_batch_normalisation():
    """TensorFlow has dropped its kernel, so the node is written as another and renamed."""
    with first_version() as session:
        x = v1.placeholder(tf.float32, IMAGE.shape, "x")
        tf.identity_n([x, MEAN, VARIANCE, OFFSET, SCALE], "y")
        frozen = session.graph_def
    node = frozen.node[-1]
    node.op = "BatchNormWithGlobalNormalization"
    node.attr["variance_epsilon"].f = 0.01
    for scales in (False, True):
        node.attr["scale_after_normalization"].b = scales
        wanted = tf.nn.batch_norm_with_global_normalization(
            IMAGE, MEAN, VARIANCE, OFFSET, SCALE, 0.01, scales
        )
        check_graph(tg.load(frozen), {"x": IMAGE}, [wanted.numpy()])
