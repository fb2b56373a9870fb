"""Builds plug-ins as a user would: outside the tree, against the installed headers alone."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensorgraft as tg
from harness import check_error, check_model, random
from programs import BUILD, command, command_error

EXAMPLE = Path(__file__).parents[2] / "examples/plugin/operators.cpp"
FAULTY = """
#include <tensorgraft/operator.h>
using namespace tensorgraft;
TENSORGRAFT_PLUGIN(set) {
  set.add("Scribble", "faulty").input("x").compute([](ComputeCall& c) {
    for (float& y : c.result<float>()) y = 0;
    if (c.shape(0)[0] > 4) const_cast<float&>(c.input<float>(0)[4]) = 9;
  });
  set.add("Idle", "faulty").input("x").compute([](ComputeCall&) {});
  set.add("Throw", "faulty").input("x").compute([](ComputeCall&) { throw 1; });
  set.add("Ones", "faulty").input("n")
      .infer([](InferCall& c) { c.set_result(0, DType::kInt64, {c.unknown_size()}); })
      .compute([](ComputeCall& c) {
        c.resize_result(0, c.input<int64_t>(0));
        for (int64_t& y : c.result<int64_t>()) y = 1;
      });
}
"""
ECHO = """
#include <tensorgraft/operator.h>
#include <cstring>
using namespace tensorgraft;
TENSORGRAFT_PLUGIN(set) {
  set.add("Echo", "echo").input("x").optional_input("extra")
      .int_attribute("count", 7).string_attribute("word", "four")
      .required_attribute("ints").required_attribute("floats")
      .compute([](ComputeCall& c) {
        const auto y = c.result<float>();
        y[0] = c.has_input(1) ? c.input<float>(1)[0] : -1;
        y[1] = c.get_int("count");
        y[2] = std::strlen(c.get_string("word"));
        y[3] = c.get_ints("ints").back();
        y[4] = c.get_floats("floats").back();
      });
  set.add("Tick", "echo").input("x").impure().compute([](ComputeCall& c) {
    static float calls = 0;
    c.result<float>()[0] = ++calls;
  });
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    subprocess.run(["cmake", "--install", BUILD, "--component", "headers", "--prefix", folder], check=True)

    def compile_plugin(name, source):
        (folder / f"{name}.cpp").write_text(source)
        flags = ["-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--no-undefined", "-Iinclude"]
        subprocess.run(
            [os.environ.get("CXX", "c++"), *flags, f"{name}.cpp", "-o", f"{name}.so"], cwd=folder, check=True
        )
        return folder / f"{name}.so"

    return compile_plugin


@pytest.fixture(scope="module")
def example(build):
    return build("example", EXAMPLE.read_text())


@pytest.fixture(scope="module")
def echo(build):
    return tg.load_plugin(build("echo", ECHO))


def swiglu(x, *, beta):
    gate, value = np.split(x.astype(np.float64), 2, axis=1)
    return (gate / (1 + np.exp(-beta * gate)) * value).astype(np.float32)


def test_the_example_passes_the_checker(example):
    operators = tg.load_plugin(example)
    inputs = {"x": lambda rng, n: rng.standard_normal((n["rows"], 2 * n["half"]), np.float32)}
    assert tg.check_operator(
        operators["SwiGlu"],
        swiglu,
        inputs,
        {"rows": (0, 99), "half": (0, 99)},
        attributes={"beta": [1.0, 1.7]},
    )
    inputs = {"counts": ("int64", [9], (0, 5)), "tokens": ("int64", ["n"], (0, 8))}
    assert tg.check_operator(
        operators["CountTokens"], lambda c, t: np.add.at(c, t, 1), inputs, {"n": (0, 40)}
    )


def test_in_a_graph_a_loop_and_the_command(example, tmp_path):
    operators, b = tg.load_plugin(example), tg.Builder()
    y = operators["SwiGlu"](b.input("x", "float32", ["n", 8]), beta=2)
    assert list(y.shape) == ["n", 4]
    tokens = b.constant(np.array([0, 2, 2]))
    counts = tg.ops.loop(
        lambda _, old: operators["CountTokens"](old, tokens), [b.constant(np.zeros(3, np.int64))], trips=3
    )
    b.output("y", y)
    b.output("counts", counts)
    b.graph.save(path := tmp_path / "model.onnx")
    check_model(path, {"x": random(5, 8)}, (swiglu(random(5, 8), beta=2), np.array([3, 0, 6])))
    assert "example::SwiGlu" in command_error("run", path)
    assert "counts" in command("run", path, "--plugin", example)


def test_bad_arguments(example):
    operators = tg.load_plugin(example)
    with pytest.raises(tg.InvalidArgumentError, match="SwiGlu: x must have an even number"):
        operators["SwiGlu"](random(2, 3))
    with pytest.raises(tg.InvalidArgumentError, match=r"x must be float32 but is float64\[2,2\]"):
        operators["SwiGlu"](np.ones((2, 2)))


def test_attributes_of_each_kind_and_optional_inputs(echo):
    x, lists = random(5), {"ints": [1, 2], "floats": [0.5, 1.5]}
    assert echo["Echo"](x, **lists).tolist() == [-1, 7, 4, 2, 1.5]
    assert echo["Echo"](x, np.float32([9]), count=3, word="ab", **lists).tolist() == [9, 3, 2, 2, 1.5]
    with pytest.raises((tg.Error, TypeError), match="floats"):
        echo["Echo"](x, ints=[1])
    with pytest.raises(tg.Error, match="ints"):
        echo["Echo"](x, ints="text", floats=[0.5])


def test_an_impure_operator_is_neither_folded_nor_merged(echo):
    b = tg.Builder()
    x = b.constant(np.float32([0]))
    b.output("sum", echo["Tick"](x) + echo["Tick"](x))
    tg.optimize(b.graph)
    session = tg.Session(b.graph)
    assert [session.run({})["sum"].item() for _ in range(2)] == [1 + 2, 3 + 4]


def test_faulty_operators(build):
    operators = tg.load_plugin(build("faulty", FAULTY))
    report = tg.check_operator(
        operators["Scribble"], np.zeros_like, {"x": ("float32", ["n"], (0, 1))}, {"n": (0, 99)}
    )
    assert str(report).startswith("fails at n=5: it wrote to x")
    for name, message in (("Idle", "did not write result 0"), ("Throw", "not a std::exception")):
        b = tg.Builder()
        b.output("y", operators[name](b.input("x", "float32", [2])))
        check_error(b.graph, {"x": random(2)}, message)
    assert operators["Ones"](np.array([3])).tolist() == [1, 1, 1]
    with pytest.raises(tg.Error, match="inferred as"):
        operators["Ones"](np.array([3, 3]))


def test_libraries_that_are_refused(build, example, tmp_path):
    future = 'extern "C" __attribute__((visibility("default"))) int tensorgraft_plugin%s() { return 99; }\n'
    tg.load_plugin(example)
    for path, message in [
        (build("future", future % "_interface" + future % ""), "built for version 99 .* this is version 1"),
        (build("other", ""), "is not a plug-in"),
        (shutil.copy(example, tmp_path), "example::SwiGlu is already defined"),
        (EXAMPLE, "cannot load the plug-in"),
        ("libm.so.6", "No such file"),
    ]:
        with pytest.raises(tg.Error, match=message):
            tg.load_plugin(path)


def test_the_package_knows_where_its_headers_are():
    assert (Path(tg.get_include()) / "tensorgraft/operator.h").is_file()
