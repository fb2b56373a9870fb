"""Records what transformers computes with each tiny model, in float32. It needs PyTorch."""

import json
import tempfile
from pathlib import Path

import numpy as np
import tiny_models as tiny
import torch
import transformers
from safetensors.numpy import load_file


def record(name, folder):
    config = tiny.CONFIGS[name]
    feeds = tiny.ENCODER_FEEDS.get(config["model_type"])
    classes = {"t5": transformers.AutoModelForSeq2SeqLM, "whisper": transformers.AutoModelForSpeechSeq2Seq}
    kind = classes.get(config["model_type"], transformers.AutoModelForCausalLM)
    tiny.write_folder(folder, config, {})
    kind.from_config(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder / "saved")
    shapes = {key: array.shape for key, array in load_file(folder / "saved/model.safetensors").items()}
    if name == "flan_t5":
        shapes["lm_head.weight"] = shapes["shared.weight"]

    tiny.write_folder(folder, config, tiny.seeded_weights(shapes))
    # The default attention leaves out Gemma 2's cap on the scores.
    model, loading = kind.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not any(loading.values()), loading
    feeds = feeds | {"decoder_input_ids": tiny.TOKENS} if feeds else {"input_ids": tiny.TOKENS}
    return {
        f"{name}.logits": model(**{key: torch.tensor(x) for key, x in feeds.items()}).logits.numpy(),
        f"{name}.shapes": json.dumps(shapes),
        f"{name}.config": json.dumps(json.loads((folder / "saved/config.json").read_text())),
    }


def main():
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    arrays = {}
    for name in tiny.CONFIGS:
        with tempfile.TemporaryDirectory() as folder:
            arrays |= record(name, Path(folder))
    for bands in (80, 128):
        extractor = transformers.WhisperFeatureExtractor(feature_size=bands)
        arrays[f"log_mel_{bands}"] = extractor(tiny.chirp(), sampling_rate=16000).input_features[0][:, :56]
    np.savez_compressed(tiny.RECORDED, **arrays)


if __name__ == "__main__":
    main()
