import re
from pathlib import Path

import numpy as np
from tensorflow_harness import keras, tf

import tensorgraft as tg


def test_the_manual_freezes_a_model(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/tensorflow.md").read_text()
    (code,) = re.findall(r"^```python\n(from tensorflow.*?)^```", page, re.MULTILINE | re.DOTALL)
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((224, 224, 3)), keras.layers.Dense(2)])
    model.export("folder", verbose=False)
    exec(code, {"tf": tf, "model": model})

    session = tg.Session("frozen.pb")
    x = np.random.default_rng(0).standard_normal((1, 224, 224, 3), np.float32)
    (y,) = session.run({session.inputs[0].name: x}).values()
    np.testing.assert_allclose(y, model(x), atol=1e-5)
