"""Runs each Python snippet of the cookbook, in a folder with the two models that the page describes."""

import re
from pathlib import Path

import onnx
import pytest

from harness import parse_model, random
from runtime.decoder_styles import decoder

DOCS = Path(__file__).parents[2] / "docs"
MODEL = """g (float[batch, 4] x) => (float[batch, 3] y) {
    [project] product = MatMul(x, w)
    [activate] hidden = Relu(product)
    [normalise] y = Softmax(hidden)
}"""


def snippets(page):
    """The code of each, after enough blank lines that a traceback gives its line of the page."""
    text = (DOCS / page).read_text()
    for found in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, found.start(1))
        yield pytest.param(page, "\n" * line + found[1], id=f"{page}:{line + 1}")


IMPORTS, *RECIPES = snippets("cookbook.md")


@pytest.mark.parametrize(
    ("page", "code"),
    [
        *RECIPES,
        *snippets("editing.md"),
        *snippets("optimizing.md"),
        *snippets("auto-optimizer.md"),
        *snippets("pictures.md"),
    ],
)
def test_snippet(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse_model(MODEL, w=random(4, 3))
    del model.opset_import[1:]
    onnx.save(model, "model.onnx")
    onnx.save(decoder("pytorch"), "decoder.onnx")
    names = {"__name__": "__main__"}
    exec(IMPORTS.values[1], names)
    exec(compile(code, DOCS / page, "exec"), names)
