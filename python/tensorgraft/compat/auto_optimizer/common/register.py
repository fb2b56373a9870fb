"""Imports a folder of modules, so that the knowledges in them register themselves."""

import importlib
import os
from pathlib import Path
from types import ModuleType

from .utils import format_to_module


class Register:
    def __init__(self, path_name: str) -> None:
        self.path_name = os.path.realpath(path_name)

    @staticmethod
    def import_module(module: str) -> ModuleType:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            raise RuntimeError(f"the module {module} cannot be imported: {error}") from error

    def import_modules(self) -> bool:
        """The folder must lie in the working directory, from which its modules are named."""
        for file in sorted(Path(self.path_name).rglob("*.py")):
            self.import_module(format_to_module(str(file.relative_to(Path.cwd()))).removesuffix(".__init__"))
        return True
