"""Start-up and shut-down, of which TensorGraft needs neither."""

from typing import ClassVar

from .._checks import expect_options


class GeApi:
    _options: ClassVar[dict[str, str]] = {}  # For passes to read.

    @classmethod
    def ge_initialize(cls, config: dict[str, str]) -> int:
        expect_options("config", config)
        if not config:
            raise TypeError("config cannot be empty")
        GeApi._options = dict(config)
        return 0

    @classmethod
    def ge_finalize(cls) -> int:
        GeApi._options = {}
        return 0
