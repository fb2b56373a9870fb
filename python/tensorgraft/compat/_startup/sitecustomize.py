"""Python runs this as it starts, once `install()` or the launcher has put this folder on PYTHONPATH.

TensorGraft is loaded only when a replaced package is imported, so other programs start as fast as before,
and a script can still set variables before NumPy reads them.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_PACKAGES = os.environ.get("TENSORGRAFT_COMPAT", "").split(",")


class _LateFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _PACKAGES:
            return None
        try:
            from tensorgraft.compat._imports import Finder
        except ImportError as error:
            import warnings

            message = f"{name} is not replaced, as {sys.executable} cannot import TensorGraft: {error}"
            warnings.warn(message, stacklevel=2)
            return None
        return Finder.find_spec(name)


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if not folder.endswith(os.path.join("compat", "_startup"))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _LateFinder)
_run_the_one_that_this_hides()
