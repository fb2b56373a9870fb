import json
import threading
from typing import Tuple  # noqa: UP035

import numpy as np
import onnx.parser
import pytest
from flow_deadline import deadline  # noqa: F401
from pipeline_sample import ADD, LIBRARIES, check_sample

import tensorgraft as tg
import tensorgraft.compat.dataflow as df
import tensorgraft.compat.dataflow.flow_func as ff

EOS = df.FlowFlag.DATA_FLOW_FLAG_EOS


@pytest.fixture
def x():
    df.init({})
    yield df.FlowData()
    df.finalize()


@pytest.fixture
def add(tmp_path):
    onnx.save(onnx.parser.parse_model(ADD), tmp_path / "add.onnx")
    return df.GraphProcessPoint(df.Framework.ONNX, str(tmp_path / "add.onnx"))


@df.pyflow
def same(value):
    return value


@df.pyflow
def pair(a, b):
    return [a, b]


@df.pyflow(choice_output=lambda value: value % 2 == 0)
def even(value):
    return value


class Copy:
    @ff.proc_wrapper("i0,o0")
    def copy(self, run_context, input_flow_msgs):
        return run_context.set_output(0, input_flow_msgs[0])


def batched(x, batch):
    point = df.FuncProcessPoint(py_func=Copy)
    return df.FlowGraph([point.fnode(1, 1).map_input(0, point, 0, [batch])(x)])


def fetch_list(graph):
    (tensor,), info, code = graph.fetch_data()
    assert code == 0
    return tensor.numpy().tolist(), info


