"""QDQ groups on integer kernels. Scales are powers of two, so float32 is exact and every code must agree."""

import numpy as np
import pytest
from rewrite_harness import check_rewrite, f32, graph

from harness import check_model, random
from tensorgraft import _native


class Qdq:
    """Writes a model as a static quantiser does."""

    def __init__(self, codes=np.uint8):
        self.codes = codes
        self.lines = []
        self.constants = {}

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def node(self, op, *inputs):
        self.lines.append(f"v{len(self.lines)} = {op}({', '.join(inputs)})")
        return f"v{len(self.lines) - 1}"

    def rounded(self, x, scale=1 / 16, zero=101):
        coding = self.constant(f32(scale)), self.constant(self.codes(zero + np.iinfo(self.codes).min))
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *coding), *coding)

    def weight(self, *shape, axis=0, dtype=np.int8):
        """With a scale for each position on `axis`, or with one if that is None."""
        rng = np.random.default_rng(len(self.lines))
        lines = () if axis is None else shape[axis]
        codes = (rng.integers(0, 256, shape) + np.iinfo(dtype).min).astype(dtype)
        scale = f32(2.0 ** rng.integers(-10, -7, lines))
        zero = np.zeros(lines, dtype) if dtype == np.int8 else rng.integers(120, 136, lines).astype(dtype)
        return self.node(f"DequantizeLinear<axis={axis or 0}>", *map(self.constant, (codes, scale, zero)))

    def bias(self, count):
        return self.node(
            "DequantizeLinear", self.constant(np.int32(random(count) * 500)), self.constant(f32(2**-11))
        )

    def model(self, shape, *outputs):
        return graph(
            f"float[{shape}] x", "\n".join(self.lines), ", ".join(outputs), opset=21, **self.constants
        )


def check(model, operators, **options):
    check_rewrite(model, f"QuantizeLinear DequantizeLinear {operators}", tolerance=0, **options)


@pytest.mark.parametrize("codes", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("shape", "filters", "attributes"),
    [
        ("n,8,6,5", (70, 8, 1, 1), "group=1"),
        ("n,8,7,7", (16, 8, 1, 1), "strides=[2,2]"),
        ("n,8,6,5", (9, 8, 3, 3), "pads=[1,1,1,1]"),
        ("n,3,12,11", (8, 3, 5, 5), "pads=[2,1,0,3], strides=[2,3]"),
        ("n,4,9,9", (6, 4, 3, 2), "dilations=[2,3]"),
        ("n,6,5,5", (4, 3, 3, 3), 'group=2, auto_pad="SAME_LOWER"'),
        ("n,8,5,5", (4, 4, 2, 2), "group=2"),
        ("n,70,5,6", (70, 1, 3, 3), "group=70, pads=[1,1,1,1], strides=[2,1]"),
        ("n,4,40", (5, 4, 3), "pads=[4,0]"),
        ("1,2,4,3,5", (3, 2, 2, 2, 3), "pads=[1,0,1,0,1,1]"),
    ],
)
def test_convolutions(codes, shape, filters, attributes):
    q = Qdq(codes)
    weight = q.weight(*filters, dtype=np.int8 if codes == np.uint8 else np.uint8)
    y = q.rounded(q.node(f"Conv<{attributes}>", q.rounded("x"), weight, q.bias(filters[0])))
    check(q.model(shape, y), "QuantisedConv")


