"""Language and speech models: text or sound in, text out. Loading one needs the extra `text`.

>>> model = tensorgraft.text.load("HuggingFaceTB/SmolLM2-135M-Instruct")
>>> for piece in model.chat("Why is the sea salty?"):
...     print(piece, end="")
"""

from __future__ import annotations

from tensorgraft.text._files import ModelName, is_text_model
from tensorgraft.text._folder import ModelFolder, Quantization
from tensorgraft.text._language import LanguageModel
from tensorgraft.text._reply import Chunk, Reply, Token
from tensorgraft.text._speech import SpeechModel
from tensorgraft.text._tokenizer import Tokenizer
from tensorgraft.text._transcript import Segment, Transcript

__all__ = [
    "Chunk",
    "LanguageModel",
    "Reply",
    "Segment",
    "SpeechModel",
    "Token",
    "Tokenizer",
    "Transcript",
    "is_text_model",
    "load",
]


def load(
    model: ModelName, *, threads: int = 0, device: str = "cpu", quantize: Quantization = None
) -> LanguageModel | SpeechModel:
    """Opens a file, a folder or a model on the Hugging Face Hub, as whichever kind of model it is."""
    folder = ModelFolder(model)
    kind = SpeechModel if folder.is_whisper else LanguageModel
    return kind(folder, threads=threads, device=device, quantize=quantize)
