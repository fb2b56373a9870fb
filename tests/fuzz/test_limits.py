"""Past each limit of docs/limits.md the refusal names it, and no tiny file asks for much."""

import io
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tensorgraft as tg
from graph_defs import FLOAT, constant, field, node, placeholder
from harness import Const, check_model, check_op_error, make_model, parse_model
from programs import command_error, write_model

X = np.float32([1, 2])
MIB = 2**20


def negation(shape):
    model = parse_model("g (float[1] x) => (y) { y = Neg(x) }")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    return model


def test_rank():
    x = X.reshape([1] * 63 + [2])
    check_model(negation(x.shape), {"x": x}, -x)
    with pytest.raises(tg.UnsupportedError, match="over 64 axes, which is the limit"):
        tg.load(negation([1] * 65))
    model = make_model([], {}, ["w"])
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[1] * 65, float_data=[1])
    with pytest.raises(tg.UnsupportedError, match="tensor 'w': a shape has over 64 axes"):
        tg.load(model)
    check_op_error("Reshape", [X, Const(np.int64([1] * 64 + [2]))], "over 64 axes")
    check_op_error("Unsqueeze", [X, np.arange(60_000)], "over 64 axes")


@pytest.mark.parametrize("shape", [[2**48 + 1], [2**30, "n", 0, 2**30], [2**62, 4]])
def test_elements(shape):
    with pytest.raises(tg.InvalidModelError, match=r"input 'x': .* too many elements: the limit is 2\^48"):
        tg.load(negation(shape))


def test_lists_of_sizes():
    check_op_error("Reshape", [X, np.ones(MIB + 1, np.int8)], "limit for a list of sizes or axes is 1048576")


def test_a_long_dimension_name_is_not_followed_but_is_kept():
    graph = tg.load(negation(["n" * 2000]))
    assert graph.inputs[0].shape == (None,)
    assert onnx.load_from_string(graph.to_bytes()).graph.input[0] == negation(["n" * 2000]).graph.input[0]


def test_nodes():
    with pytest.raises(tg.UnsupportedError, match="over 2000000 nodes, which is the limit"):
        tg.load(field(1, 8) + field(7, field(1, b"") * 2_000_001))


def test_operator_sets():
    model = negation([1])
    model.opset_import.extend(helper.make_opsetid(f"d{i}", 1) for i in range(4096))
    with pytest.raises(tg.UnsupportedError, match="over 4096 operator sets, which is the limit"):
        tg.load(model)


def nested_functions(depth, calls, last="q = Neg(p)"):
    """F0 has `calls` for its nodes, in which F stands for F1, and so on."""
    imports = 'opset_import: ["" : 18, "local" : 1]'
    bodies = [calls.replace("F", f"local.F{i + 1}") for i in range(depth)] + [last]
    functions = [
        f'<domain: "local", {imports}> F{i} (p) => (q) {{ {body} }}' for i, body in enumerate(bodies)
    ]
    graph = "g (float[2] x) => (y) { y = local.F0(x) }"
    return onnx.parser.parse_model(f"<ir_version: 10, {imports}> {graph} {' '.join(functions)}")


def test_functions():
    twice = "t = F(p) q = F(t)"
    check_model(nested_functions(10, twice), {"x": X}, X)
    check_model(nested_functions(199, "q = F(p)"), {"x": X}, -X)
    with pytest.raises(tg.UnsupportedError, match="functions nest over 200 deep, which is the limit"):
        tg.Session(nested_functions(200, "q = F(p)"))
    heavy = f"q = Constant<value_ints = {[1] * 10_000}>()"
    for model in nested_functions(40, twice), nested_functions(14, twice, heavy):
        with pytest.raises(tg.UnsupportedError, match=r"expand to over \d+ nodes, which is the limit"):
            tg.Session(model)
    branches = "q = If(p) <then_branch = a () => (r) { r = F(p) }, else_branch = b () => (r) { r = Neg(p) }>"
    with pytest.raises(tg.UnsupportedError, match="nested more than 64 deep, which is the limit"):
        tg.Session(nested_functions(65, branches))


