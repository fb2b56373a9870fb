"""Exports a causal language model from Hugging Face in the layout that `tensorgraft.Generator` takes.

    pip install torch transformers onnx
    python examples/export_decoder.py openai-community/gpt2 gpt2

The folder gets model.onnx and tokenizer.json.
"""

import argparse
import inspect
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS


class Step(torch.nn.Module):  # type: ignore[misc]
    """The model, with its cache as a flat list of tensors."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = hf.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2])):
            cache.update(keys, values, layer)
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def keep_choice_of_frequencies(rotary: Any) -> None:
    """LongRoPE and dynamic scaling choose by length with an `if`, of which tracing would keep one side."""
    unscaled = inspect.unwrap(type(rotary).forward)

    def forward(x: torch.Tensor, position_ids: torch.Tensor) -> Any:
        length = position_ids.max() + 1
        compute = ROPE_INIT_FUNCTIONS[rotary.rope_type]
        if rotary.rope_type == "longrope":
            limit = rotary.config.rope_parameters["original_max_position_embeddings"]
            long, _ = compute(rotary.config, x.device, seq_len=limit + 1)
            rotary.inv_freq = torch.where(length > limit, long, rotary.original_inv_freq)
        else:
            rotary.inv_freq, _ = compute(rotary.config, x.device, seq_len=length)
        return unscaled(rotary, x, position_ids)

    rotary.forward = forward


def export(repository: str, folder: Path) -> None:
    model = hf.AutoModelForCausalLM.from_pretrained(
        repository, attn_implementation="eager", dtype=torch.float32
    ).eval()
    for module in model.modules():
        scaling = getattr(module, "rope_type", None)
        if scaling in ("longrope", "dynamic"):
            keep_choice_of_frequencies(module)
        elif isinstance(scaling, dict) and {"longrope", "dynamic"} & set(scaling.values()):
            raise SystemExit(f"{repository} scales its rotary frequencies by layer, which cannot be traced")
    # Tracing several tokens after several others keeps the causal mask and the cache in the graph.
    layers = model(torch.tensor([[1, 2, 3]] * 2), use_cache=True).past_key_values.layers
    feeds = {
        "input_ids": torch.tensor([[4, 5]] * 2),
        "attention_mask": torch.ones(2, 5, dtype=torch.int64),
        "position_ids": torch.tensor([[3, 4]] * 2),
    }
    axes = {name: {0: "batch", 1: "total" if name == "attention_mask" else "tokens"} for name in feeds}
    outputs = ["logits"]
    for index, layer in enumerate(layers):
        for kind, tensor in (("key", layer.keys), ("value", layer.values)):
            feeds[f"past_key_values.{index}.{kind}"] = tensor
            axes[f"past_key_values.{index}.{kind}"] = {0: "batch", 2: "past"}
            outputs.append(f"present.{index}.{kind}")
    axes |= {name: {0: "batch", 2: "total"} for name in outputs} | {"logits": {0: "batch", 1: "tokens"}}
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Step(model).eval(),
        tuple(feeds.values()),
        str(folder / "model.onnx"),
        input_names=list(feeds),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    hf.AutoTokenizer.from_pretrained(repository).backend_tokenizer.save(str(folder / "tokenizer.json"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", help="such as openai-community/gpt2")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with torch.no_grad():
        export(arguments.repository, arguments.folder)
