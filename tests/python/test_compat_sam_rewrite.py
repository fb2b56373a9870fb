"""The rewrite that puts FlashAttentionSoftmaxFp32 into Segment Anything's image encoder, on a small one."""

import numpy as np
import onnx

import tensorgraft as tg
from harness import check_model, parse_model, random, run_onnxruntime
from tensorgraft.compat.auto_optimizer import OnnxGraph

HEADS, SIDE, SIZE = 2, 3, 64
TOKENS = SIDE * SIDE
FUSED = "FlashAttentionSoftmaxFp32"

BLOCK = """
    qkv@ = MatMul(x@, to_qkv)
    heads@ = Reshape(qkv@, by_head)
    moved@ = Transpose<perm = [1, 2, 0, 3]>(heads@)
    q1@, k1@, v1@ = Split(moved@)
    q@ = Squeeze(q1@, first) k@ = Squeeze(k1@, first) v@ = Squeeze(v1@, first)
    scaled@ = Mul(q@, scale)
    kt@ = Transpose<perm = [0, 2, 1]>(k@)
    scores@ = MatMul(scaled@, kt@)
    grid@ = Reshape(q@, as_grid)
    h@ = Mul(grid@, rel_pos_h) rel_h@ = ReduceSum(h@, last)
    w@ = Mul(grid@, rel_pos_w) w_sum@ = ReduceSum(w@, last) rel_w@ = Transpose<perm = [0, 1, 2, 4, 3]>(w_sum@)
    five@ = Reshape(scores@, as_five)
    with_h@ = Add(five@, rel_h@)
    with_w@ = Add(with_h@, rel_w@)
    square@ = Reshape(with_w@, as_square)
    weights@ = Softmax(square@)
    mixed@ = MatMul(weights@, v@)
    back@ = Transpose<perm = [1, 0, 2]>(mixed@)
"""


def encoder():
    blocks = "".join(BLOCK.replace("@", str(i)) + f"x{i + 1} = Reshape(back{i}, as_rows)" for i in range(2))
    width = HEADS * SIZE
    model = parse_model(
        f"g (float[{TOKENS}, {width}] x0) => (float[{TOKENS}, {width}] x2) {{ {blocks} }}",
        opset=14,
        to_qkv=random(width, 3 * width) / 12,
        rel_pos_h=random(SIDE, 1, SIDE, SIZE) / 8,
        rel_pos_w=random(SIDE, SIDE, SIZE) / 8,
        scale=np.float32(0.125),
        first=[0],
        last=[4],
        by_head=[TOKENS, 3, HEADS, SIZE],
        as_grid=[HEADS, SIDE, SIDE, 1, SIZE],
        as_five=[HEADS, *[SIDE] * 4],
        as_square=[HEADS, TOKENS, TOKENS],
        as_rows=[TOKENS, width],
    )
    del model.opset_import[1:]
    for node in model.graph.node:
        node.name = f"/blocks.{node.output[0][-1]}/attn/{node.output[0]}"
    return model


def fuse_attention(g, softmax):
    def before(node, index=0):
        return g.get_prev_node(node.inputs[index])

    square = before(softmax)
    add_w = before(square)
    add_h = before(add_w)
    five = before(add_h)
    scores = before(five)
    scale, transpose = before(scores), before(scores, 1)
    (mix,) = g.get_next_nodes(softmax.outputs[0])
    (after,) = g.get_next_nodes(mix.outputs[0])
    q, k, v = scale.inputs[0], transpose.inputs[0], mix.inputs[1]
    prefix = softmax.name.rpartition("/")[0]

    def add(suffix, op_type, inputs, **attrs):
        return g.add_node(prefix + suffix, op_type, inputs, [f"{prefix}{suffix}_out"], attrs).outputs[0]

    one = g.add_initializer(prefix + "one", np.array([1])).name
    lengths = [
        add(
            f"Cast_{name}",
            "Cast",
            [add(f"Gather_{name}", "Gather", [add(f"Shape_{name}", "Shape", [x]), one])],
            to=6,
        )
        for name, x in (("q", q), ("k", k))
    ]
    add_w.inputs[0] = add_h.inputs[1]
    mask = add("Unsqueeze", "Unsqueeze", [square.outputs[0], one])
    after.inputs[0] = add("Attention", FUSED, [q, k, v, *lengths, mask])
    for node in (scale, transpose, scores, five, add_h, softmax, mix):
        g.remove(node.name, {})


def test_the_rewrite(tmp_path):
    onnx.save(encoder(), tmp_path / "encoder.onnx")
    g = OnnxGraph.parse(str(tmp_path / "encoder.onnx"))
    for softmax in g.get_nodes("Softmax"):
        fuse_attention(g, softmax)
    g.infer_shape()
    g.save(str(tmp_path / "fused.onnx"))

    graph = tg.load(tmp_path / "fused.onnx")
    assert not graph.nodes("Softmax")
    assert graph.value("scale").users == []
    first, second = graph.nodes(FUSED)
    assert (first.name, second.domain) == ("/blocks.0/attnAttention", "")
    assert [value.shape for value in first.inputs] == [(HEADS, TOKENS, SIZE)] * 3 + [
        (1,),
        (1,),
        (HEADS, 1, TOKENS, TOKENS),
    ]

    feeds = {"x0": random(TOKENS, HEADS * SIZE)}
    check_model(graph, feeds, *run_onnxruntime(encoder(), feeds))
