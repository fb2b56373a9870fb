"""The passes of compat.ge. Most replacements here change the numbers, which shows where they were made."""

import os

import numpy as np
import pytest
from ge_harness import graph_of, run_ge, run_graph, tensor_of

from tensorgraft.compat.ge import passes
from tensorgraft.compat.ge.error import GeError
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.passes import PassStage, PatternFusionPass, pattern
from tensorgraft.compat.ge.session import Session
from tensorgraft.compat.ge.utils import GeUtils

X = np.float32([[1, -2], [-3, 4]])
Y = np.float32([[0.5, 1], [2, -1]])


@pytest.fixture(autouse=True)
def _no_passes_left():
    yield
    passes.clear_registered_passes()


def register(cls, stage=PassStage.BEFORE_INFER_SHAPE):
    return passes.register_fusion_pass(name=cls.__name__, stage=stage)(cls)


def lists(function, *arrays):
    return [result.tolist() for result in run_ge(function, *arrays)]


def test_a_pattern_graph_with_captures():
    seen = []

    @register
    class Fuse(PatternFusionPass):
        def patterns(self):
            graph = graph_of(lambda a, b, c: es.MatMul(a, b) + c, 3, "dense")
            made = passes.create_pattern(graph)
            return [made.capture_tensor(graph.find_node_by_name("input_2"))]

        def meet_requirements(self, match, context):
            types = [node.type for node in match.get_matched_nodes()]
            seen.append((match.get_pattern_graph_name(), types, match.get_captured_tensor(0).node.type))
            return context.get_pass_name() == "Fuse"

        def replacement(self, match):
            graph = graph_of(lambda a, b, c: es.GEMM(a, b, c, 2.0, 1.0), 3)
            passes.infer_shape(graph, match)
            assert graph.find_node_by_name("NetOutput_graph").get_input_desc(0).shape == [2, 2]
            return passes.create_replacement(graph)

    graph = graph_of(lambda a, b: es.MatMul(a, b) + (es.MatMul(b, a) + a), 2)
    before = graph.dump_to_stream()
    np.testing.assert_array_equal(run_graph(graph, X, Y)[0], 2 * X @ Y + 2 * Y @ X + X)
    assert seen == [("dense", ["MatMul", "Add"], "Data"), ("dense", ["MatMul", "Add"], "GEMM")]
    assert graph.dump_to_stream() == before

    def near_misses(a, b):
        shared = es.MatMul(a, b)
        return [shared + a, shared, a + es.MatMul(a, b), es.MatMul(a, b, a) + b]

    np.testing.assert_array_equal(run_ge(near_misses, X, Y), [X @ Y + X, X @ Y, X @ Y + X, X @ Y + X + Y])


@pytest.mark.parametrize("is_strict", [False, True])
def test_constants_and_attributes_count_only_if_asked(is_strict):
    @register
    class Drop(PatternFusionPass):
        def __init__(self):
            config = passes.PatternMatcherConfigBuilder().enable_const_value_match().enable_ir_attr_match()
            super().__init__(config.build() if is_strict else None)

        @pattern
        def plus_one(self, inputs):
            return inputs[0] + 1.0

        @pattern
        def doubled(self, inputs):
            return es.Muls(inputs[0], value=2)

        def replacement(self, inputs):
            return inputs[0]

    def build(a):
        one = a.get_owner_builder().create_scalar_float(1.0)
        return [a + one + one, a * one, a + 5.0, es.Muls(a, value=2), es.Muls(a, value=3), a + a]

    assert lists(build, np.float32(10)) == [10, 10, 15 if is_strict else 10, 10, 30 if is_strict else 10, 20]


def test_overlapping_matches_and_subgraphs():
    @register
    class Pairs(PatternFusionPass):
        @pattern
        def twice(self, inputs):
            return es.Neg(es.Neg(inputs[0]))

        def replacement(self, inputs, match_result):
            assert match_result.get_captured_tensor(1).node.type == "Neg"
            return inputs[0] * 10

    def thrice(a):
        return es.Neg(es.Neg(es.Neg(a)))

    def build(a):
        return [thrice(a), *es.If(a, [a], 1, graph_of(thrice, 1, "then"), graph_of(es.Abs, 1, "else"))]

    assert lists(build, np.float32(2)) == [-20, -20]


