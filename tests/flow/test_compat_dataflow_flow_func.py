"""The interface of `flow_func` classes, UDF projects, and the deploy template."""

import json
import logging
import queue
import sys
import threading

import numpy as np
import pytest
from flow_deadline import deadline  # noqa: F401

import tensorgraft as tg
import tensorgraft.compat.dataflow as df
import tensorgraft.compat.dataflow.flow_func as ff
import tensorgraft.compat.dataflow.flow_func.flow_func as defining

DEPLOY = "ge.experiment.data_flow_deploy_info_path"


@pytest.fixture
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    df.init({})
    yield df.FlowData()
    df.finalize()


def answer_of(x, function, info=None, **attributes):
    """What a function of the parameters and the context returns inside a node."""
    answers = []

    class Ask:
        @ff.init_wrapper()
        def init_flow_func(self, meta_params):
            self.params = meta_params

        @ff.proc_wrapper()
        def ask(self, run_context, messages):
            answers.append(function(self.params, run_context))
            return run_context.set_output(0, messages[0])

    point = df.FuncProcessPoint(py_func=Ask)
    for name, value in attributes.items():
        point.set_init_param(name, value)
    graph = df.FlowGraph([point.fnode(1, 1)(x)])
    assert graph.feed_data({x: 1}, info) == graph.fetch()[1] == 0
    return answers[0]


def test_constants_have_their_published_values():
    errors = {"TIME_OUT": 564001, "DRV": 564100, "MEM_BUF": 564101, "QUEUE": 564102, "EVENT": 564103}
    assert {name: getattr(ff, f"FLOW_FUNC_ERR_{name}_ERROR") for name in errors} == errors
    assert (ff.FLOW_FUNC_ERR_USER_DEFINE_START, ff.FLOW_FUNC_ERR_USER_DEFINE_END) == (9900000, 9999999)
    assert (ff.FLOW_FUNC_STATUS_REDEPLOYING, ff.FLOW_FUNC_STATUS_EXIT) == (564003, 564004)
    assert (int(ff.FLOW_FLAG_EOS), int(ff.FLOW_FLAG_SEG), defining.MAX_USER_DATA_SIZE) == (1, 2, 64)
    assert (ff.MSG_TYPE_TORCH_TENSOR_MSG.value, ff.MSG_TYPE_USER_DEFINE_START.value) == (1023, 1024)
    assert [defining.DEBUG_LOG, defining.RUN_LOG] == [0, 1]
    assert [defining.DEBUG, defining.INFO, defining.WARN, defining.ERROR] == [0, 1, 2, 3]


def test_logger(caplog):
    caplog.set_level(logging.INFO, "tensorgraft.compat.dataflow")
    log = ff.FlowFuncLogger()
    log.debug("hidden")
    log.run_info("%d of %s", 1, "two")
    log.run_error("%d and %d", 1)
    log.warn("100%")
    assert [(each.levelname, each.message, each.funcName) for each in caplog.records] == [
        ("INFO", "1 of two", "test_logger"),
        ("ERROR", "%d and %d", "test_logger"),
        ("WARNING", "100%", "test_logger"),
    ]
    assert log.is_log_enable(defining.RUN_LOG, defining.INFO)
    for arguments in [(defining.RUN_LOG, defining.DEBUG), (1, defining.ERROR), (defining.RUN_LOG, 3)]:
        assert not log.is_log_enable(*arguments)
    assert log.get_log_header() == f"[tid:{threading.get_native_id()}]"


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("int_list_list", [[1, 2], []], (0, [[1, 2], []])),
        ("int_list_list", [1, 2], (164001, [])),
        ("int", True, (164001, -1)),
        ("float_list", [], (0, [])),
        ("bool", False, (0, False)),
        ("str", 1, (164002, "")),
        ("str", None, (164001, "")),
        ("tensor_dtype", df.DT_INT16, (0, np.int16)),
        ("tensor_dtype", "int16", (164001, None)),
        ("tensor_dtype_list", [df.DT_FLOAT, df.DT_BOOL], (0, [np.float32, np.bool_])),
        ("tensor_dtype_list", df.DT_FLOAT, (164001, [])),
    ],
)
def test_attributes(x, kind, value, expected):
    given = {} if value is None else {"a": value}
    assert answer_of(x, lambda params, _: getattr(params, f"get_attr_{kind}")("a"), **given) == expected


@pytest.mark.parametrize(("size", "offset", "start"), [(2, 3, b"bc"), (0, 0, b""), (8, 60, b"")])
def test_user_data_is_always_64_bytes(x, size, offset, start):
    info = df.FlowInfo()
    info.set_user_data(b"abcd", 2)
    found = answer_of(x, lambda _, context: context.get_user_data(size, offset), info)
    assert found == start + bytes(64 - len(start))


