"""Applies knowledges to a graph, one after another."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

from tensorgraft import UnsupportedError

from ..graph_refactor import OnnxGraph
from ..pattern import KnowledgeBase, KnowledgeFactory
from ..pattern.knowledges import KnowledgeBigKernel
from ..tools.log import logger

ARGS_REQUIRED_KNOWLEDGES = ["KnowledgeBigKernel"]
NONEQUIVALENT_KNOWLEDGES = [
    "KnowledgeResizeModeToNearest",
    "KnowledgeTopkFix",
    "KnowledgeEmptySliceFix",
    "KnowledgeBigKernel",
]


@dataclass
class InferTestConfig:
    converter: str = "atc"
    soc: str = "Ascend310P3"
    device: int = 0
    loop: int = 100
    threshold: float = -0.02
    is_static: bool = True
    input_shape: str = ""
    input_shape_range: str = ""
    dynamic_shape: str = ""
    output_size: str = ""
    process_run_infer: bool = False


@dataclass
class BigKernelConfig:
    attention_start_node: str = ""
    attention_end_node: str = ""


class GraphOptimizer:
    def __init__(self, knowledges_: Iterable[str]) -> None:
        """Takes names, or indexes into the list of all. Those with "fix" in their names are applied last."""
        pool = KnowledgeFactory.get_knowledge_pool()
        by_index = {str(index): name for index, name in enumerate([*pool, *ARGS_REQUIRED_KNOWLEDGES])}
        names = [by_index.get(str(entry), entry) for entry in knowledges_]
        self.knowledges: dict[str, KnowledgeBase] = {}
        for name in sorted(names, key=lambda name: "fix" in str(name).lower()):
            if name in pool:
                self.knowledges[name] = pool[name]
            elif name not in ARGS_REQUIRED_KNOWLEDGES:
                logger.warning("There is no knowledge %r, so it is left out.", name)

    def register_big_kernel(self, graph: OnnxGraph, start_node: str, end_node: str) -> None:
        self.knowledges["KnowledgeBigKernel"] = KnowledgeBigKernel(graph, start_node, end_node)

    @staticmethod
    def optimize(graph: OnnxGraph, knowledge: KnowledgeBase) -> bool:
        """In place. A knowledge that has been through its patterns must be `reset` to be used again."""
        if not knowledge.pre_process(graph):
            return False
        has_applied = False
        while knowledge.has_next_pattern():
            knowledge.next_pattern()
            matches = knowledge.match_pattern(graph)
            while matches and knowledge.has_next_apply():
                knowledge.next_apply()
                for match in matches:
                    has_applied |= bool(knowledge.apply(graph, match))
        return knowledge.post_process(graph) and has_applied

    _optimize = optimize  # Its name in 2022.

    def apply_knowledges(self, graph: OnnxGraph) -> tuple[OnnxGraph, list[str]]:
        """Each works on a copy, which is kept only if it succeeds. Returns the result and their names."""
        applied = []
        for name, knowledge in self.knowledges.items():
            knowledge.reset()
            draft = copy.deepcopy(graph)
            try:
                if GraphOptimizer.optimize(draft, knowledge):
                    graph = draft
                    applied.append(name)
            except Exception as error:
                logger.warning("Error applying knowledge: %s! %s: %s", name, type(error).__name__, error)
        return graph, applied

    def apply_knowledges_with_infer_test(
        self, graph: OnnxGraph, cfg: InferTestConfig
    ) -> tuple[OnnxGraph, list[str]]:
        raise UnsupportedError(
            f"the inference test needs Ascend hardware, as it times each rewrite on an {cfg.soc}; "
            "leave it out, and check the result with tensorgraft.compare"
        )
