"""A model as it is published: its settings, and its graphs in the layout of whichever tool wrote it."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from tensorgraft._errors import FileError, InvalidArgumentError, InvalidModelError, UnsupportedError
from tensorgraft._generate import Generator
from tensorgraft._native import Graph, load
from tensorgraft._quantize import quantize as quantize_graph
from tensorgraft.text._files import ModelName, locate

Quantization = Literal["int8", "int4"] | None

# The names that Optimum and transformers.js give a decoder, best first. A suffix such as _q4 may follow.
_DECODERS = ("model", "decoder_model_merged", "decoder_with_past_model")
_EXPORTED = re.compile(rf"({'|'.join(_DECODERS)}|decoder_model|encoder_model)(?P<suffix>.*)\.onnx")
_INDEX = "model.safetensors.index.json"


class Settings:
    """A JSON object from one of a model's files. A setting that is null counts as absent."""

    def __init__(self, values: Mapping[str, Any], file: str) -> None:
        self.values = {key: value for key, value in values.items() if value is not None}
        self.file = file

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        value = self.values.get(key, default)
        if key in self.values and type(value) is not kind and (type(value), kind) != (int, float):
            raise InvalidModelError(f"{self.file}: {key} must be of type {kind.__name__}, not {value!r:.60}")
        return value

    def within(self, key: str) -> Settings:
        return Settings(self.get(key, dict, {}), self.file)

    def tokens(self, key: str) -> list[int]:
        """A token or a list of them."""
        value = self.values.get(key, [])
        tokens = value if isinstance(value, list) else [value]
        if not all(type(token) is int for token in tokens):
            raise InvalidModelError(
                f"{self.file}: {key} must be a token's number or a list of them, not {value!r:.60}"
            )
        return tokens


