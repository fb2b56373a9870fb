#!/usr/bin/env python3
"""Write the everyday workloads, as export.py does: NAME.onnx and NAME.npz.

    everyday.py OUT_DIR [NAME ...]

The OCR networks are PaddleOCR's, with their trained weights, as the rapidocr package ships them. The others
have seeded weights.
"""

from __future__ import annotations

import importlib.metadata
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from PIL import Image, ImageDraw, ImageFont
from torch import nn

from deployed.exporters import Export, dynamo
from export import Feeds, FirstOutput, main, randomised, save
from yolo import export_yolo

PRINTED_LINE = "Order 58213 of 14 June: three oak shelves and one lamp, 642.90 EUR with delivery. "


def printed_pages(count: int, height: int, width: int) -> np.ndarray:
    """Black text on white, from -1 to 1 and with the channels first."""
    sheet = Image.new("RGB", (width, count * height), "white")
    font = ImageFont.load_default(24)
    for line, top in enumerate(range(10, sheet.height - 24, 48)):
        ImageDraw.Draw(sheet).text((6, top), (PRINTED_LINE * 2)[line * 7 % 40 :], "black", font)
    pixels = np.asarray(sheet, np.float32).reshape(count, height, width, 3)
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)) / 127.5 - 1


def export_ocr(file: str, sizes: tuple[int, int, int], path: Path) -> None:
    source = importlib.metadata.distribution("rapidocr").locate_file(f"rapidocr/models/{file}")
    shutil.copyfile(str(source), path)
    np.savez(path.with_suffix(".npz"), x=printed_pages(*sizes))


def deberta() -> tuple[nn.Module, Feeds]:
    """DeBERTa-v3-xsmall with a smaller vocabulary, on 128 tokens."""
    config = hf.DebertaV2Config(
        vocab_size=30000,
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=12,
        num_attention_heads=6,
        relative_attention=True,
        position_buckets=256,
        position_biased_input=False,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        share_att_key=True,
    )
    ids = torch.randint(config.vocab_size, (1, 128))
    feeds = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    return FirstOutput(hf.DebertaV2Model(config), list(feeds)), feeds


def export_deberta(path: Path) -> None:
    model, feeds = deberta()
    save(path, randomised(model), feeds, {1: "tokens"})


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.LSTM(128, 256, num_layers=2, batch_first=True, bidirectional=True)
        self.tags = nn.Linear(512, 64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.tags(self.layers(x)[0])


def export_tagger(batch: int, path: Path) -> None:
    save(path, Tagger(), {"x": torch.randn(batch, 100, 128)}, {1: "steps"})


WORKLOADS: dict[str, Export] = {
    "ocr_det": partial(export_ocr, "PP-OCRv6_det_small.onnx", (1, 736, 992)),
    "ocr_rec": partial(export_ocr, "PP-OCRv6_rec_small.onnx", (6, 48, 480)),
    "ocr_cls": partial(export_ocr, "ch_ppocr_mobile_v2.0_cls_mobile.onnx", (6, 48, 192)),
    "deberta": export_deberta,
    "deberta_dynamo": dynamo(deberta),
    "bilstm": partial(export_tagger, 1),
    "bilstm_batch16": partial(export_tagger, 16),
    "yolo": export_yolo,
}

if __name__ == "__main__":
    main(WORKLOADS, __doc__)
