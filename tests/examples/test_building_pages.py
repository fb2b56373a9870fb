"""Runs the snippets of the pages on building graphs. Each carries on from those before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["building.md", "graph-engine.md"])
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


def test_the_cpp_is_from_the_example():
    example = {line.strip() for line in (ROOT / "examples/expert_gate.cpp").read_text().splitlines()}
    assert {line for block in blocks("building.md", "cpp") for line in block.splitlines()} <= example