@pytest.mark.parametrize("codes", [np.uint8, np.int8])
def test_a_residual_network_stays_in_codes(codes):
    q = Qdq(codes)

    def conv(x, *filters):
        pads = [filters[-1] // 2] * 4
        return q.rounded(q.node(f"Conv<pads={pads}>", x, q.weight(*filters), q.bias(filters[0])))

    def relu(x):
        return q.rounded(q.node("Relu", x), 1 / 32, 0)

    x = relu(conv(q.rounded("x"), 8, 3, 3, 3))
    x = q.rounded(q.node("MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>", x), 1 / 32, 0)
    x = relu(q.node("Add", conv(x, 64, 8, 3, 3), conv(x, 64, 8, 1, 1)))
    x = relu(q.node("Add", x, conv(relu(conv(x, 8, 64, 1, 1)), 64, 8, 1, 1)))
    x = q.rounded(q.node("Flatten", q.rounded(q.node("GlobalAveragePool", x))))
    y = q.rounded(q.node("Gemm<transB=1>", x, q.weight(10, 64), q.bias(10)), 1 / 8)
    operators = "QuantisedConv " * 5 + "MaxPool DequantizeLinear GlobalAveragePool QuantizeLinear Flatten"
    check(q.model("n,3,8,8", y), f"{operators} QuantisedDense")


@pytest.mark.parametrize(("axis", "transposed"), [(1, False), (None, False), (0, True)])
def test_matrix_products(axis, transposed):
    q = Qdq()
    weight = q.node("Transpose", q.weight(9, 7)) if transposed else q.weight(7, 9, axis=axis)
    product = q.node("Add", q.node("MatMul", q.rounded("x"), weight), q.bias(9))
    check(q.model("n,5,7", q.rounded(q.node("LeakyRelu<alpha=0.25>", product))), "QuantisedDense")


def test_scales_along_the_summed_axis_are_a_near_miss():
    q = Qdq()
    y = q.node("MatMul", q.rounded("x"), q.weight(8, 8, axis=0))
    check(q.model("n,8", y), "Dense", near_miss=("qdq", "one for each output"))


def test_sums_that_could_wrap_stay_in_floats():
    q = Qdq()
    codes = q.constant(np.full((40_000, 1), 255, np.uint8))
    y = q.node("MatMul", q.rounded("x", 1, 0), q.node("DequantizeLinear", codes, q.constant(f32(1))))
    check_rewrite(
        q.model("1,40000", y),
        "QuantizeLinear DequantizeLinear Dense",
        feeds={"x": np.full((1, 40_000), 255, f32)},
        expected=[f32([[255 * 255 * 40_000]])],
        near_miss=("qdq", "int32"),
        tolerance=2**-10,
    )


@pytest.mark.parametrize("shape", ["n,5,7", "7"])
def test_a_bias_after_the_product_is_rounded(shape):
    q = Qdq()
    product = q.rounded(q.node("MatMul", q.rounded("x"), q.weight(7, 70, axis=1)))
    check(q.model(shape, q.rounded(q.node("Add", q.bias(70), product), 1 / 8)), "QuantisedDense")


@pytest.mark.parametrize("is_output", [False, True])
def test_an_activation_of_codes_is_one_table(is_output):
    q = Qdq(np.int8)
    x = q.rounded("x", 1 / 32)
    gate = q.rounded(q.node("HardSigmoid<alpha=0.25>", q.node("Div", x, q.constant(f32([0.5])))), 1 / 256, 0)
    y = q.rounded(q.node("Mul", x, gate), 1 / 64, 20)
    # Codes that are an output stay signed.
    check(q.model("n,900", y, *["v0"] * is_output), "QuantisedLookup")


def test_a_factor_for_each_column_has_no_table():
    q = Qdq()
    y = q.rounded(q.node("Mul", q.rounded("x"), q.constant(f32([1, 2, 4]))))
    check(q.model("n,3", y), "Mul QuantizeLinear DequantizeLinear")


def test_only_gathered_rows_are_dequantised():
    q = Qdq()
    y = q.node("Gather<axis=1>", q.rounded("x"), q.constant(np.int64([[3, -1]])))
    model = q.model("n,9", y)
    check(model, "Gather")
    assert _native._rewrite(model)["graph"].nodes()[-1].op_type == "DequantizeLinear"


def test_a_sum_of_codes():
    q = Qdq()
    total = q.node("Add", q.rounded("x"), q.rounded(q.node("Abs", "x"), 1 / 64, 3))
    check(q.model("n,700", q.rounded(q.node("Relu", total), 1 / 8)), "Abs QuantizeLinear QuantisedAdd")


def test_pooling_between_other_scales_takes_a_table():
    q = Qdq()
    y = q.rounded(q.node("MaxPool<kernel_shape=[2]>", q.rounded("x")), 1 / 8)
    check(q.model("n,3,8", y), "MaxPool QuantisedLookup")


def test_codes_that_are_an_output_keep_their_sign():
    q = Qdq(np.int8)
    x = q.rounded("x")
    y = q.rounded(q.node("Conv<pads=[1,1]>", x, q.weight(5, 4, 3)))
    check(q.model("n,4,9", y, "v0", f"v{len(q.lines) - 2}"), "QuantisedConv")


def test_a_residual_that_is_the_input_is_not_overwritten():
    q = Qdq()
    x = q.rounded("x")
    y = q.rounded(q.node("Add", q.node("MatMul", x, q.weight(200, 200, axis=1)), x))
    check(q.model("n,200", y), "QuantisedDense")


def test_qlinear_operators_requantise_in_their_epilogues():
    q = Qdq()
    scale, zero, weight_scale, weight_zero = map(
        q.constant, (f32(0.05), np.uint8(99), f32(0.004), np.uint8(128))
    )
    x = q.node("QuantizeLinear", "x", scale, zero)
    for op, shape, bias in [
        ("QLinearConv", (6, 4, 3), [q.constant(np.int32(random(6) * 900))]),
        ("QLinearMatMul", (7, 5), []),
    ]:
        weight = q.constant((random(*shape) * 30 + 128).astype(np.uint8))
        x = q.node(op, x, scale, zero, weight, weight_scale, weight_zero, scale, zero, *bias)
    check(q.model("n,4,9", q.node("DequantizeLinear", x, scale, zero)), "QuantisedConv QuantisedDense")


@pytest.mark.parametrize("codes", [np.uint8, np.int8])
def test_pooling_that_overhangs_the_image(codes):
    q = Qdq(codes)
    coding = q.constant(f32(1 / 16)), q.constant(codes(5))
    pool = "MaxPool<kernel_shape=[2,3], ceil_mode=1, strides=[2,2], dilations=[2,1], pads=[0,1,0,0]>"
    y = q.node("DequantizeLinear", q.node(pool, q.node("QuantizeLinear", "x", *coding)), *coding)
    check(q.model("n,70,8,7", y), "MaxPool")


@pytest.mark.parametrize("codes", [np.uint8, np.int8])
@pytest.mark.parametrize("half", [5, 32])
def test_a_detector_stays_in_codes(codes, half):
    q = Qdq(codes)

    def conv(x, *filters):
        y = q.rounded(q.node(f"Conv<pads={[filters[-1] // 2] * 4}>", x, q.weight(*filters)), 1 / 8)
        gate = q.rounded(q.node("HardSigmoid<alpha=0.25>", y), 1 / 256, 0)
        return q.rounded(q.node("Mul", y, gate), 1 / 16, 20)

    x = conv(q.rounded("x"), 2 * half, 3, 3, 3)
    bounds = [q.constant(np.int64([n])) for n in (0, half, 2 * half, 1)]
    left, right = (q.rounded(q.node("Slice", x, *bounds[i : i + 2], bounds[3]), 1 / 16, 20) for i in (0, 1))
    total = q.rounded(q.node("Add", right, conv(right, half, half, 3, 3)), 1 / 8)
    x = q.rounded(q.node("Concat<axis=1>", left, right, total), 1 / 8)
    x = q.rounded(q.node("Resize", x, '""', q.constant(f32([1, 1, 2, 3]))), 1 / 8)
    operators = "QuantisedConv " * 3 + "Slice Slice QuantisedAdd QuantisedConcat Resize"
    check(q.model("n,3,7,23", conv(x, 9, 3 * half, 1, 1)), operators)


@pytest.mark.parametrize(("axis", "length"), [(0, 3), (1, 5000), (-1, 5000), (2, 4)])
def test_codes_are_split_and_joined(axis, length):
    q = Qdq()
    q.lines.append(f"a, b = Split<axis={axis}, num_outputs=2>({q.rounded('x')})")
    y = q.rounded(q.node(f"Concat<axis={axis}>", q.rounded("b", 1 / 4), q.rounded("a")))
    check(q.model(f"2,6,{length}", y), "Split QuantisedConcat")


def test_interpolation_stays_in_floats():
    q = Qdq()
    y = q.rounded(q.node('Resize<mode="linear">', q.rounded("x"), '""', q.constant(f32([1, 1, 2, 2]))))
    check(q.model("n,8,4,4", y), "Resize QuantizeLinear DequantizeLinear")


@pytest.mark.parametrize("strides", [[1, 1], [2, 2], [3, 1], [1, 3]])
@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 0, 0, 0], [3, 4, 0, 2]])
def test_depthwise_between_other_convolutions(strides, pads):
    q = Qdq()
    x = q.rounded(q.node("Conv", q.rounded("x"), q.weight(70, 2, 1, 1)), 1 / 64)
    y = q.node(f"Conv<group=70, strides={strides}, pads={pads}>", x, q.weight(70, 1, 3, 3), q.bias(70))
    y = q.rounded(
        q.node("Abs", q.rounded(q.node("Clip", y, q.constant(f32(-1)), q.constant(f32(2))), 1 / 64))
    )
    check(q.model("n,2,19,8", y), "QuantisedConv QuantisedConv")


