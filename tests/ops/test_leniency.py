"""What the specification forbids or leaves open, and ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tensorgraft as tg
from harness import (
    ENGINES,
    Const,
    check_error,
    check_model,
    check_op,
    check_op_error,
    parse_model,
    random,
    run,
)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"])
@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_reduction_may_repeat_an_axis(op, keepdims):
    check_op(op, [random(2, 3, 4), Const(np.int64([2, 0, -1]))], keepdims=keepdims)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("MaxPool", "float32"), ("MaxPool", "uint8"), ("AveragePool", "float32"), ("LpPool", "float32")],
)
@pytest.mark.parametrize("sizes", [(2, 2), (2, 9), (9, 2)])
def test_a_window_may_overhang_by_less_than_a_stride(op, dtype, sizes):
    x = (abs(random(2, 19, *sizes)) * 50).astype(dtype)
    check_op(op, [x], kernel_shape=[3, 4], strides=[2, 3])


def test_a_window_that_overhangs_by_a_stride():
    check_op_error("MaxPool", [random(1, 1, 2)], "does not fit", kernel_shape=[4], strides=[2])


def test_the_size_after_an_overhanging_window_is_not_folded_wrongly():
    model = parse_model(
        """g (float[1, 1, n] x) => (int64[3] size) {
            y = MaxPool<kernel_shape = [3], strides = [2]>(x)
            size = Shape(y)
        }"""
    )
    optimized = tg.load(model)
    tg.optimize(optimized)
    for length, wanted in [(2, 1), (3, 1), (7, 3)]:
        for each in (model, optimized):
            check_model(each, {"x": random(1, 1, length)}, np.int64([1, 1, wanted]))


def test_concat_leaves_out_an_empty_input():
    x, empty = random(2, 3), random(1, 0)
    body = "=> (float[] y, int64[2] size) { y = Concat<axis = 1>(e, x, e, x) size = Shape(y) }"
    wanted = (np.hstack([x, x]), np.int64([2, 6]))
    check_model(parse_model(f"g (float[?, ?] x) {body}", e=empty), {"x": x}, wanted)
    check_model(parse_model(f"g (float[1, 0] e, float[2, 3] x) {body}"), {"e": empty, "x": x}, wanted)
    check_model(parse_model(f"g (float[?, ?] e, float[?, ?] x) {body}"), {"e": empty, "x": x}, wanted)


def test_concat_refuses_an_empty_input_whose_sizes_were_relied_on():
    model = parse_model(
        """g (float[1, n] a, float[?, ?] b) => (int64[2] size, float[] y) {
            y = Concat<axis = 1>(a, b)
            size = Shape(y)
        }"""
    )
    with pytest.raises(tg.Error, match="their other axes differ"):
        run(model, {"a": random(1, 0), "b": random(2, 3)})


def test_concat_refuses_an_input_that_is_empty_along_another_axis():
    check_op_error("Concat", [random(0, 3), random(2, 1)], "their other axes differ", axis=1)


def choosing_model(default, **given):
    """A function whose If takes both its branches from an attribute."""
    choice = helper.make_node("If", ["a"], ["b"])
    for name in ("then_branch", "else_branch"):
        choice.attribute.add(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    model = parse_model("g (bool x) => (float[1] y) { y = own.F(x) }")
    model.graph.node[0].attribute.extend(helper.make_attribute(*item) for item in given.items())
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    defaults = [helper.make_attribute("g", default)]
    model.functions.append(
        helper.make_function("own", "F", ["a"], ["b"], [choice], opsets, attribute_protos=defaults)
    )
    return model


def giving(number):
    return onnx.parser.parse_graph(f"b () => (float[1] c) {{ c = Constant<value_floats = [{number}]>() }}")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_function_may_have_a_default_graph(engine):
    for model, wanted in [(choosing_model(giving(7.0)), 7), (choosing_model(giving(7.0), g=giving(8.0)), 8)]:
        for source in (model, tg.load(model).to_bytes()):
            assert run(source, {"x": np.array(True)}, engine)[0].tolist() == [wanted]


def test_a_default_graph_that_calls_its_own_function():
    endless = onnx.parser.parse_graph("b () => (float[1] c) <bool t = {1}> { c = own.F(t) }")
    check_error(choosing_model(endless), {"x": np.array(True)}, "nest")
