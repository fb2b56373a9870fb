#!/usr/bin/env python3
"""Write trained models with real inputs for accuracy.py: NAME/model.onnx, NAME/calibration/ and NAME/test/.

    accuracy_models.py OUT_DIR [NAME ...]

The weights come from Hugging Face. The pictures are crops of the photographs that scikit-image carries, and
the text is Python's own manual. No photograph or paragraph is in both sets. Needs requirements/accuracy.txt.
"""

from __future__ import annotations

import importlib.util
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
import transformers as hf
from huggingface_hub import hf_hub_download
from PIL import Image

from export import FirstOutput, main, save

Feeds = dict[str, np.ndarray]

MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PHOTOGRAPHS = {
    "calibration": "astronaut coffee ihc hubble_deep_field brick coins grass page",
    "test": "chelsea rocket motorcycle_left retina camera gravel moon clock_motion",
}
CROPS = 2


def write_samples(folder: Path, samples: list[Feeds]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, feeds in enumerate(samples):
        np.savez(folder / f"{number:02}.npz", **feeds)  # type: ignore[arg-type]


def paragraphs(part: str) -> list[str]:
    """Those that are prose, every other one for each part."""
    blocks = (" ".join(block.split()) for name in sorted(topics) for block in topics[name].split("\n\n"))
    prose = dict.fromkeys(text for text in blocks if re.fullmatch(r"[A-Z][^|=>]{199,}\.", text))
    return list(prose)[part == "test" :: 2]


def crops(part: str) -> list[Image.Image]:
    package = importlib.util.find_spec("skimage")
    assert package is not None and package.origin is not None, "scikit-image is not installed"
    random = np.random.default_rng(0)
    pictures = []
    for name in PHOTOGRAPHS[part].split():
        picture = Image.open(next(Path(package.origin).parent.glob(f"data/{name}.??g"))).convert("RGB")
        for _ in range(CROPS):
            side = int(min(picture.size) * random.uniform(0.6, 1))
            left, top = (int(random.integers(size - side + 1)) for size in picture.size)
            pictures.append(picture.crop((left, top, left + side, top + side)))
    return pictures


def classifier(path: Path, repository: str) -> None:
    processor = hf.AutoImageProcessor.from_pretrained(repository)
    for part in PHOTOGRAPHS:
        samples = [dict(processor(picture, return_tensors="np")) for picture in crops(part)]
        write_samples(path.with_suffix("") / part, samples)
    model = hf.AutoModelForImageClassification.from_pretrained(repository, attn_implementation="eager")
    feeds = {name: torch.from_numpy(array) for name, array in samples[0].items()}
    save(path.with_suffix("") / "model.onnx", FirstOutput(model, list(feeds)), feeds)


def minilm(path: Path) -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(MINILM)
    for part in PHOTOGRAPHS:
        texts = paragraphs(part)
        samples = [dict(tokenizer(text, return_tensors="np")) for text in texts[:: len(texts) // 32][:32]]
        write_samples(path.with_suffix("") / part, samples)
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), path.with_suffix("") / "model.onnx")


def smollm(path: Path) -> None:
    """Only the tokens, in rows of 256. TensorGraft reads the model itself."""
    tokenizer = hf.AutoTokenizer.from_pretrained(SMOLLM)
    for part in PHOTOGRAPHS:
        ids = np.array(tokenizer("\n\n".join(paragraphs(part)), verbose=False)["input_ids"])
        rows = ids[: len(ids) // 256 * 256].reshape(-1, 1, 256)
        write_samples(
            path.with_suffix("") / part, [{"input_ids": row} for row in rows[:: len(rows) // 8][:8]]
        )


MODELS: dict[str, Callable[[Path], None]] = {
    "minilm": minilm,
    "vit": lambda path: classifier(path, "google/vit-base-patch16-224"),
    "resnet50": lambda path: classifier(path, "microsoft/resnet-50"),
    "smollm2": smollm,
}

if __name__ == "__main__":
    main(MODELS, __doc__)
