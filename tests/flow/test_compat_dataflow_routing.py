"""Which messages a node gets, and when: queues, balancing, alignment, exceptions and message types."""

import json
import queue
import threading

import numpy as np
import pytest
from flow_deadline import PATIENCE, deadline, wait_until  # noqa: F401

import tensorgraft.compat.dataflow as df
import tensorgraft.compat.dataflow.flow_func as ff

EMPTY = ([], 207013)


@pytest.fixture
def x():
    df.init({})
    yield df.FlowData()
    df.finalize()


@df.pyflow
def same(value):
    return value


@df.pyflow
def pair(a, b):
    return [a, b]


def udf(target, inputs=1, outputs=1):
    return df.FuncProcessPoint(py_func=target).fnode(inputs, outputs)


def fetched(graph, count):
    results = [graph.fetch() for _ in range(count)]
    return [code or items[0] for items, code in results]


def deployed(folder, **devices):
    entries = [{"flow_node_list": [n], "logic_device_list": f"0:0:0~{d - 1}:0"} for n, d in devices.items()]
    (folder / "deploy.json").write_text(json.dumps({"batch_deploy_info": entries}))
    return {"ge.experiment.data_flow_deploy_info_path": str(folder / "deploy.json")}


def test_a_function_reads_its_queues_as_it_likes(x, caplog):
    @df.pyflow(stream_input="Queue")
    def weigh(values, weights):
        weight = weights.get()
        return [weight * values.get(), weight * values.get()]

    y = df.FlowData()
    graph = df.FlowGraph([weigh.fnode()(df.pyflow(lambda value: 12 // value).fnode()(x), y)])
    for value in (1, 2, 0, 3, 4):
        assert graph.feed({x: value}, partial_inputs=True) == 0
    assert graph.fetch(timeout=10) == EMPTY
    for weight in (1, 10, 100):
        assert graph.feed({y: weight}, partial_inputs=True) == 0
    assert fetched(graph, 3) == [[12, 6], 564000, [400, 300]]
    assert "12 // value" in caplog.text


def test_a_queue_is_bounded_and_can_time_out(x):
    @df.pyflow
    class Reader:
        @df.method(stream_input="Queue")
        def read(self, values):
            wait_until(values.full)
            yield values.qsize(), values.get_nowait(), values.get(timeout=5), values.empty()
            with pytest.raises(queue.Empty):
                values.get(timeout=5)
            yield "idle"
            values.get()

    graph = df.FlowGraph([Reader.fnode().set_attr("_flow_attr_depth", 2)(x)])
    assert graph.feed({x: "a"}) == graph.feed({x: "b"}) == 0
    assert fetched(graph, 2) == [(2, "a", "b", True), "idle"]
    before = threading.active_count()
    df.finalize()
    assert threading.active_count() == before - 1


def test_overwriting_keeps_the_newest(x):
    started, go = threading.Event(), threading.Event()
    node = df.pyflow(lambda value: started.set() or (go.wait(PATIENCE) and value)).fnode()
    node.set_attr("_flow_attr_depth", 2).set_attr("_flow_attr_enqueue_policy", "OVERWRITE")
    graph = df.FlowGraph([node(x)])
    graph.feed({x: 0})
    started.wait(PATIENCE)
    assert [graph.feed({x: value}, timeout=0) for value in range(1, 10)] == [0] * 9
    go.set()
    assert fetched(graph, 3) == [0, 8, 9]
    with pytest.raises(df.DfException, match="'FIFO' or 'OVERWRITE'"):
        node.set_attr("_flow_attr_enqueue_policy", "LIFO")


@df.pyflow
def instance(_):
    return df.get_running_instance_id()


def test_instances_take_transactions_in_turn(x, tmp_path):
    @df.pyflow
    def twice(value):
        yield from (value, value)

    output = instance.fnode()(twice.fnode()(x))
    graph = df.FlowGraph([output], deployed(tmp_path, twice_fnode=2, instance_fnode=3))
    for value in range(30):
        graph.feed({x: value})
    assert fetched(graph, 60) == [0, 0, 1, 1, 2, 2] * 10


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (ff.AffinityPolicy.NO_AFFINITY, [0, 1, 2, 0]),
        (ff.AffinityPolicy.ROW_AFFINITY, [0, 0, 1, 1]),
        (ff.AffinityPolicy.COL_AFFINITY, [0, 1, 0, 1]),
    ],
)
def test_balancing(x, tmp_path, policy, expected):
    class Scatter:
        @ff.proc_wrapper("i0,o0")
        def scatter(self, run_context, messages):
            config = ff.BalanceConfig(2, 2, policy)
            config.set_data_pos([(0, 2)])
            assert run_context.set_output(0, messages[0], config) == 164000
            config.set_data_pos([(0, 0), (0, 1), (1, 0), (1, 1)])
            assert run_context.set_output(0, messages[0], config) == 164000
            return run_context.set_multi_outputs(0, messages * 4, config)

    output = instance.fnode()(udf(Scatter).set_balance_scatter()(x))
    graph = df.FlowGraph([output], deployed(tmp_path, FlowNode=1, instance_fnode=3))
    assert graph.feed({x: 1}) == graph.feed({x: 2}) == 0
    assert fetched(graph, 8) == expected * 2
    unmarked = df.FlowGraph([udf(Scatter)(x)])
    assert (unmarked.feed({x: 1}), unmarked.fetch()) == (0, ([], 164000))


@pytest.mark.parametrize(
    ("drop", "expected"), [(False, [[1, 1], [2, None], [3, 3]]), (True, [[1, 1], [3, 3]])]
)
def test_inputs_that_are_fed_apart_are_aligned(x, drop, expected):
    y = df.FlowData()
    number = df.pyflow(lambda a, b: [each and int(each.numpy()) for each in (a, b)])
    graph = df.FlowGraph([number.fnode()(x, y)])
    graph.set_inputs_align_attrs(8, -1, drop).set_contains_n_mapping_node(True)
    for data, transaction in [(x, 1), (y, 1), (x, 2), (y, 3), (x, 3)]:
        info = df.FlowInfo(transaction_id=transaction)
        assert graph.feed_data({data: transaction}, info, partial_inputs=True) == 0
    assert fetched(graph, len(expected)) == expected


@pytest.mark.parametrize(("cache", "timeout", "feeds"), [(8, 20, 1), (2, -1, 3)])
def test_a_group_that_expires_or_overflows_goes_on_incomplete(x, cache, timeout, feeds):
    go = threading.Event()
    late = df.pyflow(lambda value: go.wait(PATIENCE) and value)
    graph = df.FlowGraph([pair.fnode()(x, late.fnode()(x))]).set_inputs_align_attrs(cache, timeout)
    for value in range(1, feeds + 1):
        graph.feed({x: value})
    assert fetched(graph, 1) == [[1, None]]
    go.set()
    assert fetched(graph, feeds) == [[None, 1], [2, 2], [3, 3]][:feeds]


class Raise:
    @ff.proc_wrapper("i0,o0")
    def check(self, run_context, messages):
        if messages[0].get_transaction_id() == 2:
            run_context.raise_exception(9900007, 42)
        return run_context.set_output(0, messages[0])


def test_an_exception_reaches_the_other_nodes_and_discards_its_transaction(x):
    caught, last = [], []

    class Catch:
        @ff.proc_wrapper("i0,o0")
        def watch(self, run_context, messages):
            found, *exception = run_context.get_exception()
            if found:
                caught.append((*exception, messages))
                return ff.FLOW_FUNC_SUCCESS
            return run_context.set_output(0, messages[0])

    ahead = udf(Catch)(x)
    behind = df.pyflow(lambda value: last.append(value) or value).fnode()(udf(Catch)(udf(Raise)(ahead)))
    graph = df.FlowGraph([behind, ahead]).set_inputs_align_attrs(8, -1).set_exception_catch(True)
    for value in "abc":
        graph.feed({x: value})
    assert fetched(graph, 3) == ["a", 9900007, "c"]
    assert caught == [(9900007, 42, [])] * 2 and last == ["a", "c"]


def test_exceptions_need_catching_which_needs_alignment(x, caplog):
    with pytest.raises(df.DfException, match="needs set_inputs_align_attrs"):
        df.FlowGraph([udf(Raise)(x)]).set_exception_catch(True).feed({x: 1})
    graph = df.FlowGraph([udf(Raise)(x)])
    assert graph.feed({x: "a"}) == graph.feed({x: "b"}) == 0
    assert fetched(graph, 2) == ["a", 564000] and "set_exception_catch" in caplog.text


@pytest.mark.parametrize(("where", "number"), [("thread", 1024), ("process", 1025)])
def test_a_registered_type_travels_by_its_own_functions(x, tmp_path, where, number):
    class Word:
        def __init__(self, text):
            self.text, self.unpicklable = text, threading.Lock()

    class Reverse:
        @ff.proc_wrapper("i0,o0")
        def reverse(self, run_context, messages):
            data = bytes(messages[0].get_raw_data())
            message = run_context.alloc_raw_data_msg(len(data))
            message.get_raw_data()[:] = data[::-1]
            message.set_msg_type(messages[0].get_msg_type())
            return run_context.set_output(0, message)

    functions = lambda word: word.text.encode(), lambda data: Word(data.decode())
    df.msg_type_register.register(number, Word, *functions)
    (tmp_path / "placement").write_text(json.dumps({"default": {"where": where}}))
    graph = df.FlowGraph([udf(Reverse)(x)], {"tensorgraft.placement": str(tmp_path / "placement")})
    assert graph.feed({x: Word("flow")}) == 0
    assert fetched(graph, 1)[0].text == "wolf"
    assert graph.feed({x: threading.Lock()}) == 145000
    for taken, message in [(number, "is taken by Word"), (1023, "must be from 1024")]:
        with pytest.raises(df.DfException, match=message):
            df.msg_type_register.register(taken, np.poly1d, *functions)
