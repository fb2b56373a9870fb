from .base_graph import BaseGraph
from .base_node import BaseNode, Initializer, Node, PlaceHolder

__all__ = ["BaseGraph", "BaseNode", "Initializer", "Node", "PlaceHolder"]
