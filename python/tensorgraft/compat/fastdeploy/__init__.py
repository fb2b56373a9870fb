"""FastDeploy's speculative-decoding operators. They update NumPy arrays and CPU DLPack tensors in place."""

from tensorgraft.compat._imports import installer
from tensorgraft.speculative import (
    draft_model_postprocess,
    draft_model_preprocess,
    draft_model_update,
    ngram_match,
    speculate_set_stop_value_multi_seqs,
    speculate_update,
    speculate_verify,
    top_p_candidates,
)

__all__ = [
    "draft_model_postprocess",
    "draft_model_preprocess",
    "draft_model_update",
    "ngram_match",
    "speculate_set_stop_value_multi_seqs",
    "speculate_update",
    "speculate_verify",
    "top_p_candidates",
]

install = installer("fastdeploy", "paddle")
