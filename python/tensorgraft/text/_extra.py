"""The libraries of the extra `text`, which are imported when they are first needed."""

import importlib
from typing import Any

from tensorgraft._errors import UnsupportedError


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UnsupportedError(f"{error}; run: pip install 'tensorgraft[text]'") from error
