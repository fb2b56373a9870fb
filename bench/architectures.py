#!/usr/bin/env python3
"""Write more image models with seeded weights, as export.py does: NAME.onnx and NAME.npz.

    architectures.py OUT_DIR [NAME ...]

They have what the standard workloads lack: wide depthwise windows between layer norms,
squeeze-and-excitation, and a decoder with transposed convolutions and skip connections.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torch import nn

from export import image, main, randomised, save


def two_convolutions(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        torchvision.ops.Conv2dNormActivation(inputs, outputs),
        torchvision.ops.Conv2dNormActivation(outputs, outputs),
    )


class UNet(nn.Module):
    """Ronneberger's network with padding and batch norm, at half its width."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512), classes: int = 2) -> None:
        super().__init__()
        rising = list(zip(widths[:0:-1], widths[-2::-1]))
        self.down = nn.ModuleList(map(two_convolutions, (3, *widths), widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for wide, narrow in rising)
        self.up = nn.ModuleList(two_convolutions(wide, narrow) for wide, narrow in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped: list[torch.Tensor] = []
        for level in self.down:
            skipped.append(level(nn.functional.max_pool2d(skipped[-1], 2) if skipped else x))
        x = skipped.pop()
        for enlarge, level in zip(self.enlarge, self.up):
            x = level(torch.cat([skipped.pop(), enlarge(x)], dim=1))
        return self.head(x)


def exporter(make: Callable[[], nn.Module], size: int) -> Callable[[Path], None]:
    return lambda path: save(path, randomised(make()), {"image": image(size)}, {0: "batch"})


ARCHITECTURES = {
    "convnext_tiny": exporter(torchvision.models.convnext_tiny, 224),
    "efficientnet_b0": exporter(torchvision.models.efficientnet_b0, 224),
    "unet": exporter(UNet, 160),
}

if __name__ == "__main__":
    main(ARCHITECTURES, __doc__)
