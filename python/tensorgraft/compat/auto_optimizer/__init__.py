"""Ascend's `auto_optimizer`, for scripts that were written for it. It needs `onnx`."""

from tensorgraft.compat._imports import installer

from .common import Config, Register
from .graph_refactor import OnnxGraph, OnnxInitializer, OnnxNode, OnnxPlaceHolder
from .pattern import KnowledgeFactory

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
