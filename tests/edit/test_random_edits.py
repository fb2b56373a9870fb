"""The indexes that make edits quick give what a walk of the whole graph gives, after any run of edits."""

import contextlib

import numpy as np
import pytest
from edit_models import branch, dense, loop, saved

import tensorgraft as tg
from tensorgraft import ops
from tensorgraft.compat.auto_optimizer import OnnxGraph

NAMES = [f"n{i}" for i in range(12)]


def edit_at_random(graph, rng):
    def pick(items):
        return items[rng.integers(len(items))]

    values, nodes, name = graph.values(), graph.nodes(), pick(NAMES)
    a, b, node = pick(values), pick(values), pick(nodes)
    edits = [
        lambda: graph.add_node("Add", [a, b], name=pick(["", name]), outputs=[pick(["", name])]),
        lambda: graph.insert_after(a, graph.add_node("Neg", [a]).output),
        lambda: graph.insert_after(a, ops.abs(a)),
        lambda: graph.replace(a, b) if (a.dtype, a.shape) == (b.dtype, b.shape) else None,
        lambda: graph.set_input(node, 0, a) if node.op_type in ("Neg", "Abs") else None,
        lambda: graph.rename(a, name),
        lambda: graph.rename(node, pick(["", name])),
        lambda: graph.expose(a, pick(["", name])),
        lambda: graph.remove_output(pick(graph.outputs[1:]).name) if len(graph.outputs) > 1 else None,
        lambda: graph.bypass(node) if node.op_type in ("Neg", "Abs") and len(nodes) > 3 else None,
        lambda: graph.add_constant(np.ones((2, 4), np.float32), name),
    ]
    with contextlib.suppress(tg.InvalidArgumentError):
        pick(edits)()


def place(find, name):
    try:
        part = find(name)
    except tg.InvalidArgumentError as error:
        return "no" if "has no" in str(error) else "several"
    return (part.graph.values() if isinstance(part, tg.Value) else part.graph.nodes()).index(part)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make", [dense, loop, branch])
def test_a_copy_with_fresh_indexes_finds_the_same(make, seed):
    graph, rng = make(), np.random.default_rng(seed)
    for step in range(150):
        edit_at_random(graph, rng)
        if step % 5:
            continue
        fresh = graph.copy()
        for name in {*NAMES, *(value.name for value in graph.values())} - {""}:
            assert place(graph.value, name) == place(fresh.value, name)
            assert graph.values(name) == [value for value in graph.values() if value.name == name]
        for name in {*NAMES, *(node.path for node in graph.nodes())}:
            assert place(graph.node, name) == place(fresh.node, name)
        # Saving validates the order of the nodes.
        tg.load(graph.to_bytes())


@pytest.mark.filterwarnings("ignore:opset_imports")
@pytest.mark.parametrize("seed", range(4))
def test_the_adapters_maps_follow_its_edits(seed):
    rng = np.random.default_rng(seed)
    graph = OnnxGraph.parse(saved(dense()))
    held = graph.nodes[0].inputs
    for step in range(200):
        node = graph.nodes[rng.integers(len(graph.nodes))]
        tensor = graph.nodes[rng.integers(len(graph.nodes))].outputs[0]
        match rng.integers(6):
            case 0:
                graph.insert_node(
                    node.name, graph.add_node(f"new{step}", "Neg"), mode=rng.choice(["after", "before"])
                )
            case 1 if len(graph.nodes) > 3:
                graph.remove(node.name)
            case 2:
                node.inputs.append(tensor)
            case 3:
                held[0] = tensor
            case 4:
                node.name = f"renamed{step}"
            case 5 if step % 4 == 0:
                graph.nodes.reverse()
        graph.remove(graph.add_node("passing", "Neg").name)
        readers = {
            name: [n.name for n in graph.nodes if name in n._inputs]
            for n in graph.nodes
            for name in n._inputs
        }
        assert {name: [n.name for n in nodes] for name, nodes in graph.next_map.items()} == readers
        assert graph.prev_map == {n._outputs[0]: n for n in reversed(graph.nodes)}
        assert all(graph[n.name] is n for n in graph.nodes)