@pytest.mark.parametrize("where", ["thread", "process"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_pipeline_sample(tmp_path, library, where):
    check_sample(tmp_path, library, {"default": {"where": where}})


def test_values_and_names(x):
    assert [x.name, df.FlowData().name, df.FlowNode(1, 1).name] == ["FlowData", "FlowData_1", "FlowNode"]
    assert [same.fnode().name, same.fnode().name] == ["same_fnode", "same_fnode_1"]
    with pytest.raises(df.DfException, match="^DfException:145021:"):
        df.Tensor([1, 2], tensor_desc=df.TensorDesc(df.DT_INT64, [3]))
    with pytest.warns(match="converted"):
        assert df.Tensor([1], tensor_desc=df.TensorDesc(df.DT_FLOAT, [1])).numpy().dtype == np.float32
    assert df.alloc_tensor([2, 3], df.DT_INT16, 128).numpy().ctypes.data % 128 == 0
    info = df.FlowInfo(end_time=5, transaction_id=1)
    info.set_user_data(b"abc", 2)
    assert info.get_user_data(4, 1) == b"\0abc"
    assert repr(info) == "FlowInfo(start_time=0, end_time=5, flow_flags=0, transaction_id=1)"
    with pytest.raises(df.DfException):
        info.set_user_data(b"abc", 62)


def test_methods_share_state_and_are_numbered_alphabetically(x):
    @df.pyflow
    class Store:
        def __init__(self, start):
            self.total = start

        @df.method()
        def read(self, _) -> Tuple[int, int]:  # noqa: UP006
            yield self.total, 1
            yield self.total, 2

        @df.method()
        def add(self, amount):
            self.total += amount

    node, y = Store.fnode(10), df.FlowData()
    total, count = node.read(y)
    added = node.add(x)
    assert [added.index, total.index, count.index] == [0, 1, 2]
    graph = df.FlowGraph([added, total, count])
    assert graph.feed({x: 5}) == 145000
    assert graph.feed({x: 5}, partial_inputs=True) == 0
    assert graph.fetch([0]) == ([None], 0)
    assert graph.feed({y: 0}, partial_inputs=True) == 0
    assert [graph.fetch([2, 1]), graph.fetch([2, 1])] == [([1, 15], 0), ([2, 15], 0)]
    assert graph.fetch([3]) == graph.fetch([0, 0]) == ([], 145000)
    with pytest.raises(TypeError):
        Store(1)


def test_failures_and_timeouts_are_codes(x, caplog):
    @df.pyflow
    def invert(value):
        if value is None:
            raise df.DfAbortException("quiet", 9900001)
        return 1 / value

    graph = df.FlowGraph([same.fnode()(invert.fnode().set_attr("_flow_attr_depth", 2)(x))])
    assert graph.fetch(timeout=1) == ([], 207013)
    assert [graph.feed({x: value}) for value in (0, None, 2)] == [0, 0, 0]
    assert [graph.fetch() for _ in range(3)] == [([], 564000), ([], 9900001), ([0.5], 0)]
    assert "return 1 / value" in caplog.text and "quiet" not in caplog.text
    assert 207014 in (graph.feed({x: 1}, timeout=0) for _ in range(1000))
    with pytest.raises(df.DfException, match="has been fed"):
        graph.set_contains_n_mapping_node(True)
    df.finalize()
    assert graph.feed({x: 1}) == 145001
    with pytest.raises(df.DfException, match="145001"):
        df.FlowGraph([same.fnode()(x)])


def test_transaction_ids_and_the_end_of_the_stream(x, add):
    graph = df.FlowGraph([add.fnode(2, 1)(x, same.fnode()(x))]).set_contains_n_mapping_node(True)
    array = np.int32([1, 2, 3])
    assert graph.feed_data({x: array}, df.FlowInfo(end_time=4, transaction_id=7)) == 0
    array[:] = 0
    assert graph.feed_data({x: array}, df.FlowInfo(transaction_id=6)) == 145000
    assert graph.feed_data({x: [1.5]}) == graph.feed_data({}, df.FlowInfo(flow_flags=EOS)) == 0
    assert fetch_list(graph) == ([2, 4, 6], df.FlowInfo(0, 4, 0, 7))
    assert [graph.fetch_data()[::2] for _ in range(2)] == [([], 145000), ([], 1343225863)]


@pytest.mark.parametrize(
    ("alignment", "expected"),
    [
        ((0, -1), [[2, 2], [4, 4]]),
        ((8, -1, True), [[2, 2], [4, 4]]),
        ((8, 600000, False), [[1, None], [2, 2], [3, None], [4, 4]]),
        ((8, -1, "false"), [[1, None], [2, 2], [3, None], [4, 4]]),
    ],
)
def test_alignment(x, alignment, expected):
    graph = df.FlowGraph([pair.fnode()(x, even.fnode()(x))]).set_inputs_align_attrs(*alignment)
    for value in range(1, 5):
        graph.feed({x: value})
    assert [graph.fetch() for _ in expected] == [([item], 0) for item in expected]


@pytest.mark.parametrize("alignment", [(0, -1), (64, -1, True)])
def test_a_generator_meets_its_filtered_branch(x, alignment):
    each = df.pyflow(lambda start: (start + step for step in range(3))).fnode()(x)
    graph = df.FlowGraph([pair.fnode()(each, even.fnode()(each))]).set_inputs_align_attrs(*alignment)
    for start in (11, 20, 31):
        graph.feed({x: start})
    assert [graph.fetch() for _ in range(4)] == [([[value, value]], 0) for value in (12, 20, 22, 32)]


def test_outputs_that_are_emitted_apart_are_paired_within_their_transaction(x):
    @df.pyflow(num_returns=2, choice_output=lambda value: value is not None)
    def split(value):
        yield from [(value, None), (None, value)]

    left, right = split.fnode()(x)
    graph = df.FlowGraph([pair.fnode()(left, even.fnode()(right))])
    for value in range(1, 5):
        graph.feed({x: value})
    assert [graph.fetch() for _ in range(2)] == [([[2, 2]], 0), ([[4, 4]], 0)]


def test_inputs_with_no_common_source_are_paired_in_order(x):
    y = df.FlowData()
    graph = df.FlowGraph([pair.fnode()(x, y)])
    for feed in ({x: 1}, {x: 2}, {y: 3}, {y: 4}):
        assert graph.feed(feed, partial_inputs=True) == 0
    assert [graph.fetch() for _ in range(2)] == [([[1, 3]], 0), ([[2, 4]], 0)]


def test_a_node_that_changes_a_shared_tensor_changes_its_own_copy(x):
    changed = threading.Event()
    spoil = df.pyflow(lambda tensor: tensor.numpy().fill(0) or changed.set())
    read = df.pyflow(lambda tensor: changed.wait(60) and tensor.numpy().tolist())
    graph = df.FlowGraph([spoil.fnode()(x), read.fnode()(x)])
    graph.feed_data({x: [1, 2]})
    assert graph.fetch() == ([None, [1, 2]], 0)


def test_outputs_are_aligned_too(x):
    graph = df.FlowGraph([same.fnode()(x), even.fnode()(x)]).set_inputs_align_attrs(8, -1, True)
    assert graph.feed({x: 1}) == graph.feed({x: 2}) == 0
    assert graph.fetch() == ([2, 2], 0)


def test_count_batch(x):
    graph = batched(x, df.CountBatch(3, slide_stride=2))
    for value in range(1, 6):
        graph.feed_data({x: value})
    assert [fetch_list(graph)[0] for _ in range(2)] == [[1, 2, 3], [3, 4, 5]]
    graph = batched(x, df.CountBatch(3, timeout=5, padding=True))
    graph.feed_data({x: 7})
    assert fetch_list(graph)[0] == [7, 0, 0]
    with pytest.raises(df.DfException, match="stride"):
        batched(x, df.CountBatch(3, slide_stride=4)).feed_data({x: 1})


@pytest.mark.parametrize("drop", [False, True])
def test_time_batch(x, drop):
    graph = batched(x, df.TimeBatch(10, batch_dim=0, drop_remainder=drop))
    for start, end, flags in [(0, 5, 0), (5, 10, 0), (10, 30, 0), (30, 35, EOS)]:
        graph.feed_data({x: [start, end]}, df.FlowInfo(start, end, flags))
    assert fetch_list(graph) == ([0, 5, 5, 10], df.FlowInfo(0, 10, 0, 2))
    assert graph.fetch_data()[2] == 564000
    if drop:
        assert graph.fetch_data()[2] == 1343225863
    else:
        assert fetch_list(graph)[0] == [30, 35]


@pytest.mark.parametrize("nested", [False, True])
def test_flow_func_invokes_a_model(x, add, nested):
    class Scale:
        @ff.init_wrapper()
        def init_flow_func(self, meta_params):
            assert meta_params.get_attr_int("absent")[0] == 164001
            assert meta_params.get_attr_int_list("factor")[0] == 164001
            code, self.factor = meta_params.get_attr_int("factor")
            return code

        @ff.proc_wrapper("i0,o0")
        def scale(self, run_context, input_flow_msgs):
            code, results = run_context.run_flow_model("add", input_flow_msgs * 2, 30000)
            if code != ff.FLOW_FUNC_SUCCESS:
                return 9900002
            message = run_context.alloc_tensor_msg([3], np.int32)
            message.get_tensor().numpy()[:] = results[0].get_tensor().numpy() * self.factor
            message.set_end_time(message.get_end_time() + 1)
            return run_context.set_output(0, message)

    if nested:
        add = df.FlowGraphProcessPoint(df.FlowGraph([add.fnode(2, 1)(df.FlowData(), df.FlowData())]))
    point = df.FuncProcessPoint(py_func=Scale).set_init_param("factor", 10).add_invoked_closure("add", add)
    graph = df.FlowGraph([point.fnode(1, 1)(x)])
    graph.feed_data({x: 1.0})
    graph.feed_data({x: np.int32([1, 2, 3])})
    assert graph.fetch_data()[2] == 9900002
    assert fetch_list(graph) == ([20, 40, 60], df.FlowInfo(0, 1, 0, 2))


def test_an_invoked_graph_times_out(x, caplog):
    class Wait:
        @ff.proc_wrapper("i0,o0")
        def wait(self, run_context, input_flow_msgs):
            return run_context.run_flow_model("slow", input_flow_msgs, 1)[0]

    go = threading.Event()
    slow = df.FlowGraph([df.pyflow(lambda _: go.wait(60)).fnode()(df.FlowData())])
    point = df.FuncProcessPoint(py_func=Wait).add_invoked_closure("slow", df.FlowGraphProcessPoint(slow))
    graph = df.FlowGraph([point.fnode(1, 1)(x)])
    assert (graph.feed({x: 1}), graph.fetch()) == (0, ([], 564000))
    assert "207013" in caplog.text
    go.set()


def test_nested_graph_and_mapped_ports(x):
    a, b, y = df.FlowData(), df.FlowData(), df.FlowData()
    point = df.FlowGraphProcessPoint(df.FlowGraph([pair.fnode()(a, b)]))
    graph = df.FlowGraph([point.fnode(2, 1).map_input(0, point, 1).map_input(1, point, 0)(x, y)])
    graph.feed({x: "x", y: "y"})
    assert graph.fetch() == ([["y", "x"]], 0)


@pytest.mark.parametrize(
    ("entries", "outcome"),
    [
        ([(["count"], "0:0:2~4:0,0:0:7:0")], 4),
        ([(["other"], "0:0:0:0")], "there is no node 'other'"),
        ([(["count", "count"], "0:0:0:0")], "listed twice"),
        ([(["count"], "npu0")], "not a list of devices"),
        ([], "does not list count"),
    ],
)
def test_deploy_file(x, tmp_path, entries, outcome):
    path = tmp_path / "deploy.json"
    listed = [{"flow_node_list": nodes, "logic_device_list": devices} for nodes, devices in entries]
    path.write_text(json.dumps({"batch_deploy_info": listed}, indent=1), "utf-8-sig", newline="\r\n")
    node = df.pyflow(lambda _: df.get_running_instance_num()).fnode().set_alias("count")
    graph = df.FlowGraph([node(x)], {"ge.experiment.data_flow_deploy_info_path": str(path)})
    if isinstance(outcome, str):
        with pytest.raises(df.DfException, match=outcome):
            graph.feed({x: 0})
    else:
        assert (graph.feed({x: 0}), graph.fetch()) == (0, ([outcome], 0))


ENTRY = {"flow_node_list": ["where"], "logic_device_list": "0:0:0~1:0"}


def deployed_graph(x, path, document):
    path.write_text(json.dumps(document))
    node = df.pyflow(lambda _: df.get_running_instance_id()).fnode().set_alias("where")
    return df.FlowGraph([node(x)], {"ge.experiment.data_flow_deploy_info_path": str(path)})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dynamic_schedule_enabled": True}, "did you mean 'dynamic_schedule_enable'"),
        ({"dynamic_schedule_enable": "maybe"}, "must be true or false but is 'maybe'"),
        ({"batch_deploy_info": [{**ENTRY, "Invoke_List": []}]}, "did you mean 'invoke_list'"),
        ({"batch_deploy_info": [{**ENTRY, "invoke_list": [{"invoke_nme": ""}]}]}, "mean 'invoke_name'"),
        ({"batch_deploy_info": [{**ENTRY, "flow_node_list": ["wehre"]}]}, "did you mean 'where'"),
    ],
)
def test_a_slip_in_a_deploy_file_is_named(x, tmp_path, settings, message):
    graph = deployed_graph(x, tmp_path / "deploy.json", {"batch_deploy_info": [ENTRY], **settings})
    with pytest.raises(tg.Error, match=message):
        graph.feed({x: 0})


