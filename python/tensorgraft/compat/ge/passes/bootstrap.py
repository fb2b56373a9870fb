"""Imports the files of passes that the environment lists."""

from types import ModuleType

from .._plugins import load_plugins

ENV_PY_PASS_PATH = "ASCEND_GE_PY_PASS_PATH"


def load_pass_plugins() -> list[ModuleType]:
    return load_plugins(ENV_PY_PASS_PATH)
