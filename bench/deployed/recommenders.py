"""Models whose work is mostly looking rows up: recommenders, and a network over a graph."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import nn

from deployed.exporters import dynamo, torchscript
from export import Feeds

ROWS = 5000
FIELDS = 26


def perceptron(*widths: int) -> nn.Module:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Dlrm(nn.Module):
    """A bag of embeddings for each field, and the dot product of each pair of fields."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(ROWS, width) for _ in range(FIELDS))
        self.bottom = perceptron(13, 256, 128, width)
        self.pairs = torch.tril_indices(FIELDS + 1, FIELDS + 1, -1)
        self.top = perceptron(width + self.pairs.shape[1], 256, 128, 1)

    def forward(self, numbers: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        dense = self.bottom(numbers).relu()
        fields = torch.stack([dense, *(table(ids[:, i]).sum(1) for i, table in enumerate(self.tables))], 1)
        products = (fields @ fields.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([dense, products], 1)).sigmoid()


def dlrm() -> tuple[nn.Module, Feeds]:
    return Dlrm(), {"numbers": torch.rand(512, 13), "ids": torch.randint(0, ROWS, (512, FIELDS, 8))}


class RaggedBags(nn.Module):
    """EmbeddingBag with offsets, as in Meta's own DLRM. It is exported as a Loop over the bags."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(ROWS, width, mode=mode) for mode in ("sum", "mean"))
        self.top = perceptron(2 * width, 256, 128, 1)

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return self.top(torch.cat([bag(ids, offsets) for bag in self.bags], 1)).sigmoid()


def ragged_bags() -> tuple[nn.Module, Feeds]:
    sizes = torch.randint(1, 30, (256,))
    return RaggedBags(), {
        "ids": torch.randint(0, ROWS, (int(sizes.sum()),)),
        "offsets": sizes.cumsum(0) - sizes,
    }


class DeepFm(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.linear, self.table = nn.Embedding(FIELDS * ROWS, 1), nn.Embedding(FIELDS * ROWS, width)
        self.deep = perceptron(FIELDS * width, 200, 200, 1)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        ids = ids + torch.arange(FIELDS) * ROWS
        fields = self.table(ids)
        crossed = 0.5 * (fields.sum(1) ** 2 - (fields**2).sum(1)).sum(1, keepdim=True)
        return (self.linear(ids).sum(1) + crossed + self.deep(fields.flatten(1))).sigmoid()


class InterestNetwork(nn.Module):
    """Alibaba's DIN: the candidate attends to a padded history."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.table = nn.Embedding(ROWS, width)
        self.attend = nn.Sequential(nn.Linear(4 * width, 36), nn.PReLU(), nn.Linear(36, 1))
        self.top = perceptron(2 * width, 200, 80, 1)

    def forward(self, candidate: torch.Tensor, history: torch.Tensor) -> torch.Tensor:
        item, seen = self.table(candidate), self.table(history)
        query = item[:, None].expand_as(seen)
        scores = self.attend(torch.cat([query, seen, query - seen, query * seen], -1))
        weights = scores.masked_fill(history[..., None] == 0, -1e9).softmax(1)
        return self.top(torch.cat([item, (weights * seen).sum(1)], 1)).sigmoid()


def interest_network() -> tuple[nn.Module, Feeds]:
    history = torch.randint(1, ROWS, (256, 50)) * (torch.arange(50) < torch.randint(1, 51, (256, 1)))
    return InterestNetwork(), {"candidate": torch.randint(1, ROWS, (256,)), "history": history}


class GraphSage(nn.Module):
    """Each node takes the mean of its neighbours, with the scatter that PyTorch Geometric uses."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(128, 64), nn.Linear(128, 16)])

    def forward(self, x: torch.Tensor, sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        degrees = x.new_zeros(x.shape[0]).scatter_add(0, targets, x.new_ones(targets.shape[0])).clamp(1)
        for layer in self.layers:
            messages = x[sources]
            sums = torch.zeros_like(x).scatter_add(0, targets[:, None].expand_as(messages), messages)
            x = nn.functional.normalize(layer(torch.cat([x, sums / degrees[:, None]], 1)).relu())
        return x.log_softmax(1)


def graph_sage() -> tuple[nn.Module, Feeds]:
    sources, targets = torch.randint(0, 4000, (2, 20000))
    return GraphSage(), {"nodes": torch.randn(4000, 64), "sources": sources, "targets": targets}


EXPORTS = {
    "dlrm": torchscript(dlrm),
    "deepfm_dynamo": dynamo(lambda: (DeepFm(), {"ids": torch.randint(0, ROWS, (1024, FIELDS))})),
    "ragged_bags": torchscript(ragged_bags, has_batch=False),
    "ragged_bags_dynamo": dynamo(ragged_bags),
    "din": torchscript(interest_network),
    "graph_sage_dynamo": dynamo(graph_sage),
}
