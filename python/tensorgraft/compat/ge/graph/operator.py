"""What the callbacks of an ONNX plugin read and fill in."""

from typing import Any

from .._checks import Uncopyable, expect
from .node import read_attr


class Operator(Uncopyable):
    """Its inputs and outputs are the ONNX node's, in their order, so registering them changes nothing."""

    def __init__(self, name: str, type: str) -> None:
        self.name, self.type = name, type
        self._attrs: dict[str, Any] = {}

    def get_attr(self, name: str) -> Any:
        return read_attr(self._attrs, name, self.name)

    def set_attr(self, name: str, value: Any) -> None:
        expect("name", name, str)
        self._attrs[name] = value

    def register_input(self, name: str) -> None:
        expect("name", name, str)

    def register_dynamic_input(self, name: str, count: int) -> None:
        expect("name", name, str)
        expect("count", count, int)

    register_optional_input = register_output = register_input
    register_dynamic_output = register_dynamic_input
