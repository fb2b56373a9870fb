#!/usr/bin/env python3
"""Write the reference workloads as ONNX files with their inputs: NAME.onnx and NAME.npz.

    export.py OUT_DIR [NAME ...]

The architectures are the real ones and the weights are seeded random numbers, so nothing is
downloaded. Needs numpy, onnx, torch, torchvision and transformers.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision
import transformers as hf
from torch import nn

from loop_decoder import loop_decoder

Feeds = dict[str, torch.Tensor]


class FirstOutput(nn.Module):
    """Calls a Transformers model by keyword and keeps its first output."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *args: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, args)))[0]


class MoeGate(nn.Module):
    """DeepSeek-V3 routing: 256 experts in 8 groups, the best 4 groups, 8 experts a token."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(256, 7168) * 0.01)
        self.bias = nn.Parameter(torch.rand(256) * 0.1)

    def forward(self, hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scores = torch.sigmoid(hidden @ self.weight.T)
        biased = scores + self.bias
        group_scores = biased.view(-1, 8, 32).topk(2, dim=-1).values.sum(-1)
        kept = torch.zeros_like(group_scores).scatter(1, group_scores.topk(4, dim=-1).indices, 1.0)
        allowed = kept.unsqueeze(-1).expand(-1, 8, 32).reshape(-1, 256).bool()
        experts = biased.masked_fill(~allowed, 0.0).topk(8, dim=-1).indices
        weights = scores.gather(1, experts)
        return experts, weights / (weights.sum(-1, keepdim=True) + 1e-20) * 2.5


def save(path: Path, model: nn.Module, feeds: Feeds, dynamic: dict[int, str] | None = None) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(feeds.values()),
        str(path),
        input_names=list(feeds),
        dynamic_axes=dict.fromkeys(feeds, dynamic) if dynamic else None,
        opset_version=17,
        dynamo=False,
    )
    np.savez(path.with_suffix(".npz"), **{name: value.numpy() for name, value in feeds.items()})


def randomised(model: nn.Module) -> nn.Module:
    """Give every parameter a value that keeps activations at a realistic size and is not zero."""
    with torch.no_grad():
        for name, value in model.named_parameters():
            if value.dim() > 1:
                value.normal_(0, value[0].numel() ** -0.5)
            else:
                value.normal_(1.0 if name.endswith("weight") else 0.0, 0.05)
    return model


def transformer(path: Path, model: nn.Module, feeds: Feeds, dynamic: dict[int, str] | None = None) -> None:
    model.set_attn_implementation("eager")
    save(path, FirstOutput(randomised(model), list(feeds)), feeds, dynamic)


def minilm(path: Path, tokens: int) -> None:
    config = hf.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    feeds = {
        "input_ids": torch.randint(0, 30000, (1, tokens)),
        "attention_mask": (torch.arange(tokens) < tokens - 2).long()[None],
    }
    transformer(path, hf.BertModel(config, add_pooling_layer=False), feeds, {0: "batch", 1: "tokens"})


def decoder(path: Path) -> None:
    onnx.save(loop_decoder(max_tokens=1024), path)
    image = np.random.default_rng(0).random((1, 1, 384, 384), np.float32)
    np.savez(path.with_suffix(".npz"), image=image)


def image(size: int) -> torch.Tensor:
    return torch.randn(1, 3, size, size)


WORKLOADS: dict[str, Callable[[Path], None]] = {
    "moe_gate_256": lambda p: save(p, MoeGate(), {"hidden": torch.randn(256, 7168)}, {0: "tokens"}),
    "moe_gate_1": lambda p: save(p, MoeGate(), {"hidden": torch.randn(1, 7168)}, {0: "tokens"}),
    "minilm_16": lambda p: minilm(p, 16),
    "minilm_256": lambda p: minilm(p, 256),
    "vit_b16": lambda p: transformer(
        p, hf.ViTModel(hf.ViTConfig(), add_pooling_layer=False), {"pixel_values": image(224)}
    ),
    "whisper_tiny_encoder": lambda p: transformer(
        p, hf.WhisperModel(hf.WhisperConfig()).encoder, {"input_features": torch.randn(1, 80, 3000)}
    ),
    "sam_vit_b_encoder": lambda p: transformer(
        p, hf.SamVisionModel(hf.SamVisionConfig()), {"pixel_values": image(1024)}
    ),
    "resnet50": lambda p: save(p, randomised(torchvision.models.resnet50()), {"image": image(224)}),
    "mobilenet_v2": lambda p: save(p, randomised(torchvision.models.mobilenet_v2()), {"image": image(224)}),
    "loop_decoder_1024": decoder,
}


def main(workloads: dict[str, Callable[[Path], None]], usage: str | None) -> None:
    if len(sys.argv) < 2:
        sys.exit(f"{usage}\nNames: {', '.join(workloads)}")
    warnings.simplefilter("ignore")
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or workloads:
        torch.manual_seed(0)
        with torch.no_grad():
            workloads[name](out / f"{name}.onnx")
        print(name, flush=True)


if __name__ == "__main__":
    main(WORKLOADS, __doc__)
