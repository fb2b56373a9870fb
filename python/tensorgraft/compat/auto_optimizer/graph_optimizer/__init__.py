from .optimizer import GraphOptimizer

__all__ = ["GraphOptimizer"]
