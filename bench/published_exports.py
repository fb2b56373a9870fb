"""The models of published.py that are exported from PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers as hf
from torch import nn

Feeds = dict[str, torch.Tensor]

T5 = "google-t5/t5-small"
GPT2 = "distilbert/distilgpt2"
PASSAGE = (
    "The ferry leaves the harbour at dawn and reaches the islands shortly before noon. Passengers who want "
    "to return on the same day should be back at the pier by four, because the last boat does not wait."
)
TRANSLATION = "Die Fähre verlässt den Hafen im Morgengrauen und erreicht die Inseln kurz vor"
TOKENS = {0: "batch", 1: "tokens"}
PAST = {0: "batch", 2: "past"}
SOURCE = {0: "batch", 2: "source"}


class Function(nn.Module):
    """Lets the exporter trace a function that uses `model`."""

    def __init__(self, model: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.function(*inputs)


def save(
    path: Path, model: nn.Module, feeds: Feeds, outputs: list[str], dynamic: dict[str, dict[int, str]]
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(feeds.values()),
        str(path),
        input_names=list(feeds),
        output_names=outputs,
        dynamic_axes=dynamic,
        opset_version=17,
        dynamo=False,
    )


def cache_of(tensors: tuple[torch.Tensor, ...]) -> hf.DynamicCache:
    cache = hf.DynamicCache()
    for layer, pair in enumerate(zip(tensors[::2], tensors[1::2])):
        cache.update(*pair, layer)
    return cache


def tensors_of(cache: hf.DynamicCache, prefix: str) -> Feeds:
    return {
        f"{prefix}.{index}.{kind}": tensor
        for index, layer in enumerate(cache.layers)
        for kind, tensor in (("key", layer.keys), ("value", layer.values))
    }


def pretrained(kind: Any, repository: str) -> tuple[nn.Module, Callable[[str], torch.Tensor]]:
    """The model, and a function from text to its tokens."""
    tokenizer = hf.AutoTokenizer.from_pretrained(repository)
    model = kind.from_pretrained(repository, attn_implementation="eager").eval()
    return model, lambda text: tokenizer(text, return_tensors="pt").input_ids


def t5_small_encoder(path: Path) -> Feeds:
    model, tokenize = pretrained(hf.T5ForConditionalGeneration, T5)
    ids = tokenize(f"translate English to German: {PASSAGE}")
    feeds = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    encode = Function(model.encoder, lambda ids, mask: model.encoder(input_ids=ids, attention_mask=mask)[0])
    save(path, encode, feeds, ["last_hidden_state"], dict.fromkeys(feeds, TOKENS))
    return feeds


def t5_small_decoder(path: Path) -> Feeds:
    """One step in the middle of a translation, with the caches of self- and cross-attention."""
    model, tokenize = pretrained(hf.T5ForConditionalGeneration, T5)
    source = tokenize(f"translate English to German: {PASSAGE}")
    start = torch.tensor([[model.config.decoder_start_token_id]])
    target = torch.cat([start, tokenize(TRANSLATION)[:, :-1]], dim=1)
    before = model(input_ids=source, decoder_input_ids=target[:, :-1], use_cache=True)
    past = tensors_of(before.past_key_values.self_attention_cache, "past")
    cross = tensors_of(before.past_key_values.cross_attention_cache, "cross")

    def step(ids: torch.Tensor, mask: torch.Tensor, *cached: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = hf.EncoderDecoderCache(cache_of(cached[: len(past)]), cache_of(cached[len(past) :]))
        # With the cross-attention cache filled, only the shape of the encoder's output is read.
        encoded = torch.zeros(mask.shape[0], mask.shape[1], model.config.d_model)
        result = model(
            attention_mask=mask, encoder_outputs=(encoded,), decoder_input_ids=ids, past_key_values=cache
        )
        return result.logits, *tensors_of(cache.self_attention_cache, "present").values()

    feeds = {"input_ids": target[:, -1:], "encoder_attention_mask": torch.ones_like(source), **past, **cross}
    dynamic = {"input_ids": {0: "batch"}, "encoder_attention_mask": {0: "batch", 1: "source"}}
    dynamic |= dict.fromkeys(past, PAST) | dict.fromkeys(cross, SOURCE)
    outputs = ["logits", *(name.replace("past", "present") for name in past)]
    save(path, Function(model, step), feeds, outputs, dynamic)
    return feeds


def distilgpt2(path: Path) -> Feeds:
    """The step that follows a prompt."""
    model, tokenize = pretrained(hf.GPT2LMHeadModel, GPT2)
    prompt = tokenize(PASSAGE)
    past = tensors_of(model(prompt[:, :-1], use_cache=True).past_key_values, "past")

    def step(
        ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *cached: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = cache_of(cached)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *tensors_of(cache, "present").values()

    position = torch.tensor([[prompt.shape[1] - 1]])
    feeds = {"input_ids": prompt[:, -1:], "attention_mask": torch.ones_like(prompt), "position_ids": position}
    dynamic = {"input_ids": {0: "batch"}, "attention_mask": TOKENS, "position_ids": {0: "batch"}}
    dynamic |= dict.fromkeys(past, PAST)
    outputs = ["logits", *(name.replace("past", "present") for name in past)]
    save(path, Function(model, step), feeds | past, outputs, dynamic)
    return feeds | past


def faster_rcnn_seeded(path: Path) -> Feeds:
    """Seeded weights, scaled so that it finds boxes whose order does not hang on rounding."""
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None, weights_backbone=None, box_detections_per_img=20
    )
    image = nn.functional.interpolate(torch.rand(1, 3, 15, 20), size=(480, 640), mode="bicubic").clamp(0, 1)
    # Without statistics that fit the weights, the features would vanish on their way through the backbone.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    model.eval().backbone.train()
    model(image)
    model.eval()

    def spread(layer: nn.Module, _: object, output: torch.Tensor) -> None:
        layer.weight *= 2 / output.std()

    for layer in (model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score):
        with layer.register_forward_hook(spread):
            model(image)
    feeds = {"image": image[0]}
    detect = Function(model, lambda image: tuple(model([image])[0].values()))
    save(path, detect, feeds, ["boxes", "labels", "scores"], {"image": {1: "height", 2: "width"}})
    return feeds


EXPORTS = {f.__name__: f for f in (t5_small_encoder, t5_small_decoder, distilgpt2, faster_rcnn_seeded)}


def export(path: Path) -> dict[str, np.ndarray]:
    """Writes the model that the file's stem names, and returns its inputs."""
    torch.manual_seed(0)
    with torch.no_grad():
        feeds = EXPORTS[path.stem](path)
    return {name: value.contiguous().numpy() for name, value in feeds.items()}
