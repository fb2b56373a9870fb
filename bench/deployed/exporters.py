"""PyTorch's two exporters, which spell the same layers in different ways."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from export import Feeds, randomised, save

Architecture = Callable[[], tuple[nn.Module, Feeds]]
Export = Callable[[Path], None]


class Fields(nn.Module):
    """Calls a model by keyword, and keeps some fields of its result."""

    def __init__(self, model: nn.Module, keywords: list[str], fields: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.keywords, self.fields = model, keywords, fields

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.keywords, inputs)))
        return tuple(result[field] for field in self.fields)


def keeping(model: nn.Module, *fields: str, **feeds: torch.Tensor) -> tuple[nn.Module, Feeds]:
    return Fields(model, list(feeds), fields), feeds


def torchscript(architecture: Architecture, has_batch: bool = True) -> Export:
    def export(path: Path) -> None:
        model, feeds = architecture()
        save(path, randomised(model), feeds, {0: "batch"} if has_batch else None)

    return export


def dynamo(architecture: Architecture) -> Export:
    def export(path: Path) -> None:
        model, feeds = architecture()
        arrays: dict[str, Any] = {name: value.numpy() for name, value in feeds.items()}
        torch.onnx.export(
            randomised(model).eval(),
            tuple(feeds.values()),
            path,
            input_names=list(feeds),
            dynamo=True,
            external_data=False,
            verbose=False,
        )
        np.savez(path.with_suffix(".npz"), **arrays)

    return export
