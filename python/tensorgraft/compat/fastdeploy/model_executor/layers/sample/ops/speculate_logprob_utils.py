"""The operators that gather the accepted tokens and their logits."""

from tensorgraft.compat.fastdeploy.model_executor.ops.gpu import (
    speculate_get_accept_tokens_and_logits,
    speculate_get_target_logits,
    speculate_insert_first_token,
)

__all__ = [
    "speculate_get_accept_tokens_and_logits",
    "speculate_get_target_logits",
    "speculate_insert_first_token",
]
