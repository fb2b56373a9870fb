from typing import Any

from .register import Register
from .utils import format_to_module


class Config(dict[str, Any]):
    def __init__(self, config_dict: dict[str, Any] | None = None) -> None:
        super().__init__(config_dict or {})

    @staticmethod
    def read_by_file(file_name: str) -> "Config":
        """The dict `model` of a Python file, whose path starts at the working directory."""
        settings = getattr(Register.import_module(format_to_module(file_name)), "model", None)
        if not isinstance(settings, dict):
            raise RuntimeError(f"{file_name} does not define a dict named 'model'")
        return Config(settings)