def test_patterns_with_several_outputs():
    @register
    class Halves(PatternFusionPass):
        @pattern
        def both(self, inputs):
            first, second = es.Split(0, inputs[0], 2, num_split=2)
            return es.Abs(first), es.Neg(second)

        def replacement(self, inputs):
            return es.Split(0, inputs[0] * 10, 2, num_split=2)

    def build(a):
        fits, swapped = (es.Split(0, a, 2, num_split=2) for _ in range(2))
        return [es.Abs(fits[0]), es.Neg(fits[1]), es.Neg(swapped[0]), es.Abs(swapped[1])]

    assert lists(build, np.float32([1, 2])) == [[10], [20], [-1], [2]]


def test_decomposing_a_grouped_convolution():
    def conv(a, w, groups=1):
        return es.Conv2D(a, w, strides=[1] * 4, pads=[0] * 4, groups=groups, data_format="NCHW")

    def in_halves(a, w):
        pairs = zip(es.Split(1, a, 2, num_split=2), es.Split(0, w, 2, num_split=2))
        return es.Concat(1, [conv(*pair) for pair in pairs], N=2)

    shapes = []

    @passes.register_decompose_pass(name="Halve", stage=PassStage.AFTER_INFER_SHAPE, op_types=["Conv2D"])
    class Halve(passes.DecomposePass):
        def meet_requirements(self, node):
            return node.get_attr("groups") == 2

        def replacement(self, node):
            graph = graph_of(in_halves, 2)
            shapes.extend(node.get_input_desc(i).get_shape() for i in range(node.get_inputs_size()))
            GeUtils.infer_shape(graph, shapes)
            assert graph.get_direct_nodes()[-2].get_output_desc(0).shape == [1, 2, 1, 2]
            return graph

    (result,) = run_ge(
        lambda a, w: conv(es.Relu(a), w, 2), X.reshape(1, 2, 1, 2), Y[:, 0].reshape(2, 1, 1, 1)
    )
    assert result.ravel().tolist() == [0.5, 0, 0, 8]
    assert shapes == [[1, 2, 1, 2], [2, 1, 1, 1]]


def test_a_whole_graph_pass_replaces_a_boundary():
    @register
    class Rewrite(passes.FusionBasePass):
        def run(self, graph, context):
            first, middle, last = (node for node in graph.get_direct_nodes() if node.type in ("Abs", "Neg"))
            assert passes.can_fuse([first, middle]).ok
            assert "cycle" in passes.can_fuse([first, last]).reason
            boundary = passes.SubgraphBoundary()
            boundary.add_output(0, passes.SubgraphOutput(middle, 0))
            factor = int(context.get_option_value("factor"))
            replacement = graph_of(lambda a: a * factor, 1)
            with pytest.raises(RuntimeError, match="reads input 0, which the boundary lacks"):
                passes.SubgraphRewriter.replace(boundary, replacement, context=context)
            assert passes.SubgraphRewriter.replace(boundary, replacement) != 0
            boundary.add_input(0, passes.SubgraphInput([(first, 0)]))
            return passes.SubgraphRewriter.replace(boundary, replacement)

    session = Session({"factor": "3"})
    session.add_graph(0, graph_of(lambda a: es.Neg(es.Neg(es.Abs(a))), 1))
    assert session.run_graph(0, [tensor_of(np.float32(2))])[0].data == -6


def test_a_replacement_that_would_make_a_cycle_changes_nothing():
    graph = graph_of(lambda a: es.Neg(es.Relu(es.Abs(a))), 1)
    before = str(graph)
    first, last = graph.find_node_by_name("Abs_0"), graph.find_node_by_name("Neg_2")
    boundary = passes.SubgraphBoundary()
    boundary.add_input(0, passes.SubgraphInput([(last, 0)]))
    boundary.add_output(0, passes.SubgraphOutput(first, 0))
    assert passes.SubgraphRewriter.replace(boundary, graph_of(es.Sqrt, 1)) != 0
    assert str(graph) == before


def test_hooks_see_each_place_once_and_the_graph_as_it_is():
    seen = []

    @register
    class Double(PatternFusionPass):
        @pattern
        def negated(self, inputs):
            return es.Neg(inputs[0])

        def meet_requirements(self, match):
            (node,) = match.get_matched_nodes()
            source = match.get_captured_tensor(0).node
            seen.append((node.name, source.type, passes.can_fuse([source, node]).ok))
            return node.name != "Neg_2"

        def replacement(self, inputs):
            return es.Neg(inputs[0]) * 2

    assert lists(lambda a: es.Neg(es.Neg(es.Neg(a))), np.float32(1)) == [-4]
    assert seen == [("Neg_0", "Data", True), ("Neg_1", "Mul", True), ("Neg_2", "Mul", True)]


