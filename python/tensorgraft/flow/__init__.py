"""Pipelines of models and Python stages, on threads, in processes or on Ray.

>>> from tensorgraft import flow
>>> @flow.stage
... def scale(picture):
...     return picture / 255
>>> classify = flow.model("model.onnx")
>>> with flow.Pipeline(lambda picture: classify(scale(picture))) as pipeline:
...     scores = list(pipeline.map(pictures))
"""

from tensorgraft.flow._errors import EndOfStreamError, StageError, TimedOutError
from tensorgraft.flow._futures import Future
from tensorgraft.flow._model import model
from tensorgraft.flow._pipeline import Pipeline, StageStats
from tensorgraft.flow._runner import NOTHING
from tensorgraft.flow._wiring import Port, Stage, stage

__all__ = [
    "NOTHING",
    "EndOfStreamError",
    "Future",
    "Pipeline",
    "Port",
    "Stage",
    "StageError",
    "StageStats",
    "TimedOutError",
    "model",
    "stage",
]
