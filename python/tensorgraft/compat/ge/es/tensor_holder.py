"""The module in which Graph Engine defines TensorHolder."""

from .graph_builder import TensorHolder

__all__ = ["TensorHolder"]
