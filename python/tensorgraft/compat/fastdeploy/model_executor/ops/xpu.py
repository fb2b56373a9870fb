"""The operators that FastDeploy has for Kunlunxin's XPU."""

from .gpu import (
    draft_model_postprocess,
    draft_model_preprocess,
    draft_model_update,
    speculate_set_stop_value_multi_seqs,
    speculate_update,
    speculate_verify,
    top_p_candidates,
)

__all__ = [
    "draft_model_postprocess",
    "draft_model_preprocess",
    "draft_model_update",
    "speculate_set_stop_value_multi_seqs",
    "speculate_update",
    "speculate_verify",
    "top_p_candidates",
]
