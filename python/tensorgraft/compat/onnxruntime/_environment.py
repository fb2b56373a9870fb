"""What scripts set for the whole process, before they make a session."""

import enum
import warnings
from dataclasses import dataclass

import tensorgraft as tg

_RANDOM_OPERATORS = ("Random*", "Bernoulli", "Multinomial")


@dataclass
class _Settings:
    threads: int = 0
    is_seeded: bool = False


settings = _Settings()


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    """Accepted; TensorGraft plans each session's memory itself."""

    def __init__(self, *sizes: object) -> None:
        self._sizes = sizes


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None = None) -> None:
    """Accepted; TensorGraft plans each session's memory itself."""


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: object, arena: OrtArenaCfg | None = None
) -> None:
    """Accepted; TensorGraft plans each session's memory itself."""


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sets the threads of later sessions whose options turn `use_per_session_threads` off."""
    settings.threads = intra_op_num_threads


def set_seed(seed: int) -> None:
    """Accepted. A later session warns if its model draws random numbers, as those do not follow the seed."""
    settings.is_seeded = True


def warn_of_unseeded_nodes(graph: tg.Graph) -> None:
    drawing = (node for kind in _RANDOM_OPERATORS if settings.is_seeded for node in graph.nodes(kind))
    if node := next((node for node in drawing if "seed" not in node.attributes), None):
        warnings.warn(
            f"set_seed does not reach the {node.op_type} '{node.path}', so its numbers will not repeat; "
            "give the node the attribute 'seed'",
            stacklevel=3,
        )


def get_build_info() -> str:
    return f"ORT Build Info: TensorGraft {tg.__version__}, through its adapter for ONNX Runtime"
