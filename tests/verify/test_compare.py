import json

import numpy as np
import pytest

import tensorgraft as tg
from harness import parse_model, random
from programs import command, command_error, command_json, launch

f32 = np.float32


def model(body, inputs="float[n,4] x", outputs="y", **constants):
    return parse_model(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset=18, **constants)


def difference(wanted, found, **options):
    sides = [model("y = Identity(w)", "", w=array) for array in (wanted, found)]
    return tg.compare(*sides, **options).cases[0].outputs[0]


def test_the_error_figures_are_numpys():
    wanted = random(100, 50)
    found = wanted + random(100, 50, seed=1) * f32(1e-4)
    errors = np.abs(wanted.astype(np.float64) - found)
    result = difference(wanted, found)
    assert (result.reference_type, result.shape_equal, result.exact_equal) == ("float32[100,50]", True, False)
    assert [result.max_abs, result.mean_abs, result.rmse] == pytest.approx(
        [errors.max(), errors.mean(), np.sqrt(np.mean(errors**2))]
    )
    assert result.outside_tolerance == np.sum(errors > 1e-5 + 1e-4 * np.abs(wanted.astype(np.float64))) > 0
    assert difference(wanted, found, atol=1e-3).allclose


@pytest.mark.parametrize(
    ("wanted", "found", "agree"),
    [
        (f32([np.nan, np.inf, 0]), f32([np.nan, np.inf, -0.0]), True),
        (f32([np.nan]), f32([1]), False),
        (f32([1]), f32([np.nan]), False),
        (f32([np.inf]), f32([1e38]), False),
        (np.int64([2**60]), np.int64([2**60 + 1]), False),
        (np.float16([1]), np.float16([1.002]), True),
        (np.complex64([1 + 1j]), np.complex64([1 + 2j]), False),
        (np.array(["a"]), np.array(["b"]), False),
        (f32([1]), np.float64([1]), False),
        (f32([1]), f32([[1]]), False),
        (f32([]), f32([]), True),
    ],
)
def test_what_counts_as_equal(wanted, found, agree):
    assert difference(wanted, found).allclose == agree


def test_dynamic_dimensions_get_several_sizes():
    first_row = model("r = Slice(x, zero, one, zero) s = Shape(x) y = Expand(r, s)", zero=[0], one=[1])
    found = tg.compare(model("y = Identity(x)"), first_row)
    assert [case.outputs[0].allclose for case in found.cases] == [True, False, False]
    found = tg.compare(first_row, shapes={"n": [4, 9]})
    assert [case.input_types["x"] for case in found.cases] == ["float32[4,4]", "float32[9,4]"]
    assert tg.compare(model("y = Identity(x)"), first_row, feeds={"x": np.ones((5, 4), f32)})


def test_sizes_that_the_reference_refuses_are_skipped():
    found = tg.compare(model("y = Reshape(x, s)", s=[2, 4]))
    assert found
    assert [case.reference_error is None for case in found.cases] == [False, True, False]
    with pytest.raises(tg.Error, match="fails at every size"):
        tg.compare(model("y = Reshape(x, s)", s=[7, 4]))


def test_seeded_masks_mask_and_ids_stay_in_range():
    inputs, table = "int64[b,t] ids, int64[b,t] mask", random(5)
    masked = model("e = Gather(table, ids) m = Cast<to = 1>(mask) y = Mul(e, m)", inputs, table=table)
    found = tg.compare(masked, model("y = Gather(table, ids)", inputs, table=table))
    assert [case.outputs[0].allclose for case in found.cases] == [True, False, False]
    assert tg.compare(model("y = Div(ids, mask)", inputs))


@pytest.mark.parametrize("engines", ["reference", "tuned", "onnxruntime", ("onnxruntime", "tuned")])
def test_the_first_value_that_differs_is_named(engines):
    body = "other = {0}(x) a = Sin(x) b = {0}(a) c = Cos(b) y = Exp(c) z = Neg(x)"
    found = tg.compare(*[model(body.format(op), outputs="z, y") for op in ("Abs", "Neg")], engines=engines)
    assert (found.agree, found.first_difference, found.culprit_pass) == (True, None, None)
    found = tg.compare(*[model(body.format(op), outputs="z, y") for op in ("Abs", "Exp")], engines=engines)
    assert (found.agree, found.first_difference.name, found.culprit_pass) == (False, "b", None)


def long_chain(last, links=20):
    """Its values come to several parts of a search, and each link also reads an early value."""
    body = " ".join(f"n{i} = Neg(v{i}) v{i + 1} = Add(n{i}, early)" for i in range(links))
    text = f"early = tests.Counted(x) v0 = Abs(x) {body} late = {last}(v{links}) y = Neg(late)"
    return model(text, "float[1048576] x")


@pytest.mark.parametrize("engines", ["reference", "tuned"])
def test_the_search_runs_each_node_once(engines):
    calls = []

    @tg.operator("Counted", "tests", replace=True)
    def counted(x):
        calls.append(x.shape)
        return x + 1

    found = tg.compare(long_chain("Abs"), long_chain("Exp"), engines=engines)
    assert found.first_difference.name == "late"
    # Each side is run and then searched, and the reference's rewrites are replayed.
    assert len(calls) == 5


