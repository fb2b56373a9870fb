"""Variables, which the graphs of a compat.ge session share from run to run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ge_harness import graph_of, run_ge, tensor_of

from tensorgraft.compat.ge.error import GeError
from tensorgraft.compat.ge.es import all as es
from tensorgraft.compat.ge.offline_compile import build_model
from tensorgraft.compat.ge.session import Session


def with_total(function, name=None):
    return graph_of(lambda x: function(x.get_owner_builder().create_variable(0, "total"), x), 1, name)


def session_of(*functions):
    session = Session()
    for number, function in enumerate(functions):
        session.add_graph(number, with_total(function))
    return lambda number, x: [result.data for result in session.run_graph(number, [tensor_of(x)])]


def only_assign(total, x):
    es.Assign(total, x)
    return []


def test_graphs_share_a_variable_and_sessions_do_not():
    functions = only_assign, es.AssignAdd, lambda total, x: total * x, es.AssignSub
    run = session_of(*functions)
    assert run(2, np.float32(5)) == [0]
    assert run(0, np.int32([1, 2])) == []
    assert [run(1, np.int64(10)) for _ in range(2)] == [[[11, 12]], [[21, 22]]]
    assert run(3, np.int32([1, 2])) == [[20, 20]]
    assert run(2, np.float32(0.5)) == [[10, 10]]
    assert session_of(*functions)(2, np.float32(5)) == [0]


def test_reads_and_writes_follow_the_edges_and_then_the_script():
    def steps(total, x):
        before, held = es.Identity(total), es.Identity(total)
        first = es.AssignAdd(total, x)
        between = es.Identity(total)
        second = es.AssignAdd(total, x)
        x.get_owner_builder().add_control_dependency(held, [second])
        return [before, first, between, held, es.AssignAdd(first, x), total]

    run = session_of(steps)
    assert run(0, np.float32(1)) == [0, 1, 1, 2, 3, 3]
    assert run(0, np.float32(1)) == [3, 4, 4, 5, 6, 6]


def test_a_subgraph_reads_a_variable():
    def choose(_, x):
        return es.If(x, [x], 1, with_total(es.Add, "then"), graph_of(es.Neg, 1, "else"))

    run = session_of(only_assign, choose)
    run(0, np.float32(4))
    assert run(1, np.float32(1)) == [5]


def test_no_write_is_lost_between_threads():
    run = session_of(es.AssignAdd)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda _: run(0, np.float32(1))[0], range(100)))
    assert sorted(totals) == list(range(1, 101))


def test_writes_that_would_be_lost_are_refused():
    with pytest.raises(GeError, match="must write to a Variable, not to input_0"):
        run_ge(lambda x: es.Assign(x, x), np.float32(1))
    with pytest.raises(GeError, match="Assign in a subgraph"):
        run_ge(lambda x: es.If(x, [x], 1, with_total(es.Assign), graph_of(es.Neg, 1)), np.float32(1))
    with pytest.raises(GeError, match="compiled file that writes to a variable"):
        build_model(with_total(es.Assign))
