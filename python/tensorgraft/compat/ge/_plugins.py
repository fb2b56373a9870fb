"""Imports the files that an environment variable lists, each once."""

import importlib.util
import itertools
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

_lock = threading.RLock()
_numbers = itertools.count()
_modules: dict[Path, ModuleType] = {}


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    children = [child for child in sorted(path.iterdir()) if not child.name.startswith("_")]
    files = [child / "__init__.py" if child.is_dir() else child for child in children]
    return [file for file in files if file.suffix == ".py" and file.is_file()]


def _import(file: Path) -> ModuleType:
    # The script may have imported it, or be it, and a second import would register everything twice.
    for module in list(sys.modules.values()):
        name = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(name, str) and os.path.basename(name) == file.name and Path(name).resolve() == file:
            return module
    place = file.parent if file.name == "__init__.py" else file
    spec = importlib.util.spec_from_file_location(f"_ge_plugin_{next(_numbers)}_{place.stem}", file)
    if spec is None or spec.loader is None:
        raise ValueError(f"{file} is neither a .py file nor a folder")
    if str(place.parent) not in sys.path:
        sys.path.append(str(place.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return module


def load_plugins(variable: str, *, is_shared: bool = False) -> list[ModuleType]:
    """A variable that `is_shared` with C++ packages may list other things, which are passed over."""
    files = []
    for entry in filter(None, map(str.strip, os.environ.get(variable, "").split(os.pathsep))):
        path = Path(entry)
        if is_shared and not (path.is_dir() or (path.suffix == ".py" and path.is_file())):
            continue
        if not path.exists():
            raise FileNotFoundError(f"{variable} lists {entry}, which does not exist")
        files += [file.resolve() for file in _files(path)]
    with _lock:
        for file in files:
            if file not in _modules:
                _modules[file] = _import(file)
        return [_modules[file] for file in files]
