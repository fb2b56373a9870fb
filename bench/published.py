#!/usr/bin/env python3
"""Write published models as ONNX files with realistic inputs: NAME.onnx and NAME.npz.

    published.py OUT_DIR [NAME ...]

Files come from Hugging Face; a model that cannot be downloaded is reported and passed over. Needs
numpy, onnx, onnxruntime, huggingface_hub and tokenizers 1.0, and for the exports torch, torchvision and
transformers.
"""

from __future__ import annotations

import json
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

Feeds = dict[str, np.ndarray]

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The ferry leaves the harbour at dawn and reaches the islands shortly before noon.",
    "A tensor graph can be edited, checked and run without leaving the library.",
    "Knead the dough for ten minutes, then let it rise in a warm place until it has doubled in size.",
    "It rained.",
]
# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."


def read_json(repository: str, file: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, file)).read_text(encoding="utf-8"))


def sentences() -> Feeds:
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    rows = [tokenizer.encode(sentence).ids for sentence in SENTENCES]
    ids = np.zeros((len(rows), max(np.count_nonzero(row) for row in rows)), np.int64)
    for padded, row in zip(ids, rows):
        padded[: len(row)] = row[: len(padded)]
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}


def minilm(path: Path, file: str) -> Feeds:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    return sentences()


def minilm_converted(path: Path) -> Feeds:
    """The float32 file, put through ONNX Runtime's float16 converter."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))
    onnx.save(convert_float_to_float16(model, keep_io_types=True), path)
    return sentences()


def piper(path: Path) -> Feeds:
    repository, voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download(repository, voice), path)
    ids_of = read_json(repository, f"{voice}.json")["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{PHONEMES}$") for number in ids_of[symbol]]
    # The scales are those of the noise, the length and the durations' noise. Without noise, runs agree.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids], np.int64), "input_lengths": np.array([len(ids)]), "scales": scales}


def kokoro(path: Path) -> Feeds:
    """Its waveform cannot be compared sample by sample: it takes the phase of spectrum bins whose imaginary
    part is rounding noise, so one unit in the last place of an input changes ONNX Runtime's by a quarter.
    """
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    id_of = read_json(repository, "tokenizer.json")["model"]["vocab"]
    ids = np.array([[0, *(id_of[symbol] for symbol in PHONEMES), 0]], np.int64)
    # A seeded style in place of a voice's, so that the work is the same where voices cannot be downloaded.
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def exported(path: Path) -> Feeds:
    import published_exports

    return published_exports.export(path)


MODELS: dict[str, Callable[[Path], Feeds]] = {
    "minilm_quantized": lambda path: minilm(path, "onnx/model_quantized.onnx"),
    "minilm_fp16": lambda path: minilm(path, "onnx/model_fp16.onnx"),
    "minilm_fp16_converted": minilm_converted,
    "piper_ljspeech": piper,
    "kokoro": kokoro,
    "t5_small_encoder": exported,
    "t5_small_decoder": exported,
    "distilgpt2": exported,
    "faster_rcnn_seeded": exported,
}

# Of an output's largest magnitude, for the models that do not compute in float32. A value on the edge of an
# 8-bit step may round either way, which puts ONNX Runtime's own optimisation levels 0.03 apart. Float16 is
# allowed four units in its last place.
TOLERANCES = {"minilm_quantized": 0.03, "minilm_fp16": 2**-8, "minilm_fp16_converted": 2**-8}


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nNames: {', '.join(MODELS)}")
    warnings.simplefilter("ignore")
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    missing = []
    for name in sys.argv[2:] or MODELS:
        try:
            np.savez(out / f"{name}.npz", allow_pickle=False, **MODELS[name](out / f"{name}.onnx"))
            if name in TOLERANCES:
                (out / f"{name}.json").write_text(json.dumps({"tolerance": TOLERANCES[name]}))
            print(name, flush=True)
        except OSError as error:
            missing.append(name)
            print(f"{name}: {error}", file=sys.stderr)
    if missing:
        sys.exit(f"not written: {', '.join(missing)}")


if __name__ == "__main__":
    main()
