"""Recognisers, a model of speakers, a vocoder and a codec."""

from __future__ import annotations

import torch
import transformers as hf
from torch import nn

from deployed.exporters import dynamo, keeping, torchscript
from export import Feeds


def wav2vec2() -> tuple[nn.Module, Feeds]:
    model = hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(num_hidden_layers=2))
    return keeping(model, "logits", input_values=torch.randn(1, 16000))


def conformer() -> tuple[nn.Module, Feeds]:
    """NeMo's FastConformer, with relative positions."""
    config = hf.ParakeetEncoderConfig(
        hidden_size=256, num_hidden_layers=3, num_attention_heads=4, intermediate_size=1024
    )
    return keeping(
        hf.ParakeetEncoder(config),
        "last_hidden_state",
        input_features=torch.randn(1, 1000, 80),
        attention_mask=torch.ones(1, 1000, dtype=torch.int64),
    )


def hifigan() -> tuple[nn.Module, Feeds]:
    model = hf.SpeechT5HifiGan(hf.SpeechT5HifiGanConfig(upsample_initial_channel=128))
    return model, {"spectrogram": torch.randn(1, 64, 80)}


def encodec_decoder() -> tuple[nn.Module, Feeds]:
    return hf.EncodecModel(hf.EncodecConfig()).decoder, {"embeddings": torch.randn(1, 128, 50)}


def delay_layer(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Module:
    padding = kernel // 2 * dilation
    convolution = nn.Conv1d(inputs, outputs, kernel, 1, padding, dilation, padding_mode="reflect")
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm1d(outputs))


class Res2Block(nn.Module):
    def __init__(self, width: int, dilation: int, parts: int = 8) -> None:
        super().__init__()
        self.before, self.after = delay_layer(width, width), delay_layer(width, width)
        part = width // parts
        self.steps = nn.ModuleList(delay_layer(part, part, 3, dilation) for _ in range(parts - 1))
        self.gate = nn.Sequential(nn.Conv1d(width, 128, 1), nn.ReLU(), nn.Conv1d(128, width, 1), nn.Sigmoid())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = list(self.before(x).chunk(len(self.steps) + 1, 1))
        for i, step in enumerate(self.steps, 1):
            parts[i] = step(parts[i] if i == 1 else parts[i] + parts[i - 1])
        y = self.after(torch.cat(parts, 1))
        return x + y * self.gate(y.mean(2, keepdim=True))


class EcapaTdnn(nn.Module):
    """An embedding of the speaker, from statistics that attention weighs over time."""

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.first = delay_layer(80, width, 5)
        self.blocks = nn.ModuleList(Res2Block(width, dilation) for dilation in (2, 3, 4))
        self.join = delay_layer(3 * width, 3 * width)
        self.attend = nn.Sequential(delay_layer(9 * width, 128), nn.Tanh(), nn.Conv1d(128, 3 * width, 1))
        self.head = nn.Linear(6 * width, 192)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        levels = [self.first(features.transpose(1, 2))]
        for block in self.blocks:
            levels.append(block(levels[-1]))
        x = self.join(torch.cat(levels[1:], 1))
        context = [x, x.mean(2, keepdim=True).expand_as(x), x.std(2, keepdim=True).expand_as(x)]
        weights = self.attend(torch.cat(context, 1)).softmax(2)
        mean = (weights * x).sum(2)
        deviation = (weights * (x - mean[..., None]).pow(2)).sum(2).clamp(1e-12).sqrt()
        return nn.functional.normalize(self.head(torch.cat([mean, deviation], 1)))


EXPORTS = {
    "wav2vec2": torchscript(wav2vec2),
    "conformer_dynamo": dynamo(conformer),
    "hifigan": torchscript(hifigan),
    "encodec_decoder": torchscript(encodec_decoder),
    "ecapa_tdnn": torchscript(lambda: (EcapaTdnn(), {"features": torch.randn(1, 300, 80)})),
}
