"""The passes of the process, in the order of their registration."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._checks import expect, expect_list
from .base import DecomposePass, FusionBasePass, PassStage, PatternFusionPass


@dataclass(frozen=True)
class PassDescriptor:
    descriptor_key: str
    pass_name: str
    module_name: str
    class_name: str
    stage: PassStage
    kind: str
    cls: type[FusionBasePass]
    op_types: list[str]


_passes: dict[str, PassDescriptor] = {}


def _register(
    cls: Any, base: type, name: str, stage: PassStage, kind: str | None, op_types: list[str]
) -> Any:
    expect("name", name, str)
    if base not in getattr(cls, "__mro__", ()):
        raise TypeError(f"pass '{name}' must be a subclass of {base.__name__}")
    if name in _passes:
        raise ValueError(f"there is a pass named '{name}' already: {_passes[name].descriptor_key}")
    kind = kind or ("pattern_fusion" if issubclass(cls, PatternFusionPass) else "fusion_base")
    key = f"{cls.__module__}:{cls.__name__}:{name}"
    _passes[name] = PassDescriptor(
        key, name, cls.__module__, cls.__name__, PassStage(stage), kind, cls, op_types
    )
    setattr(cls, "__ge_pass_descriptor__", _passes[name])  # noqa: B010
    return cls


def register_fusion_pass(*, name: str, stage: PassStage, kind: str | None = None) -> Callable[[Any], Any]:
    return lambda cls: _register(cls, FusionBasePass, name, stage, kind, [])


def register_decompose_pass(*, name: str, stage: PassStage, op_types: Iterable[str]) -> Callable[[Any], Any]:
    if isinstance(op_types, str):
        raise TypeError(f"op_types must be a list of names, such as ['{op_types}']")
    types = list(op_types)
    expect_list("op_types", types, str)
    if not types or not all(types):
        raise ValueError("neither op_types nor a name in it can be empty")

    def decorate(cls: Any) -> Any:
        _register(cls, DecomposePass, name, stage, "decompose", types).op_types = types
        return cls

    return decorate


def get_registered_passes() -> list[PassDescriptor]:
    return list(_passes.values())


def get_registered_pass_dicts() -> list[dict[str, Any]]:
    return [
        {key: value for key, value in vars(entry).items() if key != "cls"} | {"stage": entry.stage.value}
        for entry in _passes.values()
    ]


def get_registered_pass_by_descriptor_key(descriptor_key: str) -> PassDescriptor | None:
    return next((entry for entry in _passes.values() if entry.descriptor_key == descriptor_key), None)


def clear_registered_passes() -> None:
    _passes.clear()
