"""Every damaged model ends in a result or an error, within 10 s and 4 GB. `make fuzz` looks much further."""

import re

import pytest
import seeds
from graph_def_seeds import graph_defs

import tensorgraft as tg
from programs import BUILD, launch


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("seeds")
    seeds.write(root / "onnx", seeds.node_test_models())
    seeds.write(root / "graph_def", graph_defs())
    return root


@pytest.mark.parametrize("damage", ["bytes", "fields"])
@pytest.mark.parametrize("kind", ["onnx", "graph_def"])
def test_a_thousand_damaged_models(folders, tmp_path, kind, damage):
    result = launch(damage, 1000, 0, folders / kind, tmp_path, program=BUILD / "damage_models")
    assert (result.returncode, result.stderr) == (0, "")
    not_read, not_run, ran, findings = map(int, re.findall(r"\d+", result.stdout))
    assert (not_read + not_run + ran, findings) == (1000, 0)
    assert min(not_read, ran) > 50


def test_the_graph_def_seeds_are_sound():
    for seed in graph_defs():
        assert tg.Session(tg.load(seed)).outputs
