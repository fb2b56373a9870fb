"""Where a model's files are: in a folder, or in a repository on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from tensorgraft._errors import FileError, InvalidArgumentError
from tensorgraft.text._extra import library

ModelName = str | os.PathLike[str]

_HUB_NAME = re.compile(
    r"(?P<repository>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>[\w.-]+))?(/(?P<within>.*))?", re.ASCII
)
_MODEL_FILES = (".onnx", ".safetensors", ".json", ".pb", ".gguf", ".bin")
_SECONDS_FOR_THE_HUB = 10


class Files:
    """A folder. Its files are named by their paths from `root`."""

    def __init__(self, root: Path, *, is_cache: bool = False) -> None:
        self.root = root
        self.is_cache = is_cache

    def names_in(self, folder: PurePosixPath) -> list[str]:
        path = self.root / folder
        try:
            return sorted(os.listdir(path)) if path.is_dir() else []
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error

    def has(self, file: PurePosixPath) -> bool:
        return file.name in self.names_in(file.parent)

    def fetch(self, file: PurePosixPath) -> Path:
        """Its place on this machine."""
        return self.root / file


class _HubFiles(Files):
    """A repository, whose files are downloaded to the Hub's cache as they are asked for."""

    is_cache = True

    def __init__(self, repository: str, revision: str | None, info: Any) -> None:
        self._hub = library("huggingface_hub")
        self._repository, self._revision, self._commit = repository, revision, info.sha
        self._files = [PurePosixPath(sibling.rfilename) for sibling in info.siblings]

    def names_in(self, folder: PurePosixPath) -> list[str]:
        inside = (file.relative_to(folder).parts for file in self._files if folder in file.parents)
        return sorted({parts[0] for parts in inside})

    def fetch(self, file: PurePosixPath) -> Path:
        cached = self._hub.try_to_load_from_cache(self._repository, str(file), revision=self._commit)
        if isinstance(cached, str):
            return Path(cached)
        try:
            return Path(self._hub.hf_hub_download(self._repository, str(file), revision=self._revision))
        except Exception as error:
            raise FileError(f"cannot download {file} of {self._repository}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return (
            f"the Hub answered {status}; check the name, or for a private or gated model run `hf auth login`"
        )
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _open_repository(name: str, repository: str, revision: str | None) -> Files:
    hub = library("huggingface_hub")
    # The Hub's client raises the errors of whichever HTTP library its version uses.
    try:
        info = hub.model_info(repository, revision=revision, timeout=_SECONDS_FOR_THE_HUB)
        return _HubFiles(repository, revision, info)
    except Exception as error:
        try:
            cached = hub.snapshot_download(
                repository, revision=revision, local_files_only=True, allow_patterns=[]
            )
        except (OSError, ValueError):
            raise FileError(
                f"{name} is no file or folder, is not cached, and cannot be downloaded: {_reason(error)}"
            ) from error
    return Files(Path(cached), is_cache=True)


def _hub_name(model: ModelName) -> re.Match[str] | None:
    match = _HUB_NAME.fullmatch(model) if isinstance(model, str) and not os.path.lexists(model) else None
    return None if match is None or match["repository"].endswith(_MODEL_FILES) else match


def is_text_model(model: ModelName) -> bool:
    """Whether `model` is a name on the Hub, or a folder or file with a tokenizer. Nothing is downloaded."""
    path = Path(model).absolute()
    folder = path if path.is_dir() else path.parent
    folders = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    has_tokenizer = path.exists() and any((place / "tokenizer.json").exists() for place in folders)
    return has_tokenizer or _hub_name(model) is not None


def locate(model: ModelName) -> tuple[Files, PurePosixPath]:
    """The files among which the model is, and the file or folder that was named."""
    if not isinstance(model, str | os.PathLike) or not os.fspath(model):
        raise InvalidArgumentError(f"a model must be a file, a folder or a name on the Hub, not {model!r}")
    if (name := _hub_name(model)) is None:
        if not os.path.exists(model):
            raise FileError(f"{model} does not exist")
        return Files(Path("/")), PurePosixPath(os.path.abspath(model).lstrip("/"))
    files = _open_repository(name[0], name["repository"], name["revision"])
    within = PurePosixPath((name["within"] or "").lstrip("/"))
    if within.parts and (".." in within.parts or not files.has(within)):
        raise FileError(f"{name['repository']} has no file or folder {within}")
    return files, within
