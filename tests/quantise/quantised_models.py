"""Small models to quantise, and the check that every engine agrees on the result."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime

import tensorgraft as tg
from harness import ENGINES, parse_model, random, run, run_onnxruntime


def weight(*shape, seed=0):
    """Keeps activations near 1. A matrix is [inputs, outputs], and filters have their outputs first."""
    depth = shape[0] if len(shape) == 2 else np.prod(shape[1:])
    return random(*shape, seed=seed) / np.float32(depth**0.5)


def model_of(signature, body, opset=17, **constants):
    model = parse_model(f"g {signature} {{ {body} }}", opset=opset, **constants)
    del model.opset_import[1:]
    return model


def perceptron(opset=17, **others):
    body = """[first] a = MatMul(x, w1) b = Add(a, b1) c = Relu(b)
              [second] d = MatMul(c, w2) e = Tanh(d)
              [third] y = Gemm<transB=1>(e, w3, b3)"""
    constants = {"w1": weight(48, 70), "b1": random(70), "w2": weight(70, 33)}
    constants |= {"w3": weight(33, 10).T, "b3": random(10)}
    return model_of("(float[n,48] x) => (float[n,10] y)", body, opset, **constants | others)


def residual_network():
    body = """[stem] a = Conv<pads=[1,1,1,1]>(x, w1, b1) b = Relu(a)
              c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
              [inner] d = Conv<pads=[1,1,1,1]>(c, w2) n = BatchNormalization(d, gain, b2, b1, gain)
              e = Relu(n) [depthwise] f = Conv<group=16, pads=[1,1,1,1]>(e, w3) g = Relu(f)
              [outer] h = Conv(g, w4, b2) i = Add(h, c) j = Relu(i)
              k = Concat<axis=1>(j, c) [last] y = Conv(k, w5)"""
    constants = {"w1": weight(16, 3, 3, 3), "w2": weight(16, 16, 3, 3), "w3": weight(16, 1, 3, 3)}
    constants |= {"w4": weight(16, 16, 1, 1), "w5": weight(8, 32, 1, 1), "gain": 1 + random(16) ** 2}
    return model_of(
        "(float[n,3,12,12] x) => (float[n,8,6,6] y)", body, b1=random(16), b2=random(16, seed=1), **constants
    )


def tied_decoder(width=64):
    body = """[table] a = Gather(e, x) b = LayerNormalization(a, gain)
              [layer] c = MatMul(b, w) d = Add(a, c) t = Transpose(e) [head] y = MatMul(d, t)"""
    constants = {"e": random(300, width), "gain": 1 + random(width) / 8, "w": weight(width, width)}
    return model_of("(int64[n,t] x) => (float[n,t,300] y)", body, **constants)


def branching_loop():
    """A layer in a Loop, with an outer weight, and one in each branch of an If in that."""
    body = """y = Loop(trips, "", x) <body = step (int64 i, bool go, float[n,32] h)
                                          => (bool on, float[n,32] out) {
                on = Identity(go) [looped] a = MatMul(h, w1) b = Tanh(a)
                out = If(flag) <then_branch = yes () => (float[n,32] p) { [taken] p = MatMul(b, w2) },
                                else_branch = no () => (float[n,32] q) { [other] q = MatMul(b, w3) }> }>"""
    constants = {f"w{seed}": weight(32, 32, seed=seed) for seed in (1, 2, 3)}
    return model_of("(float[n,32] x, bool flag) => (float[n,32] y)", body, trips=np.int64(3), **constants)


def samples_of(*shape, count=8, **others):
    return [{"x": random(*shape, seed=seed), **others} for seed in range(count)]


def tokens(count=4):
    return [{"x": np.random.default_rng(seed).integers(0, 300, (2, 40))} for seed in range(count)]


def relative_error(found, expected):
    found, expected = (
        np.concatenate([np.ravel(x) for x in xs]).astype(np.float64) for xs in (found, expected)
    )
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def operators(graph):
    return Counter(node.op_type for node in graph.nodes())


def constants_of(graph):
    return {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for tensor in onnx.load_from_string(graph.to_bytes()).graph.initializer
    }


def quantised(model, to, feeds, bound, **options):
    """The graph, its report and its error. It must be a valid file, within `bound` of ONNX Runtime's result
    for the original on both our engines and on ONNX Runtime, with and without its own rewrites."""
    graph = tg.load(model)
    report = tg.quantize(graph, to, **options)
    data = graph.to_bytes()
    onnx.checker.check_model(data, full_check=True)
    expected = run_onnxruntime(model, feeds)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    results = [run(graph, feeds, engine) for engine in ENGINES]
    results += [run_onnxruntime(data, feeds), onnxruntime.InferenceSession(data, settings).run(None, feeds)]
    assert all([y.dtype for y in result] == [y.dtype for y in expected] for result in results)
    errors = [relative_error(result, expected) for result in results]
    assert max(errors) < bound, errors
    return graph, report, errors[1]


def precisions(report):
    return {layer.name: layer.precision for layer in report.layers}
