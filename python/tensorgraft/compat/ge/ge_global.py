"""Start-up and shut-down, of which TensorGraft needs neither."""

from ._checks import expect_options


class GeApi:
    @classmethod
    def ge_initialize(cls, config: dict[str, str]) -> int:
        expect_options("config", config)
        if not config:
            raise TypeError("config cannot be empty")
        return 0

    @classmethod
    def ge_finalize(cls) -> int:
        return 0
