"""Runs each Python snippet of the pages on changing graphs by itself, beside the two models that they use."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import tensorgraft as tg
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


@pytest.mark.parametrize(
    ("page", "code"),
    [
        *snippets("editing.md"),
        *snippets("optimizing.md"),
        *snippets("pictures.md"),
    ],
)
def test_snippet(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse_model(MODEL, w=random(4, 3))
    del model.opset_import[1:]
    onnx.save(model, "model.onnx")
    onnx.save(decoder("pytorch"), "decoder.onnx")
    names = {"__name__": "__main__", "np": np, "tg": tg}
    exec(compile(code, DOCS / page, "exec"), names)
