"""auto_optimizer's knowledges: those that it comes with, a script's own, and their patterns."""

import copy

import numpy as np
import pytest

import tensorgraft as tg
from harness import check_model, parse_model, random, run_onnxruntime
from tensorgraft.compat.auto_optimizer import Config, KnowledgeFactory, OnnxGraph, Register
from tensorgraft.compat.auto_optimizer.common.utils import dump_op_outputs, meet_precision, typeassert
from tensorgraft.compat.auto_optimizer.graph_optimizer.optimizer import GraphOptimizer, InferTestConfig
from tensorgraft.compat.auto_optimizer.pattern import KnowledgeBase, Pattern, knowledges, utils
from tensorgraft.compat.auto_optimizer.pattern.knowledges.big_kernel import util as big_kernel
from tensorgraft.compat.auto_optimizer.pattern.matcher import Matcher
from tensorgraft.compat.auto_optimizer.pattern.pattern import MatchBase, MatchPattern

X = random(1, 2, 40)


def graph_of(body, outputs="y", opset=13, shape="1, 2, 40", **constants):
    ports = ", ".join(f"float[?, ?, ?] {name}" for name in outputs.split())
    model = parse_model(f"g (float[{shape}] x) => ({ports}) {{ {body} }}", opset=opset, **constants)
    del model.opset_import[1:]
    return OnnxGraph.parse(model)


def pattern_of(edges, **loops):
    """From "Conv>Relu Relu>Add". A digit at the end of a name is no part of the operator's type."""
    pattern = Pattern()
    pairs = [edge.split(">") for edge in edges.split()]
    for name in dict.fromkeys(name for pair in pairs for name in pair):
        pattern.add_node(name, [name.rstrip("0123456789")])
    for pair in pairs:
        pattern.add_edge(*pair)
    for name, repetition in loops.items():
        pattern.set_node_loop(name, repetition)
    return pattern


def found(graph, pattern):
    """The outputs of the operators at each place, for each match of each result."""
    return [
        [
            {place: "".join(n.outputs[0] for n in nodes) for place, nodes in d.items()}
            for d in result.node_dicts
        ]
        for result in KnowledgeBase().search_subgraph(graph, pattern)
    ]


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(KnowledgeFactory, "_knowledge_pool", dict(KnowledgeFactory.get_knowledge_pool()))


def test_every_knowledge_runs_and_those_that_apply_keep_names_and_numbers():
    body = """[conv] a = Conv(x, w) [relu] b = Relu(a) [first] c = Concat<axis = 1>(b, b)
              [second] y = Concat<axis = 1>(c, b)"""
    graph = graph_of(body, w=random(2, 2, 3))
    before = copy.deepcopy(graph)
    result, applied = GraphOptimizer(list(KnowledgeFactory.get_knowledge_pool())).apply_knowledges(graph)
    assert applied == ["KnowledgeConv1d2Conv2d", "KnowledgeMergeConsecutiveConcat"]
    assert graph.nodes == before.nodes
    assert [(node.name, node.op_type) for node in result.nodes] == [
        ("conv/Unsqueeze_0", "Unsqueeze"),
        ("conv", "Conv"),
        ("relu", "Relu"),
        ("relu/Squeeze_0", "Squeeze"),
        ("second", "Concat"),
    ]
    check_model(result.model(), {"x": X}, *run_onnxruntime(graph.model(), {"x": X}))


@pytest.mark.parametrize("name", KnowledgeFactory.get_knowledge_pool())
def test_each_knowledge_names_passes_that_exist(name):
    tg.optimize(graph_of("y = Neg(x)")._native(), only=getattr(knowledges, name)().passes)


def test_a_threshold_is_rounded_up_and_a_knowledge_is_reset_to_run_again():
    graph = graph_of("y = Conv(x, w)", w=random(2, 2, 33))
    assert not GraphOptimizer.optimize(graph, knowledges.KnowledgeSplitLargeKernelConv(threshold=33))
    knowledge = knowledges.KnowledgeSplitLargeKernelConv(threshold=10)
    assert GraphOptimizer.optimize(copy.deepcopy(graph), knowledge)
    assert not GraphOptimizer.optimize(graph, knowledge)
    knowledge.reset()
    assert GraphOptimizer.optimize(graph, knowledge)
    assert [conv["kernel_shape"] for conv in graph.get_nodes("Conv")] == [[16], [16], [1]]


