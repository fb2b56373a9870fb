"""How a model's authors want it to generate, as options of the Generator."""

from __future__ import annotations

from typing import Any

from tensorgraft._errors import UnsupportedError
from tensorgraft.text._folder import ModelFolder, Settings

# transformers' settings that change the text and that we lack, each with the value that switches it off.
_LACKING: dict[str, object] = {
    "constraints": [],
    "dola_layers": [],
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "exponential_decay_length_penalty": [],
    "force_words_ids": [],
    "guidance_scale": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "token_healing": False,
    "top_h": 0,
    "typical_p": 1,
    "watermarking_config": {},
}
_SAME_NAMES = {
    "max_new_tokens": int,
    "min_new_tokens": int,
    "min_p": float,
    "no_repeat_ngram_size": int,
    "repetition_penalty": float,
    "top_k": int,
    "top_p": float,
}
# Older versions of transformers wrote their own default into every file.
_UNSET_MAX_LENGTH = 20


def generation_settings(folder: ModelFolder) -> Settings:
    own = folder.settings("generation_config.json")
    if own.values:
        stated = {key: folder.config.values.get(key) for key in ("eos_token_id", "decoder_start_token_id")}
        return Settings(stated | own.values, own.file)
    if folder.genai.values:
        ends = {"eos_token_id": folder.genai.within("model").values.get("eos_token_id")}
        return Settings(folder.genai.within("search").values | ends, folder.genai.file)
    return folder.config


def default_options(settings: Settings) -> dict[str, Any]:
    for key, off in _LACKING.items():
        if settings.values.get(key, off) != off:
            raise UnsupportedError(f"{settings.file} sets {key}, which TensorGraft does not support")
    words = settings.get("bad_words_ids", list, [])
    if not all(isinstance(word, list) and len(word) == 1 for word in words):
        raise UnsupportedError(
            f"{settings.file} has bad_words_ids of several tokens, which TensorGraft does not support"
        )
    options = {key: settings.get(key, kind) for key, kind in _SAME_NAMES.items() if key in settings.values}
    if settings.get("do_sample", bool):
        options = {"temperature": settings.get("temperature", float, 1.0), "top_k": 50} | options
    return options | {
        "end_tokens": settings.tokens("eos_token_id"),
        "suppress_tokens": settings.tokens("suppress_tokens") + [word[0] for word in words],
        "begin_suppress_tokens": settings.tokens("begin_suppress_tokens"),
        "stop": settings.values.get("stop_strings", ()),
    }


def length_options(settings: Settings, prompt_length: int) -> dict[str, int]:
    """From the settings that count the prompt too."""
    options = {}
    if (least := settings.get("min_length", int, 0)) > prompt_length:
        options["min_new_tokens"] = least - prompt_length
    if _UNSET_MAX_LENGTH != (most := settings.get("max_length", int, 0)) > prompt_length:
        options["max_new_tokens"] = most - prompt_length
    return options
