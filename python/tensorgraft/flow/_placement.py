"""Reads where stages run from JSON."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._json import hint, read_json
from tensorgraft.flow._wiring import Node

Placement: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_SETTINGS = ("where", "replicas", "capacity", "timeout", "host", "resources")


def _entries(value: Any, kind: str, known: Collection[str], where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidArgumentError(f"{where} must be an object but is {value!r}")
    for key in value:
        if key not in known:
            raise InvalidArgumentError(f"{where}: there is no {kind} '{key}'; {hint(key, known)}")
    return value


def place(nodes: list[Node], placement: Placement | None) -> str:
    """Gives the nodes their final options, and returns the address of Ray."""
    is_file = isinstance(placement, str | os.PathLike)
    source = str(placement) if is_file else "the placement"
    document = read_json(source) if is_file else {} if placement is None else placement
    document = _entries(document, "key", ("default", "stages", "ray_address"), source)
    default = _entries(document.get("default", {}), "setting", _SETTINGS, f"{source}, 'default'")
    stages = _entries(
        document.get("stages", {}), "stage", [node.name for node in nodes], f"{source}, 'stages'"
    )
    for node in nodes:
        where = f"stage '{node.name}'" if placement is None else f"{source}, stage '{node.name}'"
        own = _entries(stages.get(node.name, {}), "setting", _SETTINGS, where)
        try:
            settings = own if node.options.pinned else {**default, **own}
            node.options = dataclasses.replace(node.options, **settings)
            node.options.check_place()
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{where}: {error}") from None
    address = document.get("ray_address", "auto")
    if not isinstance(address, str):
        raise InvalidArgumentError(f"{source}: 'ray_address' must be a string but is {address!r}")
    return address
