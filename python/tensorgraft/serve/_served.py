"""One version of what is served."""

import time
from dataclasses import dataclass, field

from tensorgraft.serve._embedder import Embedder
from tensorgraft.serve._tensor_models import PipelineModel, TensorModel
from tensorgraft.text import LanguageModel, SpeechModel


@dataclass(eq=False)
class Served:
    """Each part that it has gives it some endpoints."""

    tensors: TensorModel | None = None
    embedder: Embedder | None = None
    language: LanguageModel | None = None
    speech: SpeechModel | None = None
    version: int = 1
    created: int = field(default_factory=lambda: int(time.time()))
    users: int = 0
    """The requests that are using it."""

    def close(self) -> None:
        """Frees the model at once, without waiting for the garbage collector."""
        if isinstance(self.tensors, PipelineModel):
            self.tensors.pipeline.close()
        self.tensors = self.embedder = self.language = self.speech = None
