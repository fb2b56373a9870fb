"""What a `flow_func` class is told when it starts."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from tensorgraft.compat.dataflow import _state
from tensorgraft.compat.dataflow.data_type import DType
from tensorgraft.compat.dataflow.flow_func._constants import (
    FLOW_FUNC_ERR_ATTR_NOT_EXITS,
    FLOW_FUNC_ERR_ATTR_TYPE_MISMATCH,
    FLOW_FUNC_SUCCESS,
)

# The type of each kind of attribute, and the value that comes with a failure.
_KINDS: dict[str, tuple[type, Any]] = {
    "int": (int, -1),
    "float": (float, 0.0),
    "bool": (bool, False),
    "str": (str, ""),
    "tensor_dtype": (DType, None),
}


def _converted(value: Any, kind: type, depth: int) -> Any:
    """Raises TypeError unless the value has that kind, inside that many levels of lists."""
    if depth and isinstance(value, list):
        return [_converted(each, kind, depth - 1) for each in value]
    if depth or type(value) is not kind:
        raise TypeError
    return value.value if isinstance(value, DType) else value


class PyMetaParams:
    """Has `get_attr_KIND`, `get_attr_KIND_list` and `get_attr_int_list_list`: a code and a value."""

    get_running_device_id = staticmethod(_state.get_running_device_id)

    def __init__(
        self, name: str, inputs: int, outputs: int, attributes: Mapping[str, Any], work_path: str
    ) -> None:
        self._name = name
        self._inputs = inputs
        self._outputs = outputs
        self._attributes = attributes
        self._work_path = work_path
        self._instance = _state.get_running_instance_id(), _state.get_running_instance_num()

    def get_name(self) -> str:
        return self._name

    def get_input_num(self) -> int:
        return self._inputs

    def get_output_num(self) -> int:
        return self._outputs

    def get_work_path(self) -> str:
        return self._work_path

    def get_running_instance_id(self) -> int:
        return self._instance[0]

    def get_running_instance_num(self) -> int:
        return self._instance[1]

    def get_attr_int_list_list(self, name: str) -> tuple[int, Any]:
        return self._attribute("int", 2, name)

    def __getattr__(self, name: str) -> Any:
        found = re.fullmatch(r"get_attr_(\w+?)(_list)?", name)
        if found is None or found[1] not in _KINDS:
            raise AttributeError(f"PyMetaParams has no attribute '{name}'")
        return functools.partial(self._attribute, found[1], 1 if found[2] else 0)

    def _attribute(self, word: str, depth: int, name: str) -> tuple[int, Any]:
        kind, nothing = _KINDS[word]
        try:
            return FLOW_FUNC_SUCCESS, _converted(self._attributes.get(name), kind, depth)
        except TypeError:
            # CANN tells a wrong type from a missing name only for strings.
            is_mismatch = kind is str and name in self._attributes
            code = FLOW_FUNC_ERR_ATTR_TYPE_MISMATCH if is_mismatch else FLOW_FUNC_ERR_ATTR_NOT_EXITS
            return code, [] if depth else nothing
