from .graph import OnnxGraph
from .node import OnnxInitializer, OnnxNode, OnnxPlaceHolder

__all__ = ["OnnxGraph", "OnnxInitializer", "OnnxNode", "OnnxPlaceHolder"]
