"""The operators under FastDeploy's own names, for `paddle` tensors and arrays.

A script that imports from here expects FastDeploy's values, so an operator of ours that gives others refuses.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import tensorgraft as tg
from tensorgraft import speculative
from tensorgraft.compat.paddle._tensor import Tensor, unwrapped


def _on_tensors(operator: tg.Operator, prefix: str = "") -> Callable[..., Any]:
    """FastDeploy's keywords are ours with the prefix."""

    def call(*arguments: Any, **named: Any) -> Any:
        named = {key.removeprefix(prefix): unwrapped(value) for key, value in named.items()}
        results = operator(*unwrapped(arguments), **named)
        return results and [Tensor(result) for result in results]

    return call


def _differing(operator: tg.Operator) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **named: Any) -> NoReturn:
        raise tg.UnsupportedError(
            f"FastDeploy's {operator.name} is not supported; tensorgraft.speculative.{operator!r} does that "
            "job, but its arguments or values differ"
        )

    return refuse


draft_model_postprocess = _on_tensors(speculative.draft_model_postprocess, "base_model_")
top_p_candidates = _on_tensors(speculative.top_p_candidates)

draft_model_preprocess = _differing(speculative.draft_model_preprocess)
draft_model_update = _differing(speculative.draft_model_update)
ngram_match = _differing(speculative.ngram_match)
speculate_set_stop_value_multi_seqs = _differing(speculative.speculate_set_stop_value_multi_seqs)
speculate_update = _differing(speculative.speculate_update)
speculate_verify = _differing(speculative.speculate_verify)
