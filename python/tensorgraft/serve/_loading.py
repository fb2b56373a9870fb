"""Finds out what MODEL is, and loads it."""

import os
import runpy
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tensorgraft import text
from tensorgraft._batching import BatchingSession
from tensorgraft._errors import Error, FileError, InvalidArgumentError, InvalidModelError
from tensorgraft._native import Graph
from tensorgraft._native import load as load_graph
from tensorgraft.flow import Pipeline
from tensorgraft.serve._class_maps import unzip_maps
from tensorgraft.serve._embedder import POOLINGS, Embedder, can_embed
from tensorgraft.serve._served import Served
from tensorgraft.serve._tensor_models import PipelineModel, PlainModel
from tensorgraft.text._files import Files, locate
from tensorgraft.text._folder import ModelFolder, Quantization

_GRAPHS = ("model.onnx", "onnx/model.onnx")
_GENERATING_CLASSES = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


@dataclass(frozen=True)
class Options:
    threads: int
    device: str
    quantize: Quantization
    pooling: str | None
    max_batch: int
    memory_limit: int


class Source:
    """MODEL. `path` is None for a name on the Hub."""

    def __init__(self, model: str) -> None:
        if not os.path.exists(model) and (model.endswith(".py") or not text.is_text_model(model)):
            raise FileError(f"there is no file or folder '{model}'")
        self.path = Path(os.path.abspath(model)) if os.path.exists(model) else None
        self.model = str(self.path or model)
        self.name = model if self.path is None else self.path.name if self.path.is_dir() else self.path.stem


def load(source: Source, options: Options) -> Served:
    if options.pooling not in (None, *POOLINGS):
        raise InvalidArgumentError(f"pooling must be one of {', '.join(POOLINGS)} but is {options.pooling!r}")
    served = _load(source, options)
    if options.pooling is not None and served.embedder is None:
        served.close()
        raise InvalidArgumentError("pooling is for a text encoder that has a tokenizer.json beside it")
    return served


def _load(source: Source, options: Options) -> Served:
    if source.path is not None and source.path.suffix.lower() == ".py":
        return _load_pipeline(source.path, options)
    files, named = locate(source.model)
    is_file = bool(named.parts) and not files.names_in(named)
    place = named.parent if is_file else named
    places = [place, place.parent] if place.name == "onnx" else [place]
    folder = ModelFolder(source.model) if any(files.has(each / "tokenizer.json") for each in places) else None
    if folder is not None and not is_file and _generates(folder):
        return _load_text(folder, options)
    graph = _fetch_graph(files, named) if is_file else _graph_in(files, named)
    if folder is not None and any(info.name.startswith("past") for info in graph.inputs):
        return _load_text(folder, options)
    return _load_plain(graph, folder, options)


def _generates(folder: ModelFolder) -> bool:
    classes = folder.config.get("architectures", list, [])
    generates = (
        bool(folder.genai.values)
        or folder.config.get("is_encoder_decoder", bool, False)
        or any(str(name).endswith(_GENERATING_CLASSES) for name in classes)
        or folder.text("generation_config.json") is not None
    )
    return generates and folder.text("modules.json") is None


def _fetch_graph(files: Files, file: PurePosixPath) -> Graph:
    for suffix in ("_data", ".data"):
        if files.has(data := file.with_name(file.name + suffix)):
            files.fetch(data)
    return load_graph(files.fetch(file))


def _graph_in(files: Files, folder: PurePosixPath) -> Graph:
    for name in _GRAPHS:
        if files.has(folder / name):
            return _fetch_graph(files, folder / name)
    names = files.names_in(folder)
    if "config.json" not in names:
        raise FileError("the model's folder has neither model.onnx nor config.json; name the model's file")
    for name in names:
        if name.startswith("model") and ".safetensors" in name:
            files.fetch(folder / name)
    return load_graph(files.fetch(folder / "config.json").parent)


def _load_text(folder: ModelFolder, options: Options) -> Served:
    kind = text.SpeechModel if folder.is_whisper else text.LanguageModel
    model = kind(folder, threads=options.threads, device=options.device, quantize=options.quantize)
    return Served(speech=model) if isinstance(model, text.SpeechModel) else Served(language=model)


def _load_plain(graph: Graph, folder: ModelFolder | None, options: Options) -> Served:
    if options.quantize is not None:
        raise InvalidArgumentError(
            "only language and speech models are quantised as they load; run `tensorgraft quantize` on this "
            "one, and serve the result"
        )
    classes = unzip_maps(graph)
    session = BatchingSession(
        graph,
        threads=options.threads,
        device=options.device,
        max_batch=options.max_batch,
        memory_limit=options.memory_limit,
    )
    model = PlainModel(session, classes)
    return Served(model, Embedder(model, folder, options.pooling) if folder and can_embed(model) else None)


def _load_pipeline(path: Path, options: Options) -> Served:
    if (options.threads, options.device, options.quantize) != (0, "cpu", None):
        raise InvalidArgumentError("a pipeline's file sets the threads, device and precision of its models")
    # It may import the modules beside it, as it could if it were run.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        names = runpy.run_path(str(path), run_name="__served__")
    except Error:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == str(path)
        ]
        place = f"{path}:{lines[-1]}" if lines else path
        raise InvalidModelError(f"{place}: {type(error).__name__}: {error}") from error
    if not isinstance(pipeline := names.get("pipeline"), Pipeline):
        raise InvalidModelError(f"{path} must set `pipeline` to a tensorgraft.flow.Pipeline")
    try:
        return Served(PipelineModel(pipeline, names.get("INPUTS", {}), names.get("OUTPUTS", {})))
    except Error:
        pipeline.close()
        raise
