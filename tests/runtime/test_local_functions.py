"""Functions that a model defines for itself."""

import numpy as np
import onnx.parser
import pytest

import tensorgraft as tg
from harness import check_error, check_model, random

IMPORTS = 'opset_import: ["" : 18, "local" : 1]'
X = random(2, 3)


def model_with(nodes, *functions, outputs="y"):
    definitions = "".join(f'<domain: "local", {IMPORTS}> {function}' for function in functions)
    graph = f"g (float[n, 3] x) => ({outputs}) {{ {nodes} }}"
    return onnx.parser.parse_model(f"<ir_version: 10, {IMPORTS}> {graph} {definitions}")


def test_attributes_pass_through_nested_calls_or_take_defaults():
    model = model_with(
        "y = local.Outer<slope = 0.5>(x) z = local.Outer(x) w = local.Inner(x)",
        "Inner <a> (p) => (q) { q = LeakyRelu<alpha: float = @a>(p) }",
        "Outer <slope: float = 0.25> (p) => (q) { y = local.Inner<a: float = @slope>(p) q = Identity(y) }",
        outputs="y, z, w",
    )
    check_model(model, {"x": X}, tuple(np.where(X < 0, X * slope, X) for slope in (0.5, 0.25, 0.01)))


def test_inputs_and_outputs_may_be_left_out():
    model = model_with(
        'top = Constant<value_float = 0.5>() y = local.Bound(x, "", top) "", z = local.Bound(x, top)',
        "Bound (p, low, high) => (q, r) { q = Clip(p, low, high) r = Neg(q) }",
        outputs="y, z",
    )
    check_model(model, {"x": X}, (np.minimum(X, 0.5), -np.maximum(X, 0.5)))


def test_calls_inside_bodies_and_bodies_inside_functions():
    model = model_with(
        """two = Constant<value_int = 2>()
        y = Loop(two, "", x) <body = b (i, c, s) => (c, r) { r = local.AddThrice(s, x) }>""",
        """AddThrice (start, step) => (sum) {
            three = Constant<value_int = 3>()
            sum = Loop(three, "", start) <body = b (i, c, x) => (c, r) { r = local.Plus(x, step) }>
        }""",
        "Plus (a, b) => (c) { c = Add(a, b) }",
    )
    check_model(model, {"x": X}, 7 * X)


def test_overloads_and_each_calls_own_types():
    model = model_with(
        "y = local.F(x) s = Shape(x) z = local.F(s) w = local.F(x)",
        "F (p) => (q) { q = Add(p, p) }",
        "F (p) => (q) { q = Neg(p) }",
        outputs="y, z, w",
    )
    model.functions[1].overload = model.graph.node[3].overload = "negated"
    check_model(model, {"x": X}, (2 * X, np.array([4, 6]), -X))


def test_functions_survive_saving(tmp_path):
    tg.load(model_with("y = local.F(x)", "F (p) => (q) { q = Abs(p) }")).save(tmp_path / "saved.onnx")
    saved = onnx.load(tmp_path / "saved.onnx")
    assert [function.name for function in saved.functions] == ["F"]
    check_model(saved, {"x": X}, np.abs(X))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("F (p) => (q) { q = local.F(p) }", "function F calls itself"),
        ("F (p) => (q) { [product] q = MatMul(p, p) }", "call/product: "),
        ("F (p) => (q) { q = local.Missing(p) }", "local::Missing"),
    ],
)
def test_errors(function, message):
    check_error(model_with("[call] y = local.F(x)", function), {"x": X}, message)
