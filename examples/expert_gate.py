"""Builds the gate of a mixture of experts, and runs it. expert_gate.cpp builds the same graph."""

import numpy as np

import tensorgraft as tg
from tensorgraft import ops

WIDTH = 7168
EXPERTS = 256
TOKENS_KEPT = 4
EXPERTS_CHOSEN = 4


def build_gate() -> tg.Graph:
    b = tg.Builder("gate")
    hidden = b.input("hidden", "float32", ["batch", "sequence", WIDTH])
    weight = b.input("weight", "float32", [EXPERTS, WIDTH])
    bias = b.input("bias", "float32", [EXPERTS])

    scores = ops.sigmoid(ops.reshape(hidden, [-1, WIDTH]) @ ops.transpose(weight))
    biased = scores + bias

    # Only the tokens whose two best scores have the largest sums keep their scores.
    with b.scope("mask"):
        strength = ops.reduce_sum(ops.top_k(biased, 2).values, -1, keepdims=False)
        strongest = ops.top_k(strength, TOKENS_KEPT).indices
        marks = ops.scatter_elements(ops.constant_of_shape(ops.shape(strength)), strongest, [1] * TOKENS_KEPT)
        masked = ops.where(marks[:, None] > 0, biased, 0)

    experts = ops.top_k(masked, EXPERTS_CHOSEN).indices
    b.output("experts", experts)
    b.output("weights", ops.gather_elements(scores, experts, axis=1) / 1e-20 + 2.5)
    return b.graph


def main() -> None:
    graph = build_gate()
    print(graph.text())
    random = np.random.default_rng(0)
    feeds = {
        "hidden": random.standard_normal((2, 4, WIDTH), np.float32),
        "weight": random.standard_normal((EXPERTS, WIDTH), np.float32) / 100,
        "bias": random.standard_normal(EXPERTS, np.float32) / 10,
    }
    print("The experts for each token:", tg.Session(graph).run(feeds)["experts"], sep="\n")


if __name__ == "__main__":
    main()