class ModelFolder:
    """Only data is read from it: JSON, a template, safetensors and ONNX."""

    def __init__(self, model: ModelName, *, needs_tokenizer: bool = True) -> None:
        self._files, named = locate(model)
        self.name = os.fspath(model)
        is_file = bool(named.parts) and not self._files.names_in(named) and bool(named.suffix)
        if is_file and named.suffix in (".gguf", ".bin", ".pt", ".pth"):
            raise UnsupportedError(f"{model} cannot be read; the weights must be safetensors or ONNX")
        self._graph_file = named if is_file and named.suffix not in (".json", ".safetensors") else None
        self._folder = named.parent if is_file else named
        # transformers.js keeps its graphs in a folder of this name, and the rest outside it.
        if self._folder.name == "onnx" and not self._has("tokenizer.json"):
            self._folder = self._folder.parent
        if needs_tokenizer and not self._has("tokenizer.json"):
            exports = [
                name
                for name in self._files.names_in(self._folder)
                if self._files.names_in(self._folder / name)
            ]
            hint = (
                f"; if one of its folders is the model, name that: {', '.join(exports[:8])}"
                if exports
                else ""
            )
            raise FileError(f"{model} comes with no tokenizer.json, so it cannot read or write text{hint}")
        self.config = self.settings("config.json")
        self.genai = self.settings("genai_config.json")
        self.is_whisper = self.config.get("model_type", str) == "whisper"

    def _has(self, name: str) -> bool:
        return self._files.has(self._folder / name)

    def _fetch(self, name: str) -> Path:
        return self._files.fetch(self._folder / name)

    def text(self, name: str) -> str | None:
        if not self._has(name):
            return None
        path = self._fetch(name)
        if not path.is_file():
            raise FileError(f"{path} is not a regular file")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error
        except UnicodeError as error:
            raise InvalidModelError(f"{path} is not in UTF-8: {error}") from error
        if text.startswith("version https://git-lfs"):
            raise InvalidModelError(f"{path} is a Git LFS pointer; run `git lfs pull`")
        if "\0" in text:
            raise InvalidModelError(f"{path} is not text in UTF-8: it holds a null character")
        return text

    def settings(self, name: str) -> Settings:
        """Empty if there is no such file."""
        text, file = self.text(name), f"{name} of {self.name}"
        try:
            values = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InvalidModelError(f"{file} is not JSON: {error}") from error
        if not isinstance(values, dict):
            raise InvalidModelError(f"{file} must hold a JSON object")
        return Settings(values, file)

    def features(self) -> Graph:
        """Whisper's, from samples to what its encoder reads."""
        for name in filter(self._has, ("preprocessor_config.json", "processor_config.json")):
            self._fetch(name)
        return load(self._fetch("config.json").parent, part="features")

    def generator(self, threads: int, device: str, quantize: Quantization) -> Generator:
        if quantize not in (None, "int8", "int4"):
            raise InvalidArgumentError(f"quantize must be 'int8', 'int4' or None, not {quantize!r}")
        if self._is_built():
            graphs, positions = self._built_graphs(), None
        else:
            graphs, positions = self._exported_graphs(), self._stated_positions()
        if quantize is not None:
            for graph in graphs.values():
                quantize_graph(graph, quantize)
        options: dict[str, Any] = {"threads": threads, "device": device, "positions": positions, **graphs}
        return Generator(**options)

    def graph_path(self) -> Path:
        """The file or folder from which `load` reads its main graph, downloaded if need be."""
        if self._is_built():
            return self._fetch_weights()
        return self._fetch_export(self._graph_file or self._choose_export())

    def _is_built(self) -> bool:
        has_weights = self._has("config.json") and (self._has("model.safetensors") or self._has(_INDEX))
        return has_weights and self._graph_file is None and not self.genai.values

    def _load(self, path: Path, part: Literal["encoder", "decoder"] | None = None) -> Graph:
        # Nothing writes into a file of the Hub's cache, so its weights need no private copy.
        return load(path, part=part, mapped=self._files.is_cache)

    def _fetch_weights(self) -> Path:
        folder = self._fetch("config.json").parent
        weights = ["model.safetensors"]
        if not self._has(weights[0]):
            weights = sorted(set(map(str, self.settings(_INDEX).get("weight_map", dict, {}).values())))
        if not all((folder / name).exists() for name in weights):
            # An architecture that we lack is refused here, before gigabytes are downloaded.
            with contextlib.suppress(FileError):
                load(folder)
            for name in filter(self._has, weights):
                self._fetch(name)
        return folder

    def _built_graphs(self) -> dict[str, Graph]:
        folder = self._fetch_weights()
        graphs = {"target": self._load(folder, "decoder")}
        if any(".encoder." in info.name for info in graphs["target"].inputs):
            graphs["encoder"] = self._load(folder, "encoder")
        return graphs

    def _exported_graphs(self) -> dict[str, Graph]:
        chosen = self._graph_file or self._choose_export()
        files = {"target": chosen}
        if match := _EXPORTED.fullmatch(chosen.name):
            merged, with_past, first, encoder = (
                chosen.with_name(f"{stem}{match['suffix']}.onnx")
                for stem in (*_DECODERS[1:], "decoder_model", "encoder_model")
            )
            if chosen in (first, encoder):
                files["target"] = next(filter(self._files.has, (merged, with_past)), chosen)
            if match[1] != "model" and self._files.has(encoder):
                files["encoder"] = encoder
                if files["target"] == with_past:
                    files["first_decoder"] = first
        return {role: self._load(self._fetch_export(file)) for role, file in files.items()}

    def _choose_export(self) -> PurePosixPath:
        if self.genai.values:
            model = self.genai.within("model")
            if others := sorted(model.values.keys() & {"encoder", "vision", "speech", "embedding"}):
                raise UnsupportedError(f"{model.file} has model.{others[0]}; only a decoder alone can be run")
            name: str = model.within("decoder").get("filename", str, "model.onnx")
            if not self._has(name) or "/" in name:
                raise FileError(f"{model.file} names the graph {name}, which is not beside it")
            return self._folder / name
        places = (self._folder, self._folder / "onnx")
        graphs = [
            place / name for place in places for name in self._files.names_in(place) if name.endswith(".onnx")
        ]
        plain = [graph for stem in _DECODERS for graph in graphs if graph.stem == stem]
        if plain or len(graphs) == 1:
            return (plain or graphs)[0]
        if graphs:
            names = ", ".join(str(graph.relative_to(self._folder)) for graph in graphs)
            raise InvalidArgumentError(
                f"{self.name} has several graphs; add one of these to its name: {names}"
            )
        raise FileError(
            f"{self.name} has neither config.json with safetensors nor an ONNX file; weights in a pickle, "
            "such as pytorch_model.bin, are never read, as that can run code"
        )

    def _fetch_export(self, file: PurePosixPath) -> Path:
        if not self._files.has(file):
            raise FileError(f"{self.name} lacks {file.name}")
        for name in self._files.names_in(file.parent):
            # Such as model.onnx_data or model.onnx.data.
            if name.startswith(file.name) or name == f"{file.stem}.data":
                self._files.fetch(file.with_name(name))
        return self._files.fetch(file)

    def _stated_positions(self) -> int | None:
        stated = [self.genai.within("model").get("context_length", int)]
        stated += [self.config.get(key, int) for key in ("max_target_positions", "max_position_embeddings")]
        if not self.config.get("is_encoder_decoder", bool):
            stated.append(self.config.get("n_positions", int))
        return next(filter(None, stated), None)
