"""Builds graphs. The operators are in `all`, and the packs `math` and `nn` have the same ones."""

from types import ModuleType

from . import all, graph_builder, math, nn, tensor_holder, tensor_like
from .graph_builder import GraphBuilder, TensorHolder

__all__ = [
    "GraphBuilder",
    "TensorHolder",
    "get_plugin",
    "graph_builder",
    "list_plugins",
    "math",
    "nn",
    "tensor_holder",
    "tensor_like",
]


def list_plugins() -> list[str]:
    return ["all", "math", "nn"]


def get_plugin(name: str) -> ModuleType | None:
    return all if name in list_plugins() else None
