"""Seeded graphs must give the same results however they are run."""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import assert_close, run, run_onnxruntime
from random_graphs import RandomGraph, WideGraph
from tensorgraft import _native


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_random_graphs(first_seed):
    for seed in range(first_seed, first_seed + 100):
        source = RandomGraph(seed)
        model = source.model()
        graph = tg.load(model)
        expected = run(graph, source.feeds, "reference")
        label = f"seed {seed}\n{onnx.printer.to_text(model.graph)}"
        assert_close(
            run(_native._rewrite(graph)["graph"], source.feeds, "reference"), expected, 1e-4, 1e-4, label
        )
        assert_close(run(graph, source.feeds, "tuned"), expected, 1e-4, 1e-4, label)
        for fuse in (False, True):
            optimized = graph.copy()
            tg.optimize(optimized, fuse=fuse, trust_dimensions=seed % 2 == 0)
            assert_close(run(optimized, source.feeds, "reference"), expected, 1e-4, 1e-4, label)
            saved = optimized.to_bytes()
            onnx.checker.check_model(saved)
            for engine in ("reference", "tuned"):
                assert_close(run(saved, source.feeds, engine), expected, 1e-4, 1e-4, label)
            # ONNX Runtime refuses some empty tensors.
            if not source.is_empty:
                assert_close(run_onnxruntime(saved, source.feeds), expected, 1e-4, 1e-4, label)


def ways_to_run(graph):
    yield "tuned", graph, "tuned"
    for fuse in (False, True):
        optimized = graph.copy()
        tg.optimize(optimized, fuse=fuse)
        yield f"optimized with {fuse=}", optimized, "reference"


def check_one_extreme_element(source, seed):
    model = source.model()
    graph = tg.load(model)
    x = source.feeds["x"]
    clean = run(graph, source.feeds, "reference")
    for extreme in (np.nan, np.inf, -np.inf, 1e9, -1e18):
        spoilt = x.copy()
        spoilt.flat[source.rng.integers(x.size)] = extreme
        feeds = source.feeds | {"x": spoilt}
        expected = run(graph, feeds, "reference")
        for way, changed, engine in ways_to_run(graph):
            label = f"seed {seed}, {extreme}, {way}\n{onnx.printer.to_text(model.graph)}"
            for actual, right, usual in zip(run(changed, feeds, engine), expected, clean, strict=True):
                # What a huge element reaches may cancel or overflow, and so turn on the last bit.
                settled = (right == usual) | (not np.isfinite(extreme))
                assert_close(actual[settled], right[settled], 1e-4, 1e-4, label)


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_an_extreme_element_reaches_what_it_does_as_written(first_seed):
    for seed in range(first_seed, first_seed + 100):
        if not (source := RandomGraph(seed)).is_empty:
            check_one_extreme_element(source, seed)


def test_an_extreme_element_in_graphs_wide_enough_for_the_fast_kernels():
    for seed in range(60):
        check_one_extreme_element(WideGraph(seed), seed)