def test_sparse_tensors_share_one_allowance():
    def with_sparse(count):
        model = make_model([], {}, ["w0"])
        for i in range(count):
            parts = numpy_helper.from_array(X, f"w{i}"), numpy_helper.from_array(np.int64([0, 1]))
            model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [8 * MIB]))
        return model

    assert len(tg.load(with_sparse(2)).outputs) == 1
    with pytest.raises(tg.UnsupportedError, match="tensor 'w2': the file would unpack to over 64 MiB"):
        tg.load(with_sparse(3))


def test_what_a_graph_def_unpacks_to():
    repeated = b"".join(constant(f"c{i}", FLOAT, [8 * MIB]) + node(f"n{i}", "Neg", f"c{i}") for i in range(3))
    parts = b"".join(node(f"u{i}", "Unpack", "x", num=field(3, 30_000)) for i in range(3))
    for graph in repeated, placeholder("x", [-1]) + parts:
        with pytest.raises(tg.UnsupportedError, match="would unpack to over 64 MiB, which is the limit"):
            tg.load(graph)


def test_numpy_files(tmp_path):
    model = write_model(tmp_path, negation([1]))
    for shape, message in [((1,) * 65, "over 64 axes"), ((0, 2**40, 2**40), "over the limit of 2^48")]:
        with open(tmp_path / "x.npy", "wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": shape}
            )
            file.write(bytes(4))
        assert message in command_error("run", model, "--input", f"x={tmp_path / 'x.npy'}")


def test_an_archive_that_lists_one_member_many_times(tmp_path):
    array = io.BytesIO()
    np.save(array, np.zeros(4 * MIB, np.float32))
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", array.getvalue())
        archive.filelist *= 200
    model = write_model(tmp_path, negation([1]))
    assert "x.npz is truncated or damaged" in command_error("run", model, "--input", tmp_path / "x.npz")


def reasons(report):
    return " ".join(miss.reason for miss in report.near_misses)


def test_folding_stops_when_it_has_made_256_mib():
    doubling = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(40))
    model = parse_model(f"g () => (c40) {{ {doubling} }}", c0=X)
    with pytest.raises(tg.Error, match="memory limit"):
        tg.Session(model).run({}, memory_limit=MIB)
    fills = " ".join(f"c{i} = ConstantOfShape<value = float[1] {{{i}}}>(size)" for i in range(300))
    graph = tg.load(
        parse_model(f"g () => ({', '.join(f'c{i}' for i in range(300))}) {{ {fills} }}", size=[MIB // 4])
    )
    assert tg.optimize(graph).after == {"ConstantOfShape": 300 - 256}


def test_folding_leaves_long_work_to_the_run():
    model = parse_model(
        """g () => (y) {
            image = ConstantOfShape(image_shape)
            filter = ConstantOfShape(filter_shape)
            y = Conv(image, filter)
        }""",
        image_shape=[1, 1, 512, 512],
        filter_shape=[1, 1, 256, 256],
    )
    report = tg.optimize(tg.load(model))
    assert report.after == {"Conv": 1}
    assert "operations" in reasons(report)


def test_folding_counts_the_text_of_strings():
    doubling = " ".join(f"s{i + 1} = StringConcat(s{i}, s{i})" for i in range(40))
    report = tg.optimize(tg.load(parse_model(f"g () => (s40) {{ {doubling} }}", s0=np.array(["ab"], object))))
    assert report.after["StringConcat"] > 20


def test_packing_is_bounded():
    """A matrix of one column is padded to a whole panel, of 8 columns or more."""
    products = " ".join(
        f"w{i} = ConstantOfShape<value = float[1] {{{i + 2}}}>(size) y{i} = MatMul(x, w{i})"
        for i in range(60)
    )
    outputs = ", ".join(f"y{i}" for i in range(60))
    model = parse_model(f"g (float[n, {MIB}] x) => ({outputs}) {{ {products} }}", size=[MIB, 1])
    with pytest.raises(
        tg.UnsupportedError, match="packed weights would take over 1024 MiB, which is the limit"
    ):
        tg.Session(model)