@pytest.mark.parametrize("op", ["MatMul", "Conv"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_factor_for_each_column_before_the_rounding(op, sign):
    q = Qdq()
    factors = f32(sign * 2.0 ** (np.arange(70) % 3))
    y = q.node(op, q.rounded("x"), q.weight(7, 70, axis=1) if op == "MatMul" else q.weight(70, 40, 1))
    y = q.node("Clip", y, q.constant(f32(-0.25)), q.constant(f32(0.75)))
    y = q.rounded(q.node("Mul", y, q.constant(factors if op == "MatMul" else factors[:, None])))
    check(q.model("n,40,7", y), "QuantisedDense" if op == "MatMul" else "QuantisedConv")


@pytest.mark.parametrize("codes", [np.uint8, np.int8])
def test_codes_at_both_ends_of_an_elementwise_chain(codes):
    q = Qdq(codes)
    gate = q.rounded(q.node("ReduceMax", "x", q.constant(np.int64([1]))), 1 / 4)
    y = q.rounded(q.node("Mul", q.rounded(q.node("Transpose<perm=[0,2,1]>", "x")), gate), 1 / 8)
    operators = "ReduceMax Transpose Mul" + " QuantizeLinear DequantizeLinear" * 2
    check(q.model("n,37,37", y), operators)


@pytest.mark.parametrize(("codes", "axis"), [(np.uint8, 1), (np.int8, None)])
def test_a_transposed_convolution_with_adjacent_windows(codes, axis):
    q = Qdq(codes)
    weight = q.weight(6, 5, 2, 3, axis=axis, dtype=np.int8 if axis is None else np.uint8)
    y = q.rounded(q.node("ConvTranspose<strides=[2,3]>", q.rounded("x"), weight, q.bias(5)))
    check(q.model("2,6,4,7", y), "QuantisedDense Reshape Reshape" + " Transpose" * 3)
    check_model(q.model("n,6,h,w", y), {"x": random(3, 6, 2, 5)}, rtol=0, atol=0)


def test_overlapping_windows_stay_in_floats():
    q = Qdq()
    y = q.rounded(q.node("ConvTranspose<strides=[2,2]>", q.rounded("x"), q.weight(6, 5, 3, 3, axis=1)))
    check(
        q.model("n,6,4,7", y), "ConvTranspose QuantizeLinear DequantizeLinear", near_miss=("qdq", "overlap")
    )
