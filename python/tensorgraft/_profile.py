"""What `Session.profile` returns, and the profile of a language model."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tensorgraft import _native
from tensorgraft._errors import InvalidArgumentError

if TYPE_CHECKING:
    from tensorgraft._native import Graph, _Source


@dataclass(frozen=True)
class ProfiledStep:
    """A step's totals over one run. One in a Loop's body runs many times."""

    name: str
    """The path of its node."""
    type: str
    """Its operator after fusion, "(binding)" for fitting steps to new sizes, or "(transfer)"."""
    nodes: list[str]
    """The model's nodes whose work it does."""
    seconds: float
    flops: int
    """Of matrix products and convolutions, counted as they are written."""
    bytes: int
    """Of its inputs, weights and outputs."""
    device: str = "cpu"
    """Where it ran."""
    weight_bytes: int = 0
    """The part of `bytes` that is constant."""
    precision: str = ""
    """In which the CPU multiplied: "float32", "bfloat16" or "int8". Empty on a GPU, and without `flops`."""
    is_reference: bool = False
    """Whether it has no tuned kernel, and ran its plain one on the host."""


class _Summarised:
    _describe: Callable[[], tuple[str, str]]

    @cached_property
    def _texts(self) -> tuple[str, str]:
        return self._describe()

    def summary(self) -> str:
        """Where the time goes and what to try next. The first call measures the CPU's peaks."""
        return self._texts[0].rstrip()

    def __str__(self) -> str:
        return "\n".join(self._texts).rstrip()


@dataclass(frozen=True)
class Profile(_Summarised):
    """Where the time of one run went. Printing it gives a summary, and then tables."""

    seconds: float
    steps: list[ProfiledStep]
    """In the order in which they first ran."""
    weight_bytes: int
    """Of the packed weights."""
    arena_bytes: int
    """Of the intermediate values."""
    _write_trace: Callable[[str | os.PathLike[str]], None] = field(repr=False, compare=False)
    _describe: Callable[[], tuple[str, str]] = field(repr=False, compare=False)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace that opens in Perfetto."""
        self._write_trace(path)


@dataclass(frozen=True)
class GenerationProfile(_Summarised):
    """Where a language model's time goes. Printing it gives a summary, and then tables."""

    prompt: Profile
    """Of reading the prompt."""
    step: Profile
    """Of decoding one more token for each text."""
    prompt_tokens: int
    batch: int
    _describe: Callable[[], tuple[str, str]] = field(repr=False, compare=False)


def locate_model(name: str) -> str:
    """What `load` needs for a folder that holds an export, or for OWNER/NAME on the Hugging Face Hub."""
    path = Path(name)
    has_export = os.path.isdir(name) and any([*path.glob("*.onnx"), *path.glob("onnx/*.onnx")])
    # A mistyped path should not be looked up on the network.
    may_be_on_hub = len(path.parts) > 1 and not os.path.lexists(path.parts[0]) and name[0] != "."
    if not has_export and not may_be_on_hub:
        return name
    from tensorgraft.text._folder import ModelFolder

    return os.fspath(ModelFolder(name, needs_tokenizer=False).graph_path())


def profile_generation(
    model: Graph | _Source,
    *,
    prompt_tokens: int | None = None,
    batch: int = 1,
    threads: int = 0,
    device: str = "cpu",
) -> GenerationProfile:
    """Times a decoder with a KV cache as a Generator runs it: on a made-up prompt, and for the next token.

    `model` is a Graph, anything that `load` takes, or a name on the Hugging Face Hub. The prompt has 128
    tokens unless `prompt_tokens` says otherwise, and `batch` texts share the decoding step.
    """
    tokens = 1 if prompt_tokens is None else prompt_tokens
    for keyword, count in (("prompt_tokens", tokens), ("batch", batch)):
        if not hasattr(count, "__index__") or not 0 < count < 2**31:
            raise InvalidArgumentError(f"{keyword} must be a count of 1 or more but is {count!r}")
    name = file = ""
    if isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        model = file = locate_model(name)
    return _native._profile_generation(
        model, name, file, operator.index(prompt_tokens or 0), operator.index(batch), threads, device
    )
