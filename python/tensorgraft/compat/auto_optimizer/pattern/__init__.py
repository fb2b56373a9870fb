from .knowledge_factory import KnowledgeFactory
from .knowledges.knowledge_base import KnowledgeBase
from .pattern import Pattern

__all__ = ["KnowledgeBase", "KnowledgeFactory", "Pattern"]
