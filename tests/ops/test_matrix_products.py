"""MatMul, Gemm, GroupedMatMul, Einsum and Det against NumPy."""

import numpy as np
import pytest

from harness import Const, assert_close, check_op, check_op_error, random, run_op


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((2, 3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 1, 3, 5), (4, 5, 9)),
        ((2, 3, 5), (1, 1, 5, 4)),
        ((3, 300), (300, 130)),
        ((261, 259), (259, 133)),
        ((0, 2), (2,)),
        ((2, 0), (0, 3)),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_matmul(left, right, dtype):
    a, b = random(*left, dtype=dtype), random(*right, dtype=dtype, seed=1) / dtype(16)
    check_op("MatMul", [a, b], np.matmul(*wide(a, b)).astype(dtype))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_integer_products_are_exact_and_wrap(dtype):
    a, b = np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 5, 5), dtype)
    check_op("MatMul", [a, b], a @ b)
    check_op("Gemm", [a, b, b[0]], dtype(2) * (a @ b) + dtype(3) * b[0], alpha=2.0, beta=3.0)
    check_op("Einsum", [a, b], a @ b, equation="ij,jk")


@pytest.mark.parametrize("addend", [(), (4,), (3, 1), (3, 4)])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(addend, trans_a, trans_b):
    a, b, c = random(3, 5), random(5, 4), random(*addend)
    inputs = [a.T.copy() if trans_a else a, Const(b.T.copy() if trans_b else b), c]
    check_op(
        "Gemm", inputs, 0.5 * (a @ b) - 2 * c, alpha=0.5, beta=-2.0, transA=trans_a, transB=trans_b, opset=7
    )


def test_gemm_ignores_its_addend_when_beta_is_zero():
    a, b = random(3, 5), random(5, 4)
    check_op("Gemm", [a, b, np.full(4, np.nan, np.float32)], a @ b, beta=0.0)


def test_gemm_takes_any_rank_from_version_29():
    a, b, c = random(2, 5, 3), random(5, 4), random(2, 1, 4)
    check_op("Gemm", [a, Const(b), c], a.swapaxes(1, 2) @ b + c, transA=1, opset=29)
    check_op("Gemm", [b[:, 0].copy(), Const(b)], b[:, 0] @ b, transA=1, opset=29)
    check_op_error("Gemm", [random(2, 3, 5), b], "must have rank 2", opset=13)


@pytest.mark.parametrize("tokens", [0, 2, 40])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(tokens, transposed):
    x, w, bias = random(tokens, 19), random(3, 19, 7), random(3, 7)
    groups = np.random.default_rng(0).integers(0, 3, (tokens, 2))
    expected = np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups]
    given = w.swapaxes(1, 2).copy() if transposed else w
    check_op("GroupedMatMul", [x, given, groups, bias], expected, transB=transposed, opset=29)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ij", [(2, 3)]),
        ("bA", [(2, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("i,i", [(4,), (4,)]),
        (",i->i", [(), (4,)]),
        ("i,j->ji", [(4,), (3,)]),
        ("bhwc,hkc->bhwk", [(2, 3, 4, 5), (3, 6, 5)]),
        ("abcd, dcef -> fab", [(2, 3, 4, 5), (5, 4, 2, 3)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i...->...", [(3, 2), (3, 1)]),
        ("ijk,jkl->il", [(2, 1, 4), (3, 1, 5)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("aij,jk->aik", [(0, 2, 3), (3, 4)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    check_op("Einsum", inputs, np.einsum(equation, *wide(*inputs)).astype(np.float32), equation=equation)


def test_det():
    x = random(4, 5, 5, dtype=np.float64)
    x[1, 0, 0] = 0
    x[2, :, 1] = 0
    check_op("Det", [x], np.linalg.det(x))
    check_op("Det", [random(2, 0, 0)], np.ones(2, np.float32))


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        (
            "MatMul",
            [(1, 48), (64, 12)],
            {},
            r"float32\[1,48\] by float32\[64,12\]: inner sizes 48 and 64 differ",
        ),
        ("MatMul", [(2, 1, 4), (3, 4, 1)], {}, "batch sizes 2 and 3 differ"),
        ("MatMul", [(), (3,)], {}, "scalar"),
        ("Gemm", [(2, 3), (3, 4), (3,)], {}, r"C must broadcast to \[2,4\]"),
        ("Einsum", [(2, 3)], {"equation": "ij,jk"}, "2 terms for 1 inputs"),
        ("Einsum", [(2, 3)], {"equation": "ijk..."}, "rank 2"),
        ("Einsum", [(2, 3)], {"equation": "ij->k"}, "'k' in its output"),
        ("Einsum", [(2, 3)], {"equation": "i1"}, "only letters"),
        ("Einsum", [(2, 3)], {"equation": "ii"}, "must have size 2"),
        ("Einsum", [(2, 3), (3, 2)], {"equation": "ij,ij"}, r"must have size 2|cannot (broadcast|expand)"),
        ("Det", [(2, 3)], {}, "not square"),
    ],
)
def test_errors(op, shapes, attributes, message):
    check_op_error(op, [random(*shape) for shape in shapes], message, **attributes)


def test_group_out_of_range():
    inputs = [random(1, 2), random(3, 2, 2), np.array([[-1]])]
    check_op_error("GroupedMatMul", inputs, "group -1 is out of range for 3 groups", opset=29)


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("depth", [4097, 70_000, 3_000_001])
def test_the_reference_product_keeps_the_terms_of_a_long_sum(rows, depth):
    a, b = np.full((rows, depth), 0.1, np.float32), np.ones((depth, 2), np.float32)
    (actual,) = run_op("MatMul", [a, b], engine="reference")
    assert_close(actual, np.full((rows, 2), depth * np.float64(a[0, 0]), np.float32), rtol=4e-6, atol=0)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3, 7, 9), (3, 9, 70)),
        ((7, 9), (2, 1, 9, 33)),
        ((3, 1, 5), (2, 1, 5, 64)),
        ((9,), (2, 9, 40)),
        ((2, 70, 128), (2, 128, 130)),
    ],
)
def test_matmul_by_a_stack_of_weights(left, right):
    a, b = random(*left), random(*right, seed=1) / 16
    check_op("MatMul", [a, Const(b)], np.matmul(*wide(a, b)).astype(np.float32))


@pytest.mark.parametrize(
    ("left", "right"), [((40, 1, 67), (40, 67, 1)), ((3, 900, 21), (21, 1)), ((5, 4), (4,))]
)
def test_matmul_by_one_column(left, right):
    a, b = random(*left), random(*right, seed=1) / 16
    check_op("MatMul", [a, b], np.matmul(*wide(a, b)).astype(np.float32))
