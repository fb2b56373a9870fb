"""The models that gpu_speed.py times, with seeded weights, each ready to run in TensorGraft and PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import torchvision
import transformers as hf

import tensorgraft as tg
from export import Feeds, FirstOutput, randomised

Run = Callable[[], Any]


@dataclass(frozen=True)
class Setting:
    device: str
    dtype: str
    is_tiny: bool
    """Shrinks every model, to try the script where there is no GPU."""

    @property
    def torch_device(self) -> str:
        return self.device if self.device.startswith("cuda") else "cpu"

    def placed(self, model: Any) -> Any:
        return model.eval().to(self.torch_device, getattr(torch, self.dtype))

    def finished(self, result: torch.Tensor) -> torch.Tensor:
        if result.is_cuda:
            torch.cuda.synchronize()
        return result


def _as_float64(result: Any) -> Any:
    return np.asarray(result.cpu() if isinstance(result, torch.Tensor) else result).astype(np.float64)


class Network:
    """A model that is run once. On CUDA its feeds and results stay on the GPU, in both libraries."""

    def __init__(self, setting: Setting, folder: Path, model: Any, feeds: Callable[[int], Feeds]) -> None:
        self._setting, self._feeds = setting, feeds
        names = list(feeds(1))
        is_transformer = isinstance(model, hf.PreTrainedModel)
        self._model = setting.placed(randomised(FirstOutput(model, names) if is_transformer else model))
        if is_transformer:
            model.set_attn_implementation("eager")
        path = folder / "model.onnx"
        torch.onnx.export(
            self._model,
            tuple(self.feeds(1).values()),
            str(path),
            input_names=names,
            output_names=["result"],
            dynamic_axes={name: {0: "batch"} for name in [*names, "result"]},
            opset_version=17,
            dynamo=False,
        )
        if is_transformer:
            model.set_attn_implementation("sdpa")
        self._session = tg.Session(path, device=setting.device)

    def feeds(self, batch: int) -> Feeds:
        torch.manual_seed(batch)
        device, dtype = self._setting.torch_device, getattr(torch, self._setting.dtype)
        return {
            name: value.to(device, dtype if value.is_floating_point() else value.dtype)
            for name, value in self._feeds(batch).items()
        }

    def ours(self, batch: int) -> Run:
        feeds = self.feeds(batch)
        return lambda: self._session.run(feeds)["result"]

    def eager(self, batch: int) -> Run:
        return self._through(self._model, batch)

    def compiled(self, batch: int) -> Run:
        # A CUDA graph keeps its memory for good, and gains nothing where the inputs are this large.
        is_large = sum(value.numel() for value in self._feeds(batch).values()) > 10**7
        mode = "default" if is_large else "reduce-overhead"
        return self._through(torch.compile(self._model, mode=mode, dynamic=False), batch)

    def _through(self, model: Any, batch: int) -> Run:
        feeds = list(self.feeds(batch).values())
        return lambda: self._setting.finished(model(*feeds))

    def error(self, ours: Any, theirs: Any) -> float:
        """The root-mean-square difference, relative to the result's own."""
        got, want = _as_float64(ours), _as_float64(theirs)
        return float(np.linalg.norm(got - want) / np.linalg.norm(want))

    def steps(self, batch: int) -> list[tg.ProfiledStep]:
        feeds = self.feeds(batch)
        self._session.profile(feeds)
        return self._session.profile(feeds).steps


class Decoding:
    """Greedy generation with a decoder of SmolLM2-135M's shape, from short prompts."""

    SIZES: ClassVar = {
        "vocab_size": (49152, 64),
        "hidden_size": (576, 32),
        "intermediate_size": (1536, 64),
        "num_hidden_layers": (30, 1),
        "num_attention_heads": (9, 2),
        "num_key_value_heads": (3, 1),
    }

    def __init__(self, setting: Setting, folder: Path) -> None:
        sizes = {name: pair[setting.is_tiny] for name, pair in self.SIZES.items()}
        config = hf.LlamaConfig(**sizes, eos_token_id=None, pad_token_id=0)
        self._model = setting.placed(randomised(hf.LlamaForCausalLM(config)))
        self._model.save_pretrained(folder)
        self._generator = tg.Generator(tg.load(folder), device=setting.device)
        self._setting = setting
        self._new_tokens = 4 if setting.is_tiny else 64

    def _prompts(self, batch: int) -> torch.Tensor:
        torch.manual_seed(batch)
        # They are too short for a Generator to gain much from remembering them.
        return torch.randint(1, self._model.config.vocab_size, (batch, 8))

    def ours(self, batch: int) -> Run:
        prompts = self._prompts(batch).tolist()
        return lambda: self._generator.generate(prompts, max_new_tokens=self._new_tokens).tokens

    def eager(self, batch: int) -> Run:
        return self._generate(batch, disable_compile=True)

    def compiled(self, batch: int) -> Run:
        """On a GPU, Transformers compiles each step that has a static cache, and replays it as a graph."""
        return self._generate(batch, cache_implementation="static")

    def _generate(self, batch: int, **options: Any) -> Run:
        prompts = self._prompts(batch).to(self._setting.torch_device)
        options |= {"attention_mask": torch.ones_like(prompts), "max_new_tokens": self._new_tokens}
        return lambda: self._model.generate(prompts, do_sample=False, **options)[:, prompts.shape[1] :].cpu()

    def error(self, ours: Any, theirs: Any) -> float:
        """The share of rows whose first two tokens differ. Rounding soon parts a random model's texts."""
        return float((_as_float64(ours) != _as_float64(theirs))[:, :2].any(axis=1).mean())

    def steps(self, batch: int) -> list[tg.ProfiledStep]:
        return []


def _images(name: str, size: int) -> Callable[[int], Feeds]:
    return lambda batch: {name: torch.randn(batch, 3, size, size)}


_TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def minilm(setting: Setting, folder: Path) -> Network:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12}
    config = hf.BertConfig(**(_TINY if setting.is_tiny else sizes), intermediate_size=1536)
    tokens = 8 if setting.is_tiny else 128

    def feeds(batch: int) -> Feeds:
        mask = (torch.arange(tokens) < tokens - 2).long().repeat(batch, 1)
        return {"input_ids": torch.randint(0, 30000, (batch, tokens)), "attention_mask": mask}

    return Network(setting, folder, hf.BertModel(config, add_pooling_layer=False), feeds)


def vit(setting: Setting, folder: Path) -> Network:
    config = hf.ViTConfig(**_TINY, image_size=32) if setting.is_tiny else hf.ViTConfig()
    model = hf.ViTModel(config, add_pooling_layer=False)
    return Network(setting, folder, model, _images("pixel_values", config.image_size))


def resnet50(setting: Setting, folder: Path) -> Network:
    resnet = torchvision.models.resnet
    model = resnet.ResNet(resnet.BasicBlock, [1] * 4) if setting.is_tiny else resnet.resnet50()
    return Network(setting, folder, model, _images("image", 32 if setting.is_tiny else 224))


def sam(setting: Setting, folder: Path) -> Network:
    tiny = _TINY | {"image_size": 64, "window_size": 3, "output_channels": 8, "mlp_dim": 64}
    config = hf.SamVisionConfig(**tiny) if setting.is_tiny else hf.SamVisionConfig()
    return Network(setting, folder, hf.SamVisionModel(config), _images("pixel_values", config.image_size))


Model = Network | Decoding
MODELS: dict[str, Callable[[Setting, Path], Model]] = {
    "minilm": minilm,
    "vit": vit,
    "resnet50": resnet50,
    "sam": sam,
    "decoding": Decoding,
}