def test_sizes_of_minus_one_are_not_taken_to_be_equal():
    body = "t = Transpose<perm = [1, 0, 2]>(x) s = Shape(t) y = Reshape(x, s)"
    graph = graph_of(body)
    with pytest.warns(UserWarning, match="-1"):
        graph["x"].shape = [-1, -1, 40]
    expected = X.reshape(2, 1, 40)
    GraphOptimizer.optimize(graph, knowledges.KnowledgeDynamicReshape())
    graph["x"].shape = ["a", "b", 40]
    check_model(graph.model(), {"x": X}, expected)


def test_big_kernel_starts_from_the_blank_block():
    graph = big_kernel.gen_normal_subgraph("")
    graph.add_input("x", "float32", [2, 3, 8])
    graph[big_kernel.START_ADD].inputs = ["x", "x"]
    for blank in graph.initializers:
        blank.value = random(8, 8) if blank.name.endswith("_w") else random(8)
    for name, value in {"mul_b": np.float32(0.5), "qk_mask_add_b": random(3), "reshape_s": [2, 3, 8]}.items():
        graph[name].value = np.asarray(value)
    for branch in "qkv":
        graph[f"{branch}_{big_kernel.RESHAPE_S}"].value = np.array([2, 3, 2, 4])
    graph.add_output(graph[big_kernel.END_ADD].outputs[0], "float32", [2, 3, 8])
    feeds = {"x": random(2, 3, 8)}
    [expected] = run_onnxruntime(graph.model(), feeds)
    with pytest.raises(ValueError, match="no Softmax lies between"):
        knowledges.KnowledgeBigKernel(graph, "start_add", "q_add")
    assert GraphOptimizer.optimize(graph, knowledges.KnowledgeBigKernel(graph, "start_add", "end_add"))
    graph.infer_shape()
    assert graph.get_value_info(graph["q_matmul"].outputs[0]).shape == [6, 8]
    check_model(graph.model(), feeds, expected, rtol=1e-4, atol=1e-4)


def test_own_knowledges_are_ordered_and_one_that_fails_leaves_no_trace(pool):
    class Dropping(KnowledgeBase):
        def __init__(self):
            super().__init__()
            assert self._register_apply_funcs(pattern_of("Neg0>Neg1"), [self.drop])

        def drop(self, graph, match):
            return all(graph.remove(nodes[0].name) for nodes in match.node_dicts[0].values())

    @KnowledgeFactory.register()
    class Vetoed(Dropping):
        def post_process(self, graph):
            return False

    @KnowledgeFactory.register()
    class Raising(Dropping):
        def drop(self, graph, match):
            return super().drop(graph, match) and graph["absent"]

    KnowledgeFactory.register("NegFix")(Dropping)
    optimizer = GraphOptimizer(["NegFix", "16", "Raising", "unknown", "16"])
    assert list(optimizer.knowledges) == ["Vetoed", "Raising", "NegFix"]
    result, applied = optimizer.apply_knowledges(graph_of("a = Neg(x) b = Neg(a) y = Relu(b)"))
    assert (applied, len(result.nodes)) == (["NegFix"], 1)
    check_model(result.model(), {"x": X}, np.maximum(X, 0))
    with pytest.raises(tg.UnsupportedError, match="needs Ascend hardware"):
        optimizer.apply_knowledges_with_infer_test(result, InferTestConfig())


def test_a_knowledge_steps_through_its_functions():
    knowledge, calls = KnowledgeBase(), []
    knowledge._register_apply_funcs(Pattern().add_node("any", None), [lambda *_: calls.append(0)])
    knowledge._register_apply_funcs(
        pattern_of("Neg>Abs"), [lambda *_: calls.append(1), lambda *_: calls.append(2)]
    )
    assert (knowledge.get_apply_ids(), knowledge.set_apply_id(1)) == ([0], False)
    assert not GraphOptimizer.optimize(graph_of("a = Neg(x) y = Abs(a)"), knowledge)
    assert calls == [0, 0, 1, 2]


