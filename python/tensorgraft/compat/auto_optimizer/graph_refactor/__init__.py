from .interface import BaseGraph, BaseNode, Initializer, Node, PlaceHolder
from .onnx import OnnxGraph, OnnxInitializer, OnnxNode, OnnxPlaceHolder

__all__ = [
    "BaseGraph",
    "BaseNode",
    "Initializer",
    "Node",
    "OnnxGraph",
    "OnnxInitializer",
    "OnnxNode",
    "OnnxPlaceHolder",
    "PlaceHolder",
]
