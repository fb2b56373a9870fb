"""Uses one package, and saves the results: uses.py NAME onnxruntime|tensorgraft OUT.npz"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SENTENCE = "The quick brown fox jumps over the lazy dog."


def speech():
    """At 16 kHz, between two seconds of silence."""
    import soundfile
    import soxr

    subprocess.run(["espeak-ng", "-w", FOLDER / "speech.wav", SENTENCE], check=True)
    samples, rate = soundfile.read(FOLDER / "speech.wav", dtype="float32")
    return np.pad(soxr.resample(samples, rate, 16000), 16000)


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, audio = load_silero_vad(onnx=True), torch.from_numpy(speech())
    spans = [(span["start"], span["end"]) for span in get_speech_timestamps(audio, model)]
    return {
        "spans": spans,
        "at_16_khz": model.audio_forward(audio, 16000),
        "at_8_khz": model.audio_forward(audio[::2], 8000),
    }


def rapidocr():
    import cv2
    from rapidocr import RapidOCR

    picture = np.full((160, 480, 3), 255, np.uint8)
    for height, line in [(50, "Hello world 42"), (120, "Total: 19.50 EUR")]:
        cv2.putText(picture, line, (10, height), cv2.FONT_HERSHEY_SIMPLEX, 1.3, (0, 0, 0), 2)
    found = RapidOCR()(picture)
    return {"texts": found.txts, "scores": found.scores, "boxes": found.boxes}


def magika():
    from magika import Magika

    root = Path(__file__).parents[3]
    found = Magika().identify_paths(
        [root / name for name in ("Makefile", "README.md", "pyproject.toml", __file__)]
    )
    return {"labels": [str(one.output.label) for one in found], "scores": [one.score for one in found]}


def optimum_encoder():
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)([SENTENCE, "Hello"], padding=True, return_tensors="pt")
    results = {}
    for bound in (False, True):
        model = ORTModelForFeatureExtraction.from_pretrained(
            name, subfolder="onnx", file_name="model.onnx", use_io_binding=bound
        )
        results[f"bound_{bound}"] = model(**tokens).last_hidden_state
    return results


def optimum_decoder():
    """Optimum exports the model too, and checks its export by running it."""
    import torch
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=200, num_hidden_layers=2, **sizes)).save_pretrained(FOLDER)
    model = ORTModelForCausalLM.from_pretrained(FOLDER, export=True)
    prompts, results = torch.tensor([[5, 6, 7], [9, 8, 7]]), {}
    for bound in (False, True):
        model.use_io_binding = bound
        made = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=8,
            return_dict_in_generate=True,
            output_logits=True,
        )
        results |= {f"tokens_{bound}": made.sequences, f"logits_{bound}": torch.stack(made.logits)}
    return results


def optimum_whisper():
    from huggingface_hub import hf_hub_download
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    for name in ("encoder_model.onnx", "decoder_model_merged.onnx"):
        shutil.copy(hf_hub_download("Xenova/whisper-tiny", f"onnx/{name}"), FOLDER)
    for name in ("config.json", "generation_config.json"):
        shutil.copy(hf_hub_download("openai/whisper-tiny", name), FOLDER)
    processor = AutoProcessor.from_pretrained("openai/whisper-tiny")
    features = processor(speech(), sampling_rate=16000, return_tensors="pt").input_features
    tokens = ORTModelForSpeechSeq2Seq.from_pretrained(FOLDER).generate(
        features, language="en", max_new_tokens=20
    )
    return {"tokens": tokens, "text": processor.batch_decode(tokens)}


if __name__ == "__main__":
    use, engine, path = sys.argv[1:]
    if engine == "tensorgraft":
        import tensorgraft.compat.onnxruntime

        tensorgraft.compat.onnxruntime.install()
    with tempfile.TemporaryDirectory() as folder:
        FOLDER = Path(folder)
        np.savez(path, **globals()[use]())
    is_real_loaded = "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text()
    assert is_real_loaded == (engine == "onnxruntime"), "the wrong engine ran"
