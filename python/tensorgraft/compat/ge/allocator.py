"""Allocators of device memory. A session accepts one but never calls it, as results are in host memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass
class MemBlock:
    addr: int
    size: int


class Allocator(ABC):
    @abstractmethod
    def malloc(self, size: int) -> MemBlock: ...

    @abstractmethod
    def free(self, block: MemBlock) -> None: ...
