"""The layers of YOLOv8n, with its decoding of boxes, and seeded weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import nn

from export import save

CLASSES = 80
# The distance to each side of a box is a distribution over so many steps.
STEPS = 16


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs, momentum=1.0), nn.SiLU())


class C2f(nn.Module):
    """Half of the channels go through a row of blocks, and every result on the way is kept."""

    def __init__(self, inputs: int, outputs: int, count: int = 1, *, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.first, self.last = conv(inputs, outputs), conv((2 + count) * half, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(conv(half, half, 3), conv(half, half, 3)) for _ in range(count)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


def stage(inputs: int, count: int) -> list[nn.Module]:
    return [conv(inputs, 2 * inputs, 3, 2), C2f(2 * inputs, 2 * inputs, count, residual=True)]


def heads(outputs: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(conv(inputs, outputs, 3), conv(outputs, outputs, 3), nn.Conv2d(outputs, outputs, 1))
        for inputs in (64, 128, 256)
    )


class Yolo(nn.Module):
    """Gives [batch, 4 + classes, anchors]."""

    def __init__(self) -> None:
        super().__init__()
        self.p3 = nn.Sequential(conv(3, 16, 3, 2), *stage(16, 1), *stage(32, 2))
        self.p4 = nn.Sequential(*stage(64, 2))
        self.p5 = nn.Sequential(*stage(128, 1), conv(256, 128))
        self.pool, self.pooled, self.up = nn.MaxPool2d(5, 1, 2), conv(512, 256), nn.Upsample(scale_factor=2.0)
        self.up4, self.up3 = C2f(384, 128), C2f(192, 64)
        self.down4, self.down5 = C2f(192, 128), C2f(384, 256)
        self.shrink3, self.shrink4 = conv(64, 64, 3, 2), conv(128, 128, 3, 2)
        self.boxes, self.classes = heads(4 * STEPS), heads(CLASSES)
        self.expectation = nn.Conv2d(STEPS, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(float(STEPS)).view(1, STEPS, 1, 1)

    def levels(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        p3 = self.p3(x)
        p4 = self.p4(p3)
        pools = [self.p5(p4)]
        for _ in range(3):
            pools.append(self.pool(pools[-1]))
        p5 = self.pooled(torch.cat(pools, 1))
        p4 = self.up4(torch.cat([self.up(p5), p4], 1))
        p3 = self.up3(torch.cat([self.up(p4), p3], 1))
        p4 = self.down4(torch.cat([self.shrink3(p3), p4], 1))
        return p3, p4, self.down5(torch.cat([self.shrink4(p4), p5], 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, centres, strides = [], [], []
        for level, box, label, stride in zip(self.levels(x), self.boxes, self.classes, (8, 16, 32)):
            rows.append(torch.cat([box(level), label(level)], 1).flatten(2))
            ys, xs = torch.meshgrid([torch.arange(n).float() + 0.5 for n in level.shape[2:]], indexing="ij")
            centres.append(torch.stack([xs, ys]).flatten(1))
            strides.append(torch.full_like(centres[-1][:1], stride))
        sides, scores = torch.cat(rows, 2).split([4 * STEPS, CLASSES], 1)
        chances = sides.view(x.shape[0], 4, STEPS, -1).transpose(1, 2).softmax(1)
        near, far = self.expectation(chances)[:, 0].chunk(2, 1)
        boxes = torch.cat([torch.cat(centres, 1) + (far - near) / 2, near + far], 1) * torch.cat(strides, 1)
        return torch.cat([boxes, scores.sigmoid()], 1)


def export_yolo(path: Path) -> None:
    model = Yolo()
    images = torch.from_numpy(np.random.default_rng(0).standard_normal((1, 3, 640, 640), np.float32))
    # Without statistics that fit the weights, the features would vanish on their way through the layers.
    model.train()(images)
    save(path, model, {"images": images})