def test_a_deploy_file_with_a_comment_and_a_quoted_false(x, tmp_path):
    document = {"batch_deploy_info": [ENTRY], "dynamic_schedule_enable": "false", "_comment": "two cards"}
    graph = deployed_graph(x, tmp_path / "deploy.json", document)
    assert [graph.feed({x: 0}) or graph.fetch()[0][0] for _ in range(20)] == [0, 1] * 10


@pytest.mark.parametrize(
    ("document", "word"),
    [
        ({"input_tensor_desc": []}, "inputs_tensor_desc"),
        ({"inputs_tensor_desc": [{"dtype": "DT_INT32"}] * 2}, "data_type"),
        ({"inputs_tensor_desc": [{"data_type": "dt_int32"}] * 2}, "DT_INT32"),
    ],
)
def test_a_slip_in_a_compile_file_is_named(x, add, tmp_path, document, word):
    (tmp_path / "add.json").write_text(json.dumps(document))
    point = df.GraphProcessPoint(df.Framework.ONNX, tmp_path / "add.onnx", {}, str(tmp_path / "add.json"))
    with pytest.raises(df.DfException, match=f"did you mean '{word}'"):
        df.FlowGraph([point.fnode(2, 1)(x, x)]).feed({x: 1})


def test_bad_wiring_is_refused(x, add):
    first, second = pair.fnode(), same.fnode()
    with pytest.raises(df.DfException, match="takes 2 inputs"):
        first(x)
    with pytest.raises(df.DfException, match="input 0 of node 'same_fnode' is not wired"):
        df.FlowGraph([first(x, df.FlowOutput(second, 0))])
    with pytest.raises(df.DfException, match="cycle among"):
        df.FlowGraph([second(df.FlowOutput(first, 0))]).feed({x: 1})
    with pytest.raises(df.DfException, match=r"use inputs \[0, 1\]"):
        df.FlowGraph([add.fnode(1, 1)(x)]).feed({x: 1})


def test_npu_models_run_as_other_python_nodes_do(x):
    @df.npu_model(optimize_level=2, input_descs=[df.TensorDesc(df.DT_FLOAT, [1])])
    class Double:
        @df.method()
        def forward(self, value):
            return value * 2

    graph = df.FlowGraph([Double.fnode().forward(df.npu_model()(lambda value: value + 1).fnode()(x))])
    graph.feed({x: 3})
    assert graph.fetch() == ([8], 0)


def test_arguments_of_the_wrong_kind_give_their_codes(x, add):
    for attempt, code in [
        (lambda: df.TensorDesc(df.DT_INT64, 3), 145021),
        (lambda: df.TensorDesc(df.DT_INT64, ["rows"]), 145021),
        (lambda: df.FlowData(df.Tensor, "float"), 145000),
    ]:
        with pytest.raises(df.DfException) as caught:
            attempt()
        assert caught.value.error_code == code
    assert df.FlowGraph([add.fnode(2, 1)(x, x)]).feed_data({x: 1}, 5) == 145000


def test_what_is_unsupported_says_so(x):
    with pytest.raises(tg.UnsupportedError, match="MindSpore"):
        df.GraphProcessPoint(df.Framework.MINDSPORE, "a.mindir")