def test_the_search_goes_into_a_loop():
    body = """y = Loop(trips, "", x) <body = step
        (int64 i, bool go, float[n,4] s) => (bool on, float[n,4] next) {{
        on = Identity(go) early = Sin(s) late = {}(early) next = Add(late, s) }}>"""
    found = tg.compare(*[model(body.format(op), trips=np.int64(3)) for op in ("Cos", "Exp")])
    assert found.first_difference.name == "late"


@pytest.mark.parametrize("limit", ["trips", '""'])
def test_the_search_sees_values_that_grow_with_each_trip(limit):
    body = """y = Loop({}, yes, x) <body = step
        (int64 i, bool go, float[p,4] s) => (bool on, float[q,4] next) {{
        on = Less(i, trips) early = Sin(s) late = {}(early) next = Concat<axis = 0>(s, late) }}>"""
    sides = [model(body.format(limit, op), trips=np.int64(3), yes=np.True_) for op in ("Cos", "Exp")]
    assert tg.compare(*sides).first_difference.name == "late"


def test_weights_are_matched_by_content():
    w, v = random(4, 30), random(30, 4, seed=1)
    first = model("t = MatMul(x, w) y = MatMul(t, v)", w=w, v=v)
    second = model(
        "t = Gemm<transB = 1>(in, a) out = MatMul(t, b)",
        "float[m,4] in",
        "out",
        a=w.T.copy(),
        b=v,
        spare=v + 1,
    )
    found = tg.compare(first, second)
    assert found
    assert [(m.reference, m.candidate, m.transposed) for m in found.weights] == [
        ("w", "a", True),
        ("v", "b", False),
        (None, "spare", False),
    ]


def test_a_candidate_that_fails_differs():
    found = tg.compare(model("y = Identity(x)"), model("y = Reshape(x, s)", s=[1, 4]))
    assert not found
    assert "Reshape" in found.cases[1].candidate_error


def test_sequences_are_compared_by_element():
    found = tg.compare(*[model(f"t = {op}(x) y = SequenceConstruct(x, t)") for op in ("Neg", "Exp")])
    assert [(d.name, d.allclose) for d in found.cases[0].outputs] == [("y[0]", True), ("y[1]", False)]


def test_a_rewrite_of_the_tuned_engine_is_blamed():
    # As written, the sum overflows float16.
    halves = model("t = Add(x, x) y = Sub(t, x)", "float16[1] x")
    found = tg.compare(halves, feeds={"x": np.float16([60000])})
    assert (found.agree, found.culprit_pass) == (False, "widen_half_precision")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engines": "fast"}, "engines must be"),
        ({"shapes": {"k": 3}}, "no input or dimension named 'k'"),
        ({"shapes": {"n": -1}}, "integers of 0 or more"),
        ({"feeds": {"z": f32(1)}}, "no input 'z'"),
        ({"feeds": {"x": f32([1])}}, "the reference fails"),
        ({"rtol": -1}, "rtol must be"),
        ({"candidate": model("y = Add(x, z)", "float[n,4] x, float z")}, "needs the input 'z'"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        tg.compare(model("y = Neg(x)"), **options)


@pytest.fixture
def saved(tmp_path):
    def saved(name, *arguments, **constants):
        (tmp_path / name).write_bytes(model(*arguments, **constants).SerializeToString())
        return tmp_path / name

    return saved


def test_the_compare_command(saved):
    first, second = saved("a.onnx", "t = Sin(x) y = Neg(t)"), saved("b.onnx", "t = Cos(x) y = Neg(t)")
    assert command("compare", first).endswith("The outputs agree\n")
    assert len(command_json("compare", first, second, "--atol", 2, "--shape", "n=1,2,3,4")["cases"]) == 4
    result = launch("compare", first, second, "--json")
    assert (result.returncode, json.loads(result.stdout)["first_difference"]["name"]) == (1, "t")
    assert "--engines must be" in command_error("compare", first, "--engines", "tuned,fast")


def test_the_optimize_command(saved, tmp_path):
    path, out = saved("a.onnx", "t = Identity(x) y = Neg(t)"), tmp_path / "out.onnx"
    report = command_json("optimize", path, "-o", out, "--check")
    assert (report["after"], report["fired"], report["check"]["agree"]) == ({"Neg": 1}, {"no_ops": 1}, True)
    assert tg.compare(path, out)
    assert command_json("optimize", path, "-o", out, "--only", "gelu")["fired"] == {}
    assert "No pass fired" in command("optimize", path, "-o", path, "--skip", "gelu,no_ops")
    assert command("optimize", "--list").split() == tg.optimize_passes()
    assert "-o FILE" in command_error("optimize", path)
    assert "for --check" in command_error("optimize", path, "-o", out, "--atol", 1)


def test_a_failed_check_leaves_the_output_file(saved, tmp_path):
    # Folding the factor into the weights rounds differently.
    body = "c = Conv(x, w) y = Mul(c, k)"
    path = saved("a.onnx", body, "float[1,8,50] x", w=random(8, 8, 3), k=random(8, 1))
    out = tmp_path / "out.onnx"
    out.write_text("precious")
    result = launch("optimize", path, "-o", out, "--check", "--rtol", 0, "--atol", 0)
    assert result.returncode == 1
    assert "Caused by the pass 'affine_into_conv'" in result.stdout
    assert out.read_text() == "precious"
