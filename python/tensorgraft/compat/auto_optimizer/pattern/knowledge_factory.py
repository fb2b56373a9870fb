"""The knowledges that can be asked for by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeVar

if TYPE_CHECKING:
    from .knowledges.knowledge_base import KnowledgeBase

_Class = TypeVar("_Class", bound="type[KnowledgeBase]")


class KnowledgeFactory:
    _knowledge_pool: ClassVar[dict[str, "KnowledgeBase"]] = {}

    @classmethod
    def add_knowledge(cls, name: str, knowledge: "KnowledgeBase") -> None:
        cls._knowledge_pool[name] = knowledge

    @classmethod
    def get_knowledge(cls, name: str) -> "KnowledgeBase | None":
        return cls._knowledge_pool.get(name)

    @classmethod
    def get_knowledge_pool(cls) -> dict[str, "KnowledgeBase"]:
        return cls._knowledge_pool

    @classmethod
    def register(cls, name: str = "") -> Callable[[_Class], _Class]:
        """A decorator that adds an instance of a class, by default under the class's name."""

        def add(knowledge: _Class) -> _Class:
            cls.add_knowledge(name or knowledge.__name__, knowledge())
            return knowledge

        return add
