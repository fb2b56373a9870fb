"""The checks of arguments' types, which raise TypeError as Graph Engine's do."""

from typing import Any, NoReturn

from tensorgraft import UnsupportedError

_KINDS = {int: "an integer", str: "a string", dict: "a dictionary"}


def _described(kind: type) -> str:
    name = kind.__name__
    return _KINDS.get(kind, f"an {name}" if name[0] in "AEIOU" else f"a {name}")


def expect(what: str, value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        raise TypeError(f"{what} must be {' or '.join(map(_described, kinds))}, not {type(value).__name__}")


def expect_list(what: str, values: Any, *kinds: type) -> None:
    expect(what, values, list)
    for value in values:
        expect(f"each item of {what}", value, *kinds)


def expect_options(what: str, options: Any) -> None:
    expect(what, options, dict)
    for key, value in options.items():
        expect(f"each key of {what}", key, str)
        expect(f"option '{key}'", value, str)


def unsupported(what: str) -> NoReturn:
    raise UnsupportedError(f"TensorGraft does not support {what}")


class Uncopyable:
    def __copy__(self) -> NoReturn:
        raise RuntimeError(f"{type(self).__name__} does not support copy")

    def __deepcopy__(self, memo: object) -> NoReturn:
        raise RuntimeError(f"{type(self).__name__} does not support deepcopy")