def test_a_pattern_that_follows_a_later_output():
    @register
    class Second(PatternFusionPass):
        @pattern
        def negated(self, inputs):
            return es.Neg(es.Split(0, inputs[0], 2, num_split=2)[1])

        def replacement(self, inputs):
            return es.Split(0, inputs[0] * 10, 2, num_split=2)[1]

    def build(a):
        fits, other, shared = (es.Split(0, a, 2, num_split=2) for _ in range(3))
        return [es.Neg(fits[1]), es.Neg(other[0]), es.Neg(shared[1]), shared[0]]

    assert lists(build, np.float32([1, 2])) == [[20], [-1], [-2], [1]]


def test_decomposing_nodes_of_one_output_and_of_several():
    @passes.register_decompose_pass(name="Two", stage=PassStage.AFTER_INFER_SHAPE, op_types=["Split", "Abs"])
    class Two(passes.DecomposePass):
        def replacement(self, node):
            if node.type == "Abs":
                return graph_of(lambda a: es.Abs(a) + 1, 1)
            return graph_of(lambda axis, a: es.Split(axis, a * 10, 2, num_split=2), 2)

    def build(a):
        whole = es.Split(0, es.Abs(a), 2, num_split=2)
        return [*whole, es.Split(0, a, 2, num_split=2)[1]]

    assert lists(build, np.float32([-1, -2])) == [[20], [30], [-20]]


def test_an_error_in_a_hook_fails_the_run():
    @passes.register_decompose_pass(name="Wrong", stage=PassStage.AFTER_INFER_SHAPE, op_types=["Abs"])
    class Wrong(passes.DecomposePass):
        def replacement(self, node):
            GeUtils.infer_shape(graph_of(es.Abs, 1), [])

    with pytest.raises(GeError, match=r"pass 'Wrong' failed: .*has 1 inputs but is given 0"):
        run_ge(es.Abs, X)


def test_a_replacement_reads_a_variable_when_the_original_would():
    @passes.register_decompose_pass(name="Tens", stage=PassStage.AFTER_INFER_SHAPE, op_types=["Identity"])
    class Tens(passes.DecomposePass):
        def replacement(self, node):
            return graph_of(lambda a: a * 10, 1)

    def build(a):
        builder = a.get_owner_builder()
        variable = builder.create_variable(0, "v")
        early, late = es.Identity(variable), es.Identity(variable)
        builder.add_control_dependency(late, [es.Assign(variable, a)])
        return [early, late]

    assert lists(build, np.float32(3)) == [0, 30]


def test_stages_are_in_order_and_a_failure_is_reported():
    order = []

    class Late(passes.FusionBasePass):
        def run(self, graph, context):
            context.set_error_message(f"after {order}")
            return False

    register(Late, PassStage.AFTER_ORIGIN_GRAPH_OPTIMIZE)
    register(type("Early", (passes.FusionBasePass,), {"run": lambda *_: order.append("Early")}))
    with pytest.raises(GeError, match=r"pass 'Late' failed: after \['Early'\]"):
        run_ge(es.Abs, X)
    assert passes.get_registered_pass_by_descriptor_key(f"{__name__}:Late:Late").cls is Late
    with pytest.raises(ValueError, match="already"):
        register(Late)
    with pytest.raises(TypeError, match="never called"):
        type("Wrong", (PatternFusionPass,), {"run": None})


PLUGIN = """
from tensorgraft.compat.ge import passes
@passes.register_fusion_pass(name="{0}", stage=passes.PassStage.BEFORE_INFER_SHAPE)
class Plugin(passes.PatternFusionPass):
    @passes.pattern
    def plus(self, inputs):
        return inputs[0] + 1
    def replacement(self, inputs):
        return inputs[0] * {1} + 1
"""


def test_discovery(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a").mkdir()
    for file, factor in [("a/__init__.py", 2), ("b.py", 3), ("_c.py", 5)]:
        (tmp_path / file).write_text(PLUGIN.format(file, factor))
    monkeypatch.setenv("ASCEND_GE_PY_PASS_PATH", f"{tmp_path}{os.pathsep}{tmp_path / 'b.py'}")
    for _ in range(2):
        assert lists(lambda a: a + 1, np.int64(1)) == [7]
    assert [entry["pass_name"] for entry in passes.get_registered_pass_dicts()] == ["a/__init__.py", "b.py"]
    monkeypatch.setenv("ASCEND_GE_PY_PASS_PATH", str(tmp_path / "missing.py"))
    with pytest.raises(FileNotFoundError, match="missing"):
        run_ge(es.Abs, X)
