"""Users' passes, which edit a copy of a graph when it is compiled."""

from ._patterns import (
    MatchResult,
    NodeIo,
    Pattern,
    PatternMatcherConfig,
    PatternMatcherConfigBuilder,
    capture_tensor,
    create_pattern,
)
from ._rewriter import SubgraphBoundary, SubgraphInput, SubgraphOutput, SubgraphRewriter
from .base import DecomposePass, FusionBasePass, PassContext, PassStage, PatternFusionPass, pattern
from .bootstrap import load_pass_plugins
from .fuse_inspector import FuseCheckResult, can_fuse, report_fuse
from .registry import (
    clear_registered_passes,
    get_registered_pass_by_descriptor_key,
    get_registered_pass_dicts,
    get_registered_passes,
    register_decompose_pass,
    register_fusion_pass,
)
from .replacement import create_replacement, infer_shape

__all__ = [
    "DecomposePass",
    "FuseCheckResult",
    "FusionBasePass",
    "MatchResult",
    "NodeIo",
    "PassContext",
    "PassStage",
    "Pattern",
    "PatternFusionPass",
    "PatternMatcherConfig",
    "PatternMatcherConfigBuilder",
    "SubgraphBoundary",
    "SubgraphInput",
    "SubgraphOutput",
    "SubgraphRewriter",
    "can_fuse",
    "capture_tensor",
    "clear_registered_passes",
    "create_pattern",
    "create_replacement",
    "get_registered_pass_by_descriptor_key",
    "get_registered_pass_dicts",
    "get_registered_passes",
    "infer_shape",
    "load_pass_plugins",
    "pattern",
    "register_decompose_pass",
    "register_fusion_pass",
    "report_fuse",
]