def test_chains_are_long_but_give_way_and_may_be_empty():
    graph = graph_of("a = Abs(x) b = Neg(a) c = Neg(b) d = Exp(c) e = Abs(d) y = Exp(e)")
    optional = pattern_of("Abs>Neg Neg>Exp", Neg=MatchPattern.MATCH_ZERO_OR_MORE)
    assert found(graph, optional) == [[{"Abs": "a", "Neg": "bc", "Exp": "d"}], [{"Abs": "e", "Exp": "y"}]]
    assert len(found(graph, optional.set_loop(MatchPattern.MATCH_ONCE_OR_MORE))) == 1
    yielding = pattern_of("Abs>Neg0 Neg0>Neg1", Neg0=MatchPattern.MATCH_ONCE_OR_MORE)
    assert found(graph, yielding) == [[{"Abs": "a", "Neg0": "b", "Neg1": "c"}]]
    within = Pattern().add_node("Neg", ["Neg"]).set_node_loop("Neg", MatchPattern.MATCH_ONCE_OR_MORE)
    assert found(graph, within.set_loop(MatchPattern.MATCH_ONCE_OR_MORE)) == [[{"Neg": "bc"}]]


def test_branches_must_meet_and_are_searched_backwards():
    diamond = pattern_of("Abs>Neg Abs>Exp Neg>Add Exp>Add")
    body = "a = Abs(x) stray = Neg(a) b = Neg(a) c = Exp(a) y = Add({}, c)"
    assert found(graph_of(body.format("b")), diamond) == [[{"Abs": "a", "Neg": "b", "Exp": "c", "Add": "y"}]]
    assert found(graph_of(body.format("x")), diamond) == []
    joining = pattern_of("Neg>Add Exp>Add", Neg=MatchPattern.MATCH_ONCE_OR_MORE)
    graph = graph_of("a = Neg(x) b = Neg(a) c = Exp(x) y = Add(c, b)")
    assert found(graph, joining) == [[{"Add": "y", "Neg": "ab", "Exp": "c"}]]


def test_a_long_chain_is_matched():
    body = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(3000))
    graph = graph_of(f"t0 = Abs(x) {body} y = Exp(t3000)")
    matcher = Matcher(graph, pattern_of("Abs>Neg Neg>Exp", Neg=MatchPattern.MATCH_ONCE_OR_MORE))
    assert len(matcher.get_match_map(*matcher.get_candidate_nodes()).node_dicts[0]["Neg"]) == 3000


def test_conditions():
    class Named(MatchBase):
        def match(self, node, graph):
            return node.outputs == ["b"]

    graph = graph_of("a = Neg(x) b = Gather(a, i) c = Gather(a, i) y = Add(b, c)", i=np.int64([0]))
    for condition, outputs in [
        (Named, "b"),
        (utils.NextNodeCount(2), "a"),
        (utils.AllNextnodesAreGather(), "a"),
        (utils.HasInputValue(1), "bc"),
        (utils.HasInputShape(), "a"),
    ]:
        matcher = Matcher(graph, Pattern().add_node("any", None, [condition]))
        assert "".join(node.outputs[0] for node in matcher.get_candidate_nodes()) == outputs


def test_bad_patterns():
    for mistake in (
        lambda: pattern_of("Neg>Abs").add_node("Neg", None),
        lambda: pattern_of("Neg>Abs").add_edge("Neg", "Exp"),
        lambda: pattern_of("Neg>Abs Abs>Neg").get_start_node(),
        lambda: pattern_of("Neg>Abs Exp>Log").get_start_node(),
    ):
        with pytest.raises(RuntimeError, match="the pattern"):
            mistake()


@pytest.mark.parametrize("opset", [11, 13])
def test_inserting_axes(opset):
    graph = graph_of("[neg] y = Neg(x)", opset=opset)
    utils.insert_unsqueeze(graph, graph["neg"], {"axes": [2]}, "before", 0)
    utils.insert_squeeze(graph, graph["neg"], {"axes": [2]}, "after", 0)
    check_model(graph.model(), {"x": X}, -X)


def test_helpers(tmp_path, monkeypatch):
    dump_op_outputs(graph_of('["a/neg"] n = Neg(x) [abs] y = Abs(n)'), [X], str(tmp_path / "dump"))
    assert np.array_equal(np.load(tmp_path / "dump/a_neg_0.npy"), -X)
    for other, agrees in ((X * 1.000001, True), (X * 1.1, False), (X[:, ::-1], False), (X * 0, False)):
        assert meet_precision(X, other, 1e-5, 1e-5, 1e-5) == agrees
    with pytest.raises(TypeError, match="count must be"):
        typeassert(count=int)(lambda count: count)("1")
    (tmp_path / "own_settings").mkdir()
    (tmp_path / "own_settings/small.py").write_text("model = {'batch': 2}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert Register("own_settings").import_modules()
    assert Config.read_by_file("own_settings/small.py")["batch"] == 2