def test_the_context_makes_messages(x, caplog):
    tensor = df.Tensor([1, 2])

    def make(_, context):
        unknown = context.run_flow_model("absent", [], 1)
        return context.to_flow_msg(tensor), context.alloc_raw_data_msg(5, align=128), unknown

    wrapped, raw, unknown = answer_of(x, make, df.FlowInfo(end_time=9))
    assert np.shares_memory(wrapped.get_tensor().numpy(), tensor.numpy()) and wrapped.get_end_time() == 9
    assert wrapped.get_msg_type() is ff.MSG_TYPE_TENSOR_DATA and raw.get_msg_type() is ff.MSG_TYPE_RAW_MSG
    assert raw.get_raw_data() == bytes(5)
    assert unknown == (564000, []) and "no invoked closure 'absent'" in caplog.text


def test_a_route_label_chooses_the_instance(x, tmp_path):
    class Label:
        @ff.proc_wrapper()
        def label(self, run_context, messages):
            messages[0].set_route_label(messages[0].get_tensor().numpy().item())
            return run_context.set_output(0, messages[0])

    class Where:
        @ff.init_wrapper()
        def init_flow_func(self, params):
            self.place = [params.get_running_instance_id(), params.get_running_instance_num()]
            return params.get_running_device_id()

        @ff.proc_wrapper()
        def where(self, run_context, messages):
            return run_context.set_output(0, np.array(self.place))

    labelled = df.FuncProcessPoint(py_func=Label).fnode(1, 1).set_balance_scatter()(x)
    graph = df.FlowGraph([df.FuncProcessPoint(py_func=Where).fnode(1, 1)(labelled)], {DEPLOY: "deploy.json"})
    df.utils.generate_deploy_template(graph, "deploy.json")
    path = tmp_path / "deploy.json"
    path.write_text(path.read_text().replace("0:0:0:0", "0:0:0~2:0", 1))
    for label in [2, 2, 4, 3, 2**32 - 2]:
        assert graph.feed_data({x: label}) == 0
        assert graph.fetch_data()[0][0].numpy().tolist() == [label % 3, 3]
    assert (graph.feed_data({x: -1}), graph.fetch()) == (0, ([], 145000))


def test_an_input_queue_can_only_be_read(x):
    @df.pyflow(stream_input="Queue")
    def read(inbox):
        for call in [lambda: inbox.put(1), lambda: inbox.put_nowait(1), inbox.join, inbox.task_done]:
            with pytest.raises(NotImplementedError):
                call()
        with pytest.raises(ValueError, match="but is -1"):
            inbox.get(timeout=-1)
        assert isinstance(inbox, ff.FlowMsgQueue) and isinstance(inbox, queue.Queue)
        return [inbox.maxsize, inbox.get_nowait()]

    graph = df.FlowGraph([read.fnode().set_attr("_flow_attr_depth", 5)(x)])
    assert (graph.feed({x: "a"}), graph.fetch()) == (0, ([[5, "a"]], 0))


def test_several_methods_need_their_ports(x):
    class Two:
        @ff.proc_wrapper("i1,o0")
        def listed(self, run_context, messages):
            return run_context.set_output(0, messages[0])

        @ff.proc_wrapper()
        def bare(self, run_context, messages):
            return run_context.set_output(1, messages[0])

    key, y = (__name__, Two.__qualname__), df.FlowData()
    assert ff.FlowFuncRegister.get_flow_func(*key) == {"listed": "i1,o0"}
    graph = df.FlowGraph(df.FuncProcessPoint(py_func=Two).fnode(2, 2)(x, y))
    with pytest.raises(df.DfException, match="'bare' must list its ports"):
        graph.feed({x: "x", y: "y"})
    infos = ff.FlowFuncInfos()
    infos.add_func_params("bare", "i0,o1")
    ff.FlowFuncRegister.register_flow_func_infos(*key, infos)
    assert (graph.feed({x: "x", y: "y"}), graph.fetch()) == (0, (["y", "x"], 0))


def test_one_input_wakes_either_method_of_the_next_node(x):
    class Switch:
        @ff.proc_wrapper()
        def switch(self, run_context, messages):
            first = 2 * messages[0].get_tensor().numpy().item()
            return run_context.set_output(first, np.array(5)) or run_context.set_output(
                first + 1, np.array(3)
            )

    class Sums:
        @ff.proc_wrapper("i0,i1,o0")
        def add(self, run_context, messages):
            a, b = (each.get_tensor().numpy() for each in messages)
            return run_context.set_output(0, np.array(a + b))

        @ff.proc_wrapper("i2,i3,o1")
        def subtract(self, run_context, messages):
            a, b = (each.get_tensor().numpy() for each in messages)
            return run_context.set_output(1, np.array(a - b))

    switched = df.FuncProcessPoint(py_func=Switch).fnode(1, 4)(x)
    graph = df.FlowGraph(df.FuncProcessPoint(py_func=Sums).fnode(4, 2)(*switched))
    for choice, expected in [(0, 8), (1, 2), (1, 2), (0, 8)]:
        assert graph.feed_data({x: choice}) == 0
        assert graph.fetch_data([choice])[0][0].numpy() == expected


