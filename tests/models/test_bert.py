"""MiniLM built from its safetensors, against ONNX Runtime on PyTorch's export of it."""

from pathlib import Path

import embed_sentences
from huggingface_hub import hf_hub_download

import tensorgraft as tg
from harness import assert_close, run_onnxruntime


def test_minilm():
    for name in ("config.json", "model.safetensors"):
        folder = Path(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name)).parent
    path, tokenizer = embed_sentences.download()
    feeds = embed_sentences.tokenize(tokenizer, embed_sentences.BATCHES[1])
    feeds["token_type_ids"][:, 4:] = 1
    session = tg.BatchingSession(folder)
    assert session.joins
    assert_close(session.run(feeds)["last_hidden_state"], run_onnxruntime(path, feeds)[0], 1e-4, 1e-4)
