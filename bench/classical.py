#!/usr/bin/env python3
"""Write scikit-learn's tree ensembles as workloads: NAME.onnx, and its inputs in NAME.npz.

    classical.py OUT_DIR

Each is an imputer, a scaler and 100 rounds of trees, fitted to 30 seeded features and 3 classes.
"""

import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ENSEMBLES = {"forest": RandomForestClassifier, "boosting": GradientBoostingClassifier}
TRAINING_ROWS = 3000


def main(folder: Path) -> None:
    features, classes = make_classification(4000, 30, n_informative=15, n_classes=3, random_state=0)
    seen, unseen = np.split(features.astype(np.float32), [TRAINING_ROWS])
    folder.mkdir(parents=True, exist_ok=True)
    for name, ensemble in ENSEMBLES.items():
        pipeline = make_pipeline(
            SimpleImputer(), StandardScaler(), ensemble(n_estimators=100, random_state=0)
        )
        pipeline.fit(seen, classes[:TRAINING_ROWS])
        model = to_onnx(pipeline, seen[:1], options={"zipmap": False}, target_opset={"": 17, "ai.onnx.ml": 3})
        # ONNX Runtime's answer to a tie depends on its threads, so other rows take the place of those.
        second, best = np.sort(pipeline.predict_proba(unseen))[:, -2:].T
        clear = np.resize(unseen[best > second], unseen.shape)
        for stem, rows in {name: clear, f"{name}_row": clear[:1]}.items():
            (folder / f"{stem}.onnx").write_bytes(model.SerializeToString())
            np.savez(folder / f"{stem}.npz", X=rows)
            print(stem, flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
