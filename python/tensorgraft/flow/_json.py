"""Reads settings from JSON files."""

import difflib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tensorgraft._errors import FileError, InvalidArgumentError


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"'{key}' is given twice")
        entries[key] = value
    return entries


def read_json(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        # Given bytes, the parser finds the encoding itself and skips a byte-order mark.
        document = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        found = (
            repr(error.doc[error.pos : error.pos + 20].splitlines()[0])
            if error.doc[error.pos :]
            else "the end"
        )
        raise InvalidArgumentError(
            f"{path}, line {error.lineno}, column {error.colno} is not JSON: {error.msg}, at {found}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise InvalidArgumentError(f"{path} must hold a JSON object, not a {type(document).__name__}")
    return document


def nearest(word: object, known: Collection[str]) -> str | None:
    """The known word that it may be a misspelling of."""
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(str(word).lower(), by_lower, 1)
    return by_lower[close[0]] if close else None


def hint(word: object, known: Collection[str]) -> str:
    """The end of a message about an unknown word."""
    close = nearest(word, known)
    return f"did you mean '{close}'?" if close else f"there are {', '.join(known)}"
