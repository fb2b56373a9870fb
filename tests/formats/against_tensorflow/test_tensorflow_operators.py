"""Each TensorFlow operator, against TensorFlow itself."""

import inspect

import numpy as np
import pytest
from tensorflow_harness import check, freeze, tf

import tensorgraft as tg
from harness import random

raw = tf.raw_ops
IMAGE = random(2, 7, 8, 4)
CUBE = random(3, 4, 5)
WHOLE = np.int32([7, -7, 7, -7, 0, 6, -6, -(2**31)])
DIVISORS = np.int32([2, 2, -2, -2, 3, -3, 3, 3])
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Floor Inv IsInf IsNan
Log LogSoftmax Neg OnesLike Rank Reciprocal Relu Relu6 Rint Round Rsqrt Selu Shape Sigmoid
Sign Sin Sinh Size Snapshot Softmax Softplus Softsign Sqrt Square StopGradient Tan Tanh
ZerosLike"""
BINARY = """Add AddV2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum
Minimum Mul NotEqual Pow RealDiv SquaredDifference Sub"""
DTYPES = """bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64
complex64 complex128"""
RESIZE_MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
both_ways = pytest.mark.parametrize("dynamic", [(), (0, 1, 2)], ids=["static", "dynamic"])


@pytest.mark.parametrize("name", UNARY.split())
def test_unary(name):
    op = getattr(raw, name)
    parameter = next(iter(inspect.signature(op).parameters))
    x = np.float32([[-2.5, -0.5, 0.25, 0.5], [0.75, 1.5, 2.5, 7 if name == "Relu6" else 3]])
    check(lambda x: op(**{parameter: x}), x, dynamic=(0,))


@pytest.mark.parametrize("name", BINARY.split())
def test_binary(name):
    y = np.float32([2, -2, 0 if name == "DivNoNan" else 1.5])
    check(lambda x, y: getattr(raw, name)(x=x, y=y), np.float32([[2], [-3.5], [0.25], [-4]]), y)


@pytest.mark.parametrize("name", ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "FloorDiv", "FloorMod"])
def test_integers(name):
    check(lambda x, y: getattr(raw, name)(x=x, y=y), WHOLE, DIVISORS)


CUBE_CASES = {
    "logic": lambda x: [(x > 0) & (x < 1), (x > 1) | ~(x > -1), tf.where(x > 0, x, 2.0)],
    "select_rows": lambda x: raw.Select(condition=x[:, 0, 0] > 0, x=x, y=-x),
    "cast": lambda x: [tf.cast(x * 3, tf.int32), tf.cast(tf.cast(x, tf.int64), tf.bool)],
    "activations": lambda x: [
        tf.nn.leaky_relu(x),
        tf.nn.leaky_relu(x, 0.5),
        tf.nn.gelu(x),
        tf.nn.gelu(x, True),
    ],
    "add_n": lambda x: tf.add_n([x, x * x, -x]),
    "identity_n": lambda x: tf.identity_n([x, -x]),
    "checks": lambda x: tf.debugging.check_numerics(tf.ensure_shape(x, [3, 4, 5]), "x"),
    "bias": lambda x: [tf.nn.bias_add(x, random(5)), tf.nn.bias_add(x, random(4), "NCHW")],
    "matmul": lambda x: [tf.matmul(x[0], x[1], transpose_a=True), tf.matmul(x[0], x[1], transpose_b=True)],
    "batch_matmul": lambda x: [tf.matmul(x, x, adjoint_a=True), tf.matmul(x, x[0], adjoint_b=True)],
    "einsum": lambda x: [tf.einsum("abc,adc->abd", x, x), tf.einsum("...c,cd->...d", x, random(5, 2))],
    "reduce": lambda x: [tf.reduce_sum(x), tf.reduce_mean(x, -1, True), tf.reduce_prod(x, [0, 2])],
    "reduce_nothing": lambda x: raw.Sum(input=x, axis=np.int32([])),
    "extremes": lambda x: [
        tf.reduce_max(x, 1),
        tf.reduce_min(x, 0),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
    ],
    "all_any": lambda x: [tf.reduce_all(x > -1, 1), tf.reduce_any(x > 1, 2)],
    "cumsum": lambda x: [tf.cumsum(x, 1), tf.cumsum(x, -1, exclusive=True, reverse=True)],
    "top_k": lambda x: list(tf.math.top_k(x, 2)),
    "reshape": lambda x: [tf.reshape(x, [tf.shape(x)[0], -1]), tf.reshape(x[:, :0], [0, 7])],
    "axes": lambda x: [tf.squeeze(tf.expand_dims(x, -2), 2), tf.transpose(tf.transpose(x), [1, 0, 2])],
    "repeat": lambda x: [tf.tile(x, [2, 1, 3]), tf.broadcast_to(x[:, :1], tf.shape(x))],
    "generate": lambda x: [tf.fill(tf.shape(x)[1:], 2.5), tf.range(tf.shape(x)[1] // 2, -3, -2)],
    "join": lambda x: [tf.concat([x, -x], -2), tf.stack([x, -x], -1), tf.stack([x])],
    "split": lambda x: tf.split(x, 2, 1) + tf.split(x, [1, -1, 2], -1) + tf.unstack(x, 3),
    "pad": lambda x: [tf.pad(x, [[0, 1], [2, 0], [1, 3]], mode, 1.5) for mode in ("CONSTANT", "REFLECT")],
    "slice": lambda x: [tf.slice(x, [1, 0, 2], [-1, 3, 2]), tf.reverse(x, [0, -1])],
    "gather": lambda x: [tf.gather(x, [[3, 0]], axis=1), tf.gather(x, 2), tf.gather_nd(x, [[0, 1], [2, 3]])],
    "gather_batch": lambda x: tf.gather(x, [[3, 0], [1, 1], [2, 0]], batch_dims=1),
    "one_hot": lambda x: [tf.one_hot(tf.cast(x * 2, tf.int32), 3, 5.0, -1.0, axis) for axis in (-1, 0, 2)],
    "band": lambda x: [tf.linalg.band_part(x, *band) for band in [(-1, 0), (0, -1), (1, 2)]],
    "dynamic_bounds": lambda x: [
        x[: tf.shape(x)[0] - 1, tf.argmax(x[0, :, 0], 0, tf.int32) :: -1],
        x[tf.shape(x)[0] - 2],
    ],
}


@both_ways
@pytest.mark.parametrize("name", CUBE_CASES)
def test_arrays(name, dynamic):
    check(CUBE_CASES[name], CUBE, dynamic=dynamic)


@pytest.mark.parametrize("seed", range(12))
def test_strided_slice_masks(seed):
    rng = np.random.default_rng(seed)

    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-7, 8))

    def key():
        entries = [
            int(rng.integers(-3, 3))
            if rng.random() < 0.3
            else slice(bound(), bound(), int(rng.choice([1, 1, 2, -1, -2])))
            for _ in range(rng.integers(1, 4))
        ]
        for extra in (..., None, None):
            if rng.random() < 0.4:
                entries.insert(rng.integers(len(entries) + 1), extra)
        return tuple(entries)

    keys = [key() for _ in range(10)]
    check(lambda x: [x[key] for key in keys], CUBE, dynamic=(0, 1, 2) if seed % 2 else ())


@both_ways
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("kernel", "stride"), [(1, 1), (1, 3), (2, 1), (2, 2), (2, 4), (3, 1), (3, 2), (4, 3)]
)
def test_windows(kernel, stride, padding, dynamic):
    def windows(x):
        strides = [1, stride, stride, 1]
        return [
            tf.nn.conv2d(x, random(kernel, kernel, 4, 3), strides, padding),
            tf.nn.depthwise_conv2d(x, random(kernel, kernel, 4, 2), strides, padding),
            tf.nn.max_pool2d(x, kernel, stride, padding),
            tf.nn.avg_pool2d(x, kernel, stride, padding),
        ]

    check(windows, IMAGE, dynamic=dynamic)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 2), (2, 2), (3, 1), (3, 2), (4, 3)])
def test_transposed_convolution(kernel, stride, padding):
    small = tf.nn.avg_pool2d(IMAGE, kernel, stride, padding).numpy()
    filters = random(kernel, kernel, 3, 4)
    check(lambda x: tf.nn.conv2d_transpose(x, filters, [2, 7, 8, 3], stride, padding), small)


def batch_norm(x, training):
    scale, offset, mean = (random(4, seed=seed) for seed in range(3))
    statistics = (None, None) if training else (mean, np.abs(scale) + 0.5)
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, *statistics, 1e-3, is_training=training)[0]


def pooled(x):
    return tf.nn.max_pool2d(x, 2, 1, "SAME")


IMAGE_CASES = {
    "explicit": lambda x: tf.nn.conv2d(x, random(3, 2, 4, 5), [2, 1], [[0, 0], [1, 2], [3, 0], [0, 0]]),
    "dilated": lambda x: tf.nn.conv2d(x, random(3, 2, 4, 5), 1, "SAME", dilations=[2, 3]),
    "space_to_batch": lambda x: tf.nn.atrous_conv2d(x, random(3, 3, 4, 2), 2, "SAME"),
    "groups": lambda x: tf.nn.conv2d(x, random(3, 3, 2, 6), 1, "SAME"),
    "conv1d": lambda x: tf.nn.conv1d(x[:, 0], random(3, 4, 2), 2, "SAME"),
    "conv3d": lambda x: tf.nn.conv3d(x[..., None], random(2, 3, 2, 1, 3), [1, 1, 2, 1, 1], "SAME"),
    "pool3d": lambda x: [pool(x[..., None], 2, 2, "SAME") for pool in (tf.nn.max_pool3d, tf.nn.avg_pool3d)],
    "batch_norm": lambda x: [batch_norm(x, False), batch_norm(x, True)],
    "blocks": lambda x: [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x[:, :6], 2)],
    "moved_arithmetic": lambda x: [
        pooled(x) * random(8, 1) - random(4),
        pooled(x) + x,
        tf.nn.gelu(pooled(x)),
    ],
    "moved_concat": lambda x: [tf.concat([pooled(x), pooled(-x)], axis) for axis in (-1, 1)],
    "moved_split": lambda x: tf.split(pooled(x), 2, 3) + tf.split(pooled(x), [3, -1], 1),
    "moved_pad": lambda x: tf.pad(pooled(x), [[0, 1], [1, 2], [3, 0], [2, 1]]),
    "moved_mean": lambda x: [
        tf.reduce_mean(pooled(x), a, k) for a in ([1, 2], [1, 3], [2]) for k in (False, True)
    ],
}


@both_ways
@pytest.mark.parametrize("name", IMAGE_CASES)
def test_images(name, dynamic):
    check(IMAGE_CASES[name], IMAGE, dynamic=dynamic)


@pytest.mark.parametrize("op", [raw.ResizeBilinear, raw.ResizeNearestNeighbor], ids=["linear", "nearest"])
@pytest.mark.parametrize("mode", RESIZE_MODES, ids=str)
def test_resize(op, mode):
    check(lambda x: [op(images=x, size=size, **mode) for size in ([14, 16], [5, 3], [13, 4], [1, 1])], IMAGE)


@pytest.mark.parametrize("mode", RESIZE_MODES, ids=str)
@pytest.mark.parametrize(("old", "new"), [(14, 46), (26, 22), (8, 47), (2, 41), (14, 2), (2, 83)])
def test_nearest_rounds_as_tensorflow_does(old, new, mode):
    """At these sizes some positions fall on the edge between two pixels."""
    check(lambda x: raw.ResizeNearestNeighbor(images=x, size=[new, 1], **mode), random(1, old, 1, 1))


def test_channels_first_is_the_transpose_of_channels_last():
    """TensorFlow cannot run this layout on a CPU."""
    filters = random(3, 3, 4, 5)

    def network(x, layout):
        y = tf.nn.conv2d(x, filters, [2, 1], "SAME", layout)
        return tf.nn.max_pool2d(y, [2, 3], [1, 2], "SAME", layout)

    first = IMAGE.transpose(0, 3, 1, 2)
    (got,) = (
        tg.Session(freeze(lambda x: network(x, "NCHW"), first).SerializeToString())
        .run({"x0": first})
        .values()
    )
    np.testing.assert_allclose(got.transpose(0, 2, 3, 1), network(IMAGE, "NHWC"), atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES.split())
@pytest.mark.parametrize("values", [[3], [1, 0, 100], [2] * 5], ids=["listed", "raw", "repeated"])
def test_constants(dtype, values):
    wanted = np.array(values).astype(tf.as_dtype(dtype).as_numpy_dtype)
    frozen = freeze(lambda: tf.constant(wanted[0], shape=[5]) if len(values) == 5 else tf.constant(wanted))
    (got,) = tg.Session(tg.load(frozen)).run({}).values()
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("function", [tf.math.expm1, tf.math.log1p])
def test_functions_that_are_exact_near_zero(function):
    x = np.float32([0, 1e-30, -1e-9, 1e-4, -0.3, 0.49, 0.7, -0.999, -1, 3, 80, 1e30, np.inf, -np.inf, np.nan])
    for engine in ("reference", "tuned"):
        (y,) = tg.Session(freeze(function, x), engine=engine).run({"x0": x}).values()
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(y, np.float32(function(x.astype(np.float64))), 1e-6)


EDGES = np.float32([0, -0.0, 1.5, -2.25, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("name", ["Atan2", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py", "TruncateMod"])
def test_binary_functions_at_their_edges(name):
    x, y = np.meshgrid(EDGES, EDGES)
    check(lambda x, y: getattr(raw, name)(x=x, y=y), x, y)


BOXES = np.float32([[0, 0, 1, 1], [0.1, 0, 1, 0.9], [0.8, 0.7, 0.2, 0.1], [-0.3, 0.4, 0.6, 1.2]])
SCORES = np.float32([0.7, 0.9, 0.6, 0.2])
PLACES = np.int32([[2, 1], [0, 3]])
FURTHER_CASES = {
    "is_finite": lambda x: tf.math.is_finite(x[0, 0, 0] * EDGES),
    "clip": lambda x: raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.25),
    "truncate": lambda x: [tf.truncatediv(tf.cast(x * 9, tf.int32), 4), tf.truncatediv(x, 0.3)],
    "invert": lambda x: tf.bitwise.invert(tf.cast(x * 9, tf.int32)),
    "shapes": lambda x: [
        *raw.ShapeN(input=[x, x[0]]),
        tf.broadcast_dynamic_shape(raw.Shape(input=x[:, :1]), raw.Shape(input=x[0])),
    ],
    "symmetric": lambda x: tf.pad(x, [[0, 0], [4, 1], [2, 5]], "SYMMETRIC"),
    "roll": lambda x: tf.roll(x, [1, -7], [0, -1]),
    "reverse_sequence": lambda x: [
        tf.reverse_sequence(x, [1, 4, 2], 1),
        tf.reverse_sequence(x, [1, 2, 3, 3, 2], 0, 2),
    ],
    "where": lambda x: tf.where(x > 0.5),
    "unique": lambda x: list(tf.unique(tf.cast(tf.reshape(x, [-1]) * 2, tf.int64))),
    "permutation": lambda x: tf.math.invert_permutation(tf.math.top_k(x[0, 0], 5).indices),
    "scatter": lambda x: tf.scatter_nd([[1], [3], [1]], x, [4, 4, 5]),
    "scatter_into": lambda x: [
        getattr(tf, f"tensor_scatter_nd_{how}")(x, PLACES, x[1, :2])
        for how in ("update", "add", "sub", "max", "min")
    ],
    "segments": lambda x: [tf.math.unsorted_segment_sum(x, [2, -1, 2], 4), tf.math.segment_sum(x, [0, 2, 2])],
    "product_v3": lambda x: raw.BatchMatMulV3(x=x, y=x, Tout=tf.float32, adj_y=True),
    "suppression": lambda x: [
        tf.image.non_max_suppression(BOXES + x[0, 0, 0], SCORES, 3),
        *tf.image.non_max_suppression_with_scores(BOXES + x[0, 0, 0], SCORES, 4, 0.5, 0.3),
        *raw.NonMaxSuppressionV4(
            boxes=BOXES + x[0, 0, 0],
            scores=SCORES,
            max_output_size=4,
            iou_threshold=0.5,
            score_threshold=0.3,
            pad_to_max_output_size=True,
        ),
    ],
    "crop": lambda x: [
        tf.image.crop_and_resize(tf.stack([x, -x], -1), BOXES, [2, 0, 1, 1], size, method, 7)
        for size, method in (([3, 4], "bilinear"), ([1, 3], "bilinear"), ([4, 2], "nearest"))
    ],
}


@both_ways
@pytest.mark.parametrize("name", FURTHER_CASES)
def test_further_operators(name, dynamic):
    check(FURTHER_CASES[name], CUBE, dynamic=dynamic)
