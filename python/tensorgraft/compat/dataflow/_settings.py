"""Checks the keys of deploy files and compile files."""

from collections.abc import Collection
from typing import Any

from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._logger import logger
from tensorgraft.flow._json import nearest


def check_keys(where: str, entry: dict[str, Any], known: Collection[str]) -> None:
    """A key that is like none that we know may be a comment, or belong to another version of CANN."""
    for key in entry:
        if key in known:
            continue
        if close := nearest(key, known):
            raise DfException(f"{where}: there is no key '{key}'; did you mean '{close}'?")
        logger.warn("%s: the key '%s' has no effect; those that we know are %s", where, key, ", ".join(known))
