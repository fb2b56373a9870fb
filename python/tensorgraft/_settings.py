"""Flags and the keys of option dicts, as people write them."""

import difflib
from collections.abc import Collection, Iterable

import numpy as np

from tensorgraft._errors import InvalidArgumentError


def as_flag(name: str, value: object) -> bool:
    """Reads "false" as it is meant, where `bool` would make it true."""
    if isinstance(value, str) and value.strip().lower() in ("true", "false", "1", "0"):
        return value.strip().lower() in ("true", "1")
    if not isinstance(value, int | np.bool_ | np.integer | None):
        raise InvalidArgumentError(f"{name} must be true or false but is {value!r}")
    return bool(value)


def refuse_misspelt(what: str, keys: Iterable[str], known: Collection[str], likeness: float = 0.8) -> None:
    """For a dict in which other tools' keys are ignored: raises at one that is nearly one of ours."""
    for key in keys:
        if key not in known and (near := difflib.get_close_matches(key.lower(), known, 1, likeness)):
            raise InvalidArgumentError(f"there is no {what} '{key}'; the nearest is '{near[0]}'")
