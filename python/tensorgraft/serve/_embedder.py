"""From a text to its vector, with a model's own tokenizer and sentence-transformers settings."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorgraft._errors import InvalidArgumentError, InvalidModelError, UnsupportedError
from tensorgraft.serve._refusals import RefusalError, log
from tensorgraft.serve._tensor_models import TensorModel
from tensorgraft.serve._tensors import DTYPES, Array
from tensorgraft.text._folder import ModelFolder
from tensorgraft.text._tokenizer import Tokenizer

POOLINGS: dict[str, Callable[[Array], Any]] = {
    "mean": lambda tokens: tokens.sum(0) / np.float32(len(tokens)),
    "cls": lambda tokens: tokens[0],
    "last": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(0),
}
# What sentence-transformers calls them, in its older flags and its newer `pooling_mode`.
_MODES = {"mean_tokens": "mean", "cls_token": "cls", "lasttoken": "last", "max_tokens": "max"}

_FEEDS: dict[str, Callable[[Array], Array]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.arange(ids.size, dtype=ids.dtype)[None],
}
_POOLED = "sentence_embedding"
_UNPOOLED = ("last_hidden_state", "token_embeddings")
_UNKNOWN_LENGTH = 2**20


def can_embed(model: TensorModel) -> bool:
    needs = {port.name for port in model.inputs if port.is_required}
    gives = {port.name for port in model.outputs}
    return "input_ids" in needs and needs <= _FEEDS.keys() and not gives.isdisjoint([_POOLED, *_UNPOOLED])


def _pooling_in(settings: dict[str, Any]) -> str:
    prefix = "pooling_mode_"
    modes = [key.removeprefix(prefix) for key, value in settings.items() if key.startswith(prefix) and value]
    mode = str(settings.get("pooling_mode") or " and ".join(modes))
    if (pooling := _MODES.get(mode, mode)) not in POOLINGS:
        raise UnsupportedError(f"the model pools by '{mode}', and only {', '.join(POOLINGS)} are supported")
    return pooling


def _modules_of(folder: ModelFolder) -> dict[str, str]:
    """The folder of each kind of sentence-transformers module that the model has."""
    try:
        listed = json.loads(folder.text("modules.json") or "[]")
        return {module["type"].rpartition(".")[2]: module["path"] for module in listed}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InvalidModelError(
            f"modules.json of {folder.name} must list types and paths: {error}"
        ) from error


class Embedder:
    def __init__(self, model: TensorModel, folder: ModelFolder, pooling: str | None) -> None:
        self._model = model
        self._feeds = {
            port.name: DTYPES[port.datatype or "INT64"] for port in model.inputs if port.is_required
        }
        general = folder.settings("config_sentence_transformers.json")
        self._prefix = general.within("prompts").get(general.get("default_prompt_name", str, ""), str, "")
        self._read_pooling(folder, pooling)

        self._tokenizer = Tokenizer(folder)
        own = folder.settings("sentence_bert_config.json")
        self._lowers = own.get("do_lower_case", bool, False)
        lengths = [
            folder.config.get("max_position_embeddings", int),
            own.get("max_seq_length", int) or self._tokenizer.config.get("model_max_length", float),
        ]
        self._most_tokens = int(min([*filter(None, lengths), _UNKNOWN_LENGTH]))
        # A text that is cut short keeps the special tokens that follow it.
        whole, bare = (self._tokenizer.encode("a", add_special_tokens=adds) for adds in (True, False))
        self._closing = whole[::-1].index(bare[-1]) if bare else 0

    def _read_pooling(self, folder: ModelFolder, pooling: str | None) -> None:
        outputs = [port.name for port in self._model.outputs]
        modules = _modules_of(folder)
        self._normalizes = "Normalize" in modules or not modules
        self._pool: Callable[[Array], Any] = lambda vector: vector
        self._output = _POOLED
        if _POOLED in outputs and pooling is None:
            return
        if not (unpooled := [name for name in _UNPOOLED if name in outputs]):
            raise InvalidArgumentError("the model pools its tokens itself, so no pooling can be chosen")
        if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
            raise UnsupportedError(
                f"the model has a {min(others)} module, which is supported only inside an ONNX file that "
                f"gives '{_POOLED}'"
            )
        settings = folder.settings(f"{modules.get('Pooling', '1_Pooling')}/config.json").values
        if self._prefix and not settings.get("include_prompt", True):
            raise UnsupportedError("the model leaves its prompt out of the pooling, which is not supported")
        if pooling is None and not settings:
            log.warning(
                "the model does not say how to pool its tokens, so it is by their mean; see --pooling"
            )
        self._pool = POOLINGS[pooling or (_pooling_in(settings) if settings else "mean")]
        self._output = unpooled[0]

    def tokens_of(self, text: str | list[int], truncates: bool) -> list[int]:
        if isinstance(text, str):
            text = (self._prefix + text).strip()
            tokens, closing = self._tokenizer.encode(text.lower() if self._lowers else text), self._closing
        else:
            tokens, closing = text, 0
        if truncates:
            del tokens[self._most_tokens - closing : len(tokens) - closing]
        if not tokens:
            raise RefusalError(400, "an input has no tokens", "input")
        if len(tokens) > self._most_tokens:
            raise RefusalError(
                400,
                f"an input has {len(tokens)} tokens, but the model takes {self._most_tokens}; "
                "shorten it, or set 'truncate' to true",
                "input",
            )
        return tokens

    async def embed(self, tokens: Sequence[int]) -> Array:
        feeds = {name: _FEEDS[name](np.array([tokens], dtype)) for name, dtype in self._feeds.items()}
        result = (await self._model.run(feeds))[self._output]
        vector: Array = np.ascontiguousarray(self._pool(result[0].astype(np.float32, copy=False)))
        if not np.isfinite(length := np.sqrt(vector.dot(vector))):
            raise RefusalError(500, "the model gave a vector that is not finite")
        return vector / max(length, np.float32(1e-12)) if self._normalizes else vector
