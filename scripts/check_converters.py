#!/usr/bin/env python3
"""Run what skl2onnx and onnxmltools write by default on both engines, and compare with ONNX Runtime.

    check_converters.py [OUT_DIR]

Fits small models of scikit-learn, LightGBM and XGBoost. With a folder, it also saves them as workloads.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common import data_types as tool_types
from skl2onnx.common import data_types as types
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

import tensorgraft as tg
from tensorgraft.compat import onnxruntime as adapter

Case = tuple[str, Any, dict[str, Any]]

KINDS: dict[str, Any] = dict(all_estimators())
FEATURES, CLASSES = make_classification(500, 8, n_informative=5, n_classes=3, random_state=0)
SEEN, UNSEEN = np.split(FEATURES.astype(np.float32), [200])
NAMES = np.array(["cat", "dog", "owl"], object)
TARGETS = {"3 classes": CLASSES[:200], "2 classes": CLASSES[:200] % 2, "names": NAMES[CLASSES[:200]]}
AMOUNTS = SEEN[:, 0] * SEEN[:, 1] + SEEN[:, 2]

CLASSIFIERS = """AdaBoostClassifier BaggingClassifier BernoulliNB CalibratedClassifierCV
    DecisionTreeClassifier ExtraTreesClassifier GaussianNB GradientBoostingClassifier
    HistGradientBoostingClassifier KNeighborsClassifier LinearDiscriminantAnalysis LinearSVC
    LogisticRegression MLPClassifier NuSVC RandomForestClassifier RidgeClassifier SGDClassifier SVC"""
OTHERS = """AdaBoostRegressor BayesianRidge Binarizer DecisionTreeRegressor GaussianMixture
    GradientBoostingRegressor HistGradientBoostingRegressor IsolationForest KBinsDiscretizer KMeans
    KNNImputer KNeighborsRegressor LinearRegression LinearSVR MLPRegressor MaxAbsScaler MinMaxScaler
    Normalizer OneClassSVM PCA PolynomialFeatures PowerTransformer RandomForestRegressor RobustScaler SVR
    SelectKBest SimpleImputer StandardScaler TruncatedSVD"""


def small(kind: str, **settings: Any) -> Any:
    estimator = KINDS[kind](**settings)
    wishes = {"random_state": 0, "n_estimators": 10} | ({"max_iter": 10} if kind.startswith("Hist") else {})
    return estimator.set_params(**{key: wishes[key] for key in wishes.keys() & estimator.get_params().keys()})


def estimators() -> Iterator[Case]:
    def case(name: str, estimator: Any, target: Any, dtype: Any = np.float32) -> Case:
        fitted = estimator.fit(SEEN, target)
        return (
            name,
            lambda: skl2onnx.to_onnx(fitted, SEEN[:1].astype(dtype), target_opset={"": 18, "ai.onnx.ml": 3}),
            {"X": UNSEEN.astype(dtype)},
        )

    for label, target in TARGETS.items():
        for kind in CLASSIFIERS.split():
            yield case(f"{kind}, {label}", small(kind), target)
        for kernel in ("linear", "poly", "rbf", "sigmoid"):
            yield case(
                f"SVC with {kernel} probabilities, {label}",
                small("SVC", kernel=kernel, probability=True),
                target,
            )
    for kind in OTHERS.split():
        yield case(kind, small(kind), AMOUNTS)
    yield case("RandomForestClassifier, int64", small("RandomForestClassifier"), CLASSES[:200], np.int64)


def pipelines() -> Iterator[Case]:
    def case(name: str, stages: list[Any], data: Any, declared: Any, feed: Any) -> Case:
        fitted = make_pipeline(*stages).fit(data, TARGETS["names"])
        return (
            name,
            lambda: skl2onnx.convert_sklearn(fitted, initial_types=[("X", declared)], target_opset=18),
            {"X": feed},
        )

    words = NAMES[np.abs(SEEN[:, :3]).astype(int) % 3]
    for encoder in ("OneHotEncoder", "OrdinalEncoder"):
        columns = make_column_transformer((small(encoder), [0, 2]), (small(encoder), [1]))
        yield case(
            encoder,
            [columns, small("RandomForestClassifier")],
            words,
            types.StringTensorType([None, 3]),
            words,
        )
    texts = np.array([" ".join(row) for row in words], object)
    stages = [small("TfidfVectorizer", lowercase=False), small("LogisticRegression")]
    yield case("TfidfVectorizer", stages, texts, types.StringTensorType([None]), texts)
    rows = [{f"f{i}": float(x) for i, x in enumerate(row) if x > -1} for row in SEEN]
    declared = types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([]))
    stages = [small("DictVectorizer", sparse=False), small("RandomForestClassifier")]
    yield case("DictVectorizer", stages, rows, declared, rows[0])


def boosters() -> Iterator[Case]:
    def case(name: str, convert: Any, booster: Any, target: Any, **fitting: Any) -> Case:
        fitted = booster.fit(holed(SEEN), target, **fitting)
        declared = [("X", tool_types.FloatTensorType([None, 8]))]
        return name, lambda: convert(fitted, initial_types=declared), {"X": holed(UNSEEN)}

    def holed(rows: Any) -> Any:
        return np.where(rows > 2, np.nan, np.hstack([np.abs(rows[:, :1] * 3).round(), rows[:, 1:]]))

    few: dict[str, Any] = {"n_estimators": 10, "n_jobs": 1}
    for label, target in (TARGETS | {"amounts": AMOUNTS}).items():
        kind = "Regressor" if label == "amounts" else "Classifier"
        booster = getattr(lightgbm, f"LGBM{kind}")(verbose=-1, min_data_per_group=5, **few)
        yield case(
            f"LightGBM, {label}", onnxmltools.convert_lightgbm, booster, target, categorical_feature=[0]
        )
        if label != "names":
            yield case(
                f"XGBoost, {label}",
                onnxmltools.convert_xgboost,
                getattr(xgboost, f"XGB{kind}")(**few),
                target,
            )


def expect_same(actual: Any, expected: Any) -> None:
    assert type(actual) is type(expected), f"a {type(actual)} for a {type(expected)}"
    if isinstance(expected, list):
        assert [list(row) for row in actual] == [list(row) for row in expected], "the keys differ"
        actual, expected = (np.array([list(row.values()) for row in rows]) for rows in (actual, expected))
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def check(model: bytes, feeds: dict[str, Any], peer: Any, expected: list[Any]) -> None:
    ours = adapter.InferenceSession(model)
    declared = [
        [each.type for each in session.get_inputs() + session.get_outputs()] for session in (ours, peer)
    ]
    assert declared[0] == declared[1], declared
    for results in (ours.run(None, feeds), tg.Session(model, engine="reference").run(feeds).values()):
        for pair in zip(results, expected, strict=True):
            expect_same(*pair)


def main() -> int:
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    agreed = failed = 0
    for name, convert, feeds in (case for cases in (estimators, pipelines, boosters) for case in cases()):
        try:
            model = convert().SerializeToString()
            peer = onnxruntime.InferenceSession(model)
            expected = peer.run(None, feeds)
        except Exception as error:
            print(f"{name}: the converter or ONNX Runtime refuses it: {str(error)[:100]}")
            continue
        if len(sys.argv) > 1:
            stem = Path(sys.argv[1], name.replace(",", "").replace(" ", "_"))
            stem.with_suffix(".onnx").write_bytes(model)
            np.savez(stem, **feeds)
        try:
            check(model, feeds, peer, expected)
            agreed += 1
        except (AssertionError, tg.Error) as error:
            print(f"{name}: FAILED: {' '.join(str(error).split())[:400]}")
            failed += 1
    print(f"{agreed} models agree, and {failed} do not")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
