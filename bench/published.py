#!/usr/bin/env python3
"""Write published models as ONNX files with realistic inputs: NAME.onnx and NAME.npz.

    published.py OUT_DIR [NAME ...]

Files come from Hugging Face; a model that cannot be downloaded is reported and passed over. Needs
numpy, onnx, onnxruntime, huggingface_hub and tokenizers 1.0, and for the exports torch, torchvision and
transformers.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx.numpy_helper import to_array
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


def typical_style(graph: onnx.GraphProto) -> np.ndarray:
    """Stands in for one of Kokoro's voices, whose files cannot be downloaded everywhere.

    Each half of a style feeds many dense layers. Training moves a layer's weights by its bias's step times
    the style, so the weights projected on the biases point to the average voice. At unit length that gives
    speech, whereas zeros or random numbers give noise a hundred times too loud.
    """
    weights = {tensor.name: tensor for tensor in graph.initializer}
    halves = {}
    for half in (node for node in graph.node if "style" in node.input):
        layers = [node for node in graph.node if node.op_type == "Gemm" and node.input[0] == half.output[0]]
        direction = sum(to_array(weights[n.input[2]]) @ to_array(weights[n.input[1]]) for n in layers)
        halves[to_array(weights[half.input[1]]).item()] = direction / np.linalg.norm(direction)
    return np.concatenate([halves[start] for start in sorted(halves)])[None]


def kokoro(path: Path) -> Feeds:
    """The file as published. Its vocoder reads the phase of spectrum bins that hold only rounding noise, so
    one unit in the last place of the style moves ONNX Runtime's own samples by 0.16 of their peak, and its
    spectrogram by 0.03. So spectrograms are compared here, and samples in `kokoro_given_phases`.
    """
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    id_of = read_json(repository, "tokenizer.json")["model"]["vocab"]
    ids = np.array([[0, *(id_of[symbol] for symbol in PHONEMES), 0]], np.int64)
    return {"input_ids": ids, "style": typical_style(onnx.load(path).graph), "speed": np.ones(1, np.float32)}


def kokoro_given_phases(path: Path) -> Feeds:
    """Kokoro with ONNX Runtime's result for its one STFT as an input, which leaves nothing to chance."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    feeds = kokoro(path)
    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    name = stft.output[0]
    model.graph.output.add(name=name)
    (spectrum,) = onnxruntime.InferenceSession(model.SerializeToString()).run([name], feeds)
    model.graph.output.pop()
    stft.CopyFrom(onnx.helper.make_node("Identity", ["spectrum"], [name]))
    model.graph.input.append(
        onnx.helper.make_tensor_value_info("spectrum", onnx.TensorProto.FLOAT, spectrum.shape)
    )
    onnx.save(model, path)
    return feeds | {"spectrum": spectrum}


def exported(path: Path) -> Feeds:
    import published_exports

    return published_exports.export(path)


MODELS: dict[str, Callable[[Path], Feeds]] = {
    "minilm_quantized": lambda path: minilm(path, "onnx/model_quantized.onnx"),
    "minilm_fp16": lambda path: minilm(path, "onnx/model_fp16.onnx"),
    "minilm_fp16_converted": minilm_converted,
    "piper_ljspeech": piper,
    "kokoro": kokoro,
    "kokoro_given_phases": kokoro_given_phases,
    "t5_small_encoder": exported,
    "t5_small_decoder": exported,
    "distilgpt2": exported,
    "faster_rcnn_seeded": exported,
}

# How results are checked where the default does not suit; see `measure.Check`.
CHECKS: dict[str, dict[str, Any]] = {
    # A value on the edge of an 8-bit step may round either way, which puts ONNX Runtime's own optimisation
    # levels 0.03 apart.
    "minilm_quantized": {"tolerance": 0.03},
    # Four units in the last place.
    "minilm_fp16": {"tolerance": 2**-8},
    "minilm_fp16_converted": {"tolerance": 2**-8},
    # Rounding noise accounts for 0.03 to 0.07. A phase of -pi for +pi in the first bin gives 0.34.
    "kokoro": {"tolerance": 0.1, "is_sound": True},
}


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
            if name in CHECKS:
                (out / f"{name}.json").write_text(json.dumps(CHECKS[name]))
            print(name, flush=True)
        except OSError as error:
            missing.append(name)
            print(f"{name}: {error}", file=sys.stderr)
    if missing:
        sys.exit(f"not written: {', '.join(missing)}")


if __name__ == "__main__":
    main()
