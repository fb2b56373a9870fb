"""The checks of arguments' types, which raise TypeError as Graph Engine's do."""

from typing import Any, NoReturn

from tensorgraft import UnsupportedError


def expect(what: str, value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{what} must be of type {names}, not {type(value).__name__}")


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
        raise RuntimeError(f"a {type(self).__name__} cannot be copied")

    def __deepcopy__(self, memo: object) -> NoReturn:
        self.__copy__()
