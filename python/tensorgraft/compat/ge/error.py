"""The exception for a failure of the engine. A wrong argument raises a built-in one."""

from tensorgraft import Error


class GeError(Error, RuntimeError):
    def __init__(
        self, error_message: str, api_name: str = "", context: dict[str, object] | None = None
    ) -> None:
        self.error_message = error_message
        self.api_name = api_name
        self.context = context or {}
        details = [f"{key}={value}" for key, value in self.context.items()]
        super().__init__("; ".join([f"{api_name} failed"] * bool(api_name) + details + [error_message]))
