"""The builder's generated functions, held against the onnx package's node tests."""

import importlib
import inspect
import pickle
import runpy
from pathlib import Path

import onnx
import pytest
from node_cases import case_names, load_case

import tensorgraft as tg

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "scripts/generate_ops.py"))
FUNCTIONS = {function.schema.name: function for function in GENERATOR["functions"]()}


def test_the_generated_files_are_current():
    files = GENERATOR["files"]()
    found = [path for folder in GENERATOR["FOLDERS"] for path in (ROOT / folder).iterdir() if path.is_file()]
    assert {str(path.relative_to(ROOT)): path.read_text() for path in found} == files, "run `make operators`"
    assert max(text.count("\n") for text in files.values()) <= 600


def test_the_functions_have_the_parameters_of_their_stubs():
    stubs = list((ROOT / GENERATOR["FOLDERS"][-1]).glob("*.pyi"))
    assert stubs
    for path in stubs:
        declared = {}
        exec(f"from __future__ import annotations\n{path.read_text()}", declared)
        module = importlib.import_module(f"tensorgraft.ops._generated.{path.stem}")
        for name in module.__all__:
            made, stub = (
                inspect.signature(each).parameters.values()
                for each in (getattr(module, name), declared[name])
            )
            assert list(made) == [each.replace(annotation=each.empty) for each in stub], name


def test_a_function_is_an_ordinary_one():
    x = tg.Builder().input("x", "float32", [4])
    assert pickle.loads(pickle.dumps(tg.ops.top_k)) is tg.ops.top_k
    assert "axis=-1" in tg.ops.top_k.__doc__
    assert tg.ops.top_k(k=2, x=x)._fields == ("values", "indices")
    with pytest.raises(TypeError, match="top_k.*missing.*'k'"):
        tg.ops.top_k(x)
    with pytest.raises(TypeError, match="relu.*unexpected keyword.*'alpha'"):
        tg.ops.relu(x, alpha=1)


def attribute_value(attribute):
    value = onnx.helper.get_attribute_value(attribute)
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def rebuild(model, function):
    """The node of a one-node model, made by its function."""
    node = model.graph.node[0]
    version = next((entry.version for entry in model.opset_import if not entry.domain), None)
    b = tg.Builder(opset=version and max(version, 11))
    values = {info.name: b.input(info.name, info.dtype, info.shape) for info in tg.load(model).inputs}
    inputs = [values.get(name) for name in node.input]
    parameters = inspect.signature(getattr(tg.ops, function.name)).parameters
    arguments = {GENERATOR["snake"](each.name): attribute_value(each) for each in node.attribute}
    for i, (name, option) in enumerate(function.inputs[: len(inputs)]):
        arguments[name] = inputs[i:] if option == GENERATOR["Option"].Variadic else inputs[i]
    extras = {"builder": b, "outputs": len(node.output)}
    arguments |= {name: value for name, value in extras.items() if name in parameters}
    if node.op_type == "Split" and len(inputs) == 1 and "split" not in arguments:
        arguments["num_outputs"] = len(node.output)
    results = getattr(tg.ops, function.name)(**arguments)
    return (results if isinstance(results, tg.Value) else results[0]).producer


def described(node):
    attributes = {name: repr(value) for name, value in node.attributes.items() if name != "num_outputs"}
    inputs = [None if v is None else v.name for v in node.inputs]
    return node.domain, node.op_type, inputs, attributes


def is_plain(model):
    """One node, with tensors for inputs, and with nothing that only Builder.node can express."""
    node = model.graph.node[0]
    function = FUNCTIONS.get(node.op_type)
    if len(model.graph.node) > 1 or function is None or (function.inputs and not any(node.input)):
        return False
    if not all(each.type.HasField("tensor_type") for each in model.graph.input):
        return False
    fits = function.is_variadic or len(node.output) == len(function.outputs)
    return fits and all(each.name in function.kinds for each in node.attribute)


@pytest.mark.parametrize("initials", GENERATOR["PARTS"])
def test_each_function_makes_the_node_of_its_cases(initials):
    names = [
        name for name in case_names() if initials[0] <= name[5] <= initials[-1] and "expanded" not in name
    ]
    models = [model for name in names if is_plain(model := load_case(name).model)]
    assert len(models) > 100
    for model in models:
        node = model.graph.node[0]
        while node.input and not node.input[-1]:
            node.input.pop()
        made = rebuild(model, FUNCTIONS[node.op_type])
        assert described(made) == described(tg.load(model).body.nodes[0]), model.graph.name
