"""Answers the imports of an original package with its adapter, once the user has asked for that."""

import importlib
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType

ADAPTERS = ("onnxruntime", "auto_optimizer", "ge", "acl", "dataflow", "fastdeploy", "paddle")

_OURS = "tensorgraft.compat."
_VARIABLE = "TENSORGRAFT_COMPAT"  # _startup/sitecustomize.py reads it too.
_STARTUP = str(Path(__file__).with_name("_startup"))

# Each package that is replaced, with the modules of the real one that have been loaded.
_replaced: dict[str, dict[str, ModuleType]] = {}
_lock = threading.RLock()


class _Alias(Loader):
    """Gives a second name to a module, so that both have the same classes and state."""

    def __init__(self, load: Callable[[str], ModuleType], target: str) -> None:
        self._load, self._target = load, target

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._load(self._target)

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        source = f"import runpy; runpy.run_module({self._target!r}, run_name='__main__', alter_sys=True)"
        return compile(source, f"<{name}>", "exec")


def _alias(name: str, load: Callable[[str], ModuleType], target: ModuleSpec) -> ModuleSpec:
    spec = ModuleSpec(name, _Alias(load, target.name), origin=target.origin)
    spec.submodule_search_locations = target.submodule_search_locations
    return spec


def _our_spec(name: str) -> ModuleSpec | None:
    parent = sys.modules.get((_OURS + name).rpartition(".")[0])
    return PathFinder.find_spec(_OURS + name, getattr(parent, "__path__", []))


def _real_spec(name: str) -> ModuleSpec | None:
    """Finds a submodule without running the real package's `__init__`."""
    package, *between, _ = name.split(".")
    root = PathFinder.find_spec(package)
    folders = (root and root.submodule_search_locations) or []
    return PathFinder.find_spec(name, [os.path.join(folder, *between) for folder in folders])


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        public = name.removeprefix(_OURS)
        if public.partition(".")[0] not in _replaced:
            return None
        if ours := _our_spec(public):
            return _alias(name, importlib.import_module, ours) if name == public else None
        parent = public.rpartition(".")[0]
        real = _real_spec(public) if _OURS + parent in sys.modules else None
        if real is None:
            return None
        if name != public:  # `from onnxruntime import quantization` asks by the adapter's own name.
            return _alias(name, importlib.import_module, real)
        # One that lies among modules which we replace needs its real neighbours, such as the native library.
        return _alias(name, original, real) if "." in parent else real


def _take_modules(package: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}


def original(name: str) -> ModuleType:
    """Imports the real module, even if an adapter has taken its name."""
    package = name.partition(".")[0]
    with _lock:
        if package not in _replaced:
            return importlib.import_module(name)
        ours = _take_modules(package)
        sys.modules.update(_replaced.pop(package))
        try:
            return importlib.import_module(name)
        finally:
            _replaced[package] = _take_modules(package)
            sys.modules.update(ours)


def _replace(package: str) -> None:
    with _lock:
        if package in _replaced:
            return
        if sys.modules.get(package) not in (None, sys.modules.get(_OURS + package)):
            warnings.warn(
                f"{package} was imported before install(), and the modules that imported it keep the real "
                "one; call install() first",
                stacklevel=3,
            )
        _replaced[package] = _take_modules(package)
        if Finder not in sys.meta_path:
            sys.meta_path.insert(0, Finder)


def _inherited() -> list[str]:
    return [name for name in os.environ.get(_VARIABLE, "").split(",") if name in ADAPTERS]


def pass_on(packages: Sequence[str]) -> None:
    """Has every Python that starts with this process's environment replace these packages."""
    os.environ[_VARIABLE] = ",".join(dict.fromkeys([*_inherited(), *packages]))
    folders = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([_STARTUP, *folders]))


def installer(*packages: str) -> Callable[[], None]:
    def install() -> None:
        """Answers later imports of the original package with this adapter, in child processes too."""
        for package in packages:
            _replace(package)
        pass_on(packages)

    return install


for _package in _inherited():
    _replace(_package)
