"""A blank attention block in the form that Ascend's compiler fuses, for scripts to fill in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph_refactor import OnnxGraph

# The names of its elements. Those of the branches start with "q_", "k_" or "v_" as well.
START_ADD, END_ADD, END_ADD_B = "start_add", "end_add", "end_add_b"
MATMUL, MATMUL_W = "matmul", "matmul_w"
ADD, ADD_B = "add", "add_b"
RESHAPE, RESHAPE_S = "reshape", "reshape_s"
TRANSPOSE, K_TRANSPOSE2 = "transpose", "k_transpose2"
QK_MATMUL, SOFTMAX, SCORE_V_MATMUL = "qk_matmul", "softmax", "score_v_matmul"
MUL, MUL_B = "mul", "mul_b"
QK_MASK_ADD, QK_MASK_ADD_B = "qk_mask_add", "qk_mask_add_b"


def get_k_2nd_perm(q_perm: Sequence[int]) -> list[int]:
    """The permutation of that rank that swaps the last two axes."""
    axes = list(range(len(q_perm)))
    return axes[:-2] + axes[:-3:-1]


def gen_normal_subgraph(prefix: str = "0.") -> OnnxGraph:
    """It has no inputs or outputs, and its constants are zeros."""
    graph = OnnxGraph("normal_pattern")

    def add(name: str, op_type: str, *inputs: str, **attrs: Any) -> str:
        return graph.add_node(name, op_type, list(inputs), [f"{name}_output"], attrs).outputs[0]

    def blank(name: str) -> str:
        return graph.add_initializer(name, np.zeros((1, 1))).name

    def linear(stem: str, x: str) -> str:
        product = add(stem + MATMUL, "MatMul", x, blank(stem + MATMUL_W))
        return add(stem + ADD, "Add", product, blank(stem + ADD_B))

    def heads(stem: str) -> str:
        split = add(stem + RESHAPE, "Reshape", linear(stem, start), blank(stem + RESHAPE_S))
        return add(stem + TRANSPOSE, "Transpose", split, perm=[0, 2, 1, 3])

    start = add(prefix + START_ADD, "Add")
    q, k, v = (heads(f"{prefix}{branch}_") for branch in "qkv")
    x = add(prefix + QK_MATMUL, "MatMul", q, add(prefix + K_TRANSPOSE2, "Transpose", k, perm=[0, 1, 3, 2]))
    x = add(f"bert_{prefix}{MUL}", "Mul", x, blank(prefix + MUL_B))
    x = add(prefix + QK_MASK_ADD, "Add", x, blank(prefix + QK_MASK_ADD_B))
    x = add(prefix + SCORE_V_MATMUL, "MatMul", add(prefix + SOFTMAX, "Softmax", x, axis=-1), v)
    x = add(prefix + TRANSPOSE, "Transpose", x, perm=[0, 2, 1, 3])
    x = linear(prefix, add(prefix + RESHAPE, "Reshape", x, blank(prefix + RESHAPE_S)))
    add(prefix + END_ADD, "Add", x, blank(prefix + END_ADD_B))
    graph.update_map()
    return graph
