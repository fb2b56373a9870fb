"""Forecasters, each on a batch of series."""

from __future__ import annotations

import torch
import transformers as hf
from torch import nn

from deployed.exporters import dynamo, keeping, torchscript
from deployed.recommenders import perceptron
from export import Feeds


def patch_tst() -> tuple[nn.Module, Feeds]:
    config = hf.PatchTSTConfig(
        num_input_channels=7, context_length=512, patch_length=16, patch_stride=8, prediction_length=96
    )
    return keeping(hf.PatchTSTForPrediction(config), "prediction_outputs", past_values=torch.randn(4, 512, 7))


def ts_mixer() -> tuple[nn.Module, Feeds]:
    config = hf.PatchTSMixerConfig(
        num_input_channels=7,
        context_length=512,
        patch_length=16,
        patch_stride=16,
        prediction_length=96,
        d_model=48,
    )
    model = hf.PatchTSMixerForPrediction(config)
    return keeping(model, "prediction_outputs", past_values=torch.randn(16, 512, 7))


class Tcn(nn.Module):
    """Bai's causal convolutions, padded at both ends and then cut."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.first, self.head = nn.Conv1d(8, width, 1), nn.Linear(width, 24)
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Conv1d(width, width, 3, padding=2 << level, dilation=1 << level) for _ in "ab")
            for level in range(6)
        )

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        x = self.first(series.transpose(1, 2))
        for block in self.blocks:
            y = x
            for convolution in block:
                y = convolution(y)[:, :, : -convolution.padding[0]].relu()
            x = (x + y).relu()
        return self.head(x[:, :, -1])


class NBeats(nn.Module):
    def __init__(self, past: int = 168, future: int = 24) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(perceptron(past, 256, 256, 256, 256, past + future) for _ in range(6))
        self.sizes = [past, future]

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        rest, forecast = series.flip(1), series[:, -1:]
        for block in self.blocks:
            explained, predicted = block(rest).split(self.sizes, 1)
            rest, forecast = rest - explained, forecast + predicted
        return forecast


class GruForecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.recurrent, self.head = nn.GRU(8, 128, 2, batch_first=True), nn.Linear(128, 24)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        return self.head(self.recurrent(series)[0][:, -1])


EXPORTS = {
    "patch_tst_dynamo": dynamo(patch_tst),
    "ts_mixer_dynamo": dynamo(ts_mixer),
    "tcn": torchscript(lambda: (Tcn(), {"series": torch.randn(16, 256, 8)})),
    "n_beats": torchscript(lambda: (NBeats(), {"series": torch.randn(128, 168)})),
    "gru": torchscript(lambda: (GruForecaster(), {"series": torch.randn(16, 96, 8)})),
}