def test_the_register_of_message_types_answers_questions():
    class Note:
        pass

    register, number = df.msg_type_register, ff.MSG_TYPE_USER_DEFINE_START + 77
    assert not register.registered(number)
    assert register.get_msg_type(Note) is register.get_size_func(number) is None
    register.register(number, Note, repr, bytes, len)
    assert register.registered(number) and register.get_msg_type(Note) == 1101
    getters = register.get_serialize_func, register.get_deserialize_func, register.get_size_func
    assert [get(number) for get in getters] == [repr, bytes, len]
    dump, load, _ = (get(ff.MSG_TYPE_PICKLED_MSG) for get in getters)
    assert load(dump({"a": 1})) == {"a": 1}


SOURCE = """
import tensorgraft.compat.dataflow.flow_func as ff
from project_neighbour import FACTOR

class Scale:
    @ff.proc_wrapper()
    def scale(self, run_context, messages):
        return run_context.set_output(0, messages[0].get_tensor().numpy() * FACTOR)
"""
PROJECT = {
    "workspace": "./ws",
    "target_bin": "libfunc_scale.so",
    "input_num": 2,
    "output_num": 1,
    "func_list": [{"func_name": "scale", "inputs_index": [1, 0]}],
    "heavy_load": True,
}


def project(folder, **changes):
    sources = folder / "ws" / "src_python"
    sources.mkdir(parents=True)
    (sources / "func_scale.py").write_text(SOURCE)
    (sources / "project_neighbour.py").write_text("FACTOR = 10")
    (folder / "udf.json").write_text(json.dumps(PROJECT | changes, indent=1), "utf-8-sig", newline="\r\n")
    return df.FuncProcessPoint("udf.json")


@pytest.mark.parametrize("where", ["thread", "process"])
def test_a_python_project_runs(x, tmp_path, where):
    (tmp_path / "placement").write_text(json.dumps({"default": {"where": where}}))
    y = df.FlowData()
    graph = df.FlowGraph([project(tmp_path).fnode(2, 1)(x, y)], {"tensorgraft.placement": "placement"})
    assert graph.feed_data({x: [1], y: [2]}) == 0
    assert graph.fetch_data()[0][0].numpy().tolist() == [20]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"target_bin": "libadd.so"}, tg.UnsupportedError, r"add\.py, and building an Ascend C\+\+"),
        ({"func_list": [{"func_name": "scale", "stream_input": True}]}, tg.UnsupportedError, "stream_input"),
        ({"func_list": [{"func_name": "other"}]}, df.DfException, r"methods \['other'\] but has 0"),
        ({"func_list": [{"func_name": "scale"}] * 2}, df.DfException, "listed twice"),
        ({"func_list": [{"func_name": "scale", "inputs_index": [2]}]}, df.DfException, "from 0 to 1"),
        ({"func_list": [{"func_name": "scale", "input_index": [0]}]}, df.DfException, "mean 'inputs_index'"),
        ({"func_list": []}, df.DfException, "is empty"),
        ({"input_num": "2"}, df.DfException, "'input_num' must be of type int"),
    ],
)
def test_a_bad_project_is_refused(x, tmp_path, changes, error, message):
    with pytest.raises(error, match=message):
        project(tmp_path, **changes)


def test_the_deploy_template_lists_each_node_once_and_depth_first(x, tmp_path, capsys):
    one, two = df.pyflow(lambda a: a + 1), df.pyflow(lambda a, b: a * b)
    root = one.fnode().set_alias("root")(x)
    left, right = (one.fnode().set_alias(name)(root) for name in ("left", '"右"'))
    outputs = [one.fnode()(x), two.fnode().set_alias("join")(left, right)]
    graph = df.FlowGraph(outputs, {DEPLOY: "deploy.json"})
    assert df.utils.generate_deploy_template(graph, tmp_path / "deploy.json") is None
    names = ["join", '"右"', "root", "left", outputs[0].node.name]
    entries = [{"flow_node_list": [name], "logic_device_list": "0:0:0:0"} for name in names]
    assert (tmp_path / "deploy.json").read_text() == json.dumps({"batch_deploy_info": entries}, indent=4)
    assert str(tmp_path / "deploy.json") in capsys.readouterr().out
    assert (graph.feed({x: 1}), graph.fetch()) == (0, ([2, 9], 0))
    (tmp_path / "folder").mkdir()
    for path in ["absent/deploy.json", "folder"]:
        with pytest.raises(tg.FileError, match=f"cannot write {path}"):
            df.utils.generate_deploy_template(graph, path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["deploy.json", "folder"]
