import subprocess
import sys

import onnx

from examples.test_manual import MODEL, ROOT, blocks
from harness import parse_model, random


def test_the_snippets_run(tmp_path):
    """In a process of their own, as a GPU's driver does not survive the forks of other tests."""
    onnx.save(parse_model(MODEL, w=random(4, 3)), tmp_path / "model.onnx")
    given = f"import sys; sys.path.insert(0, {str(ROOT / 'python')!r}); import numpy as np, tensorgraft as tg"
    code = "\n".join([given, "x = np.ones((2, 4), 'f')", *blocks("gpu.md", "python")])
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
