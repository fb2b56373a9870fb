"""The graph editor of Ascend's `auto_optimizer`, for scripts that were written for it. It needs `onnx`."""

from typing import Any, NoReturn

from tensorgraft import UnsupportedError
from tensorgraft.compat._imports import installer

from .graph_refactor import OnnxGraph, OnnxInitializer, OnnxNode, OnnxPlaceHolder

__all__ = [
    "Config",
    "KnowledgeFactory",
    "OnnxGraph",
    "OnnxInitializer",
    "OnnxNode",
    "OnnxPlaceHolder",
    "Register",
]

install = installer("auto_optimizer")


class _Absent:
    """A name that scripts import, and often never use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UnsupportedError(f"auto_optimizer's {self._name} is not supported; only its graph editor is")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self()


Config = _Absent("Config")
KnowledgeFactory = _Absent("KnowledgeFactory")
Register = _Absent("Register")
