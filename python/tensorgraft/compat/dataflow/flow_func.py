"""What the classes that are given to FuncProcessPoint use."""

import dataclasses
import functools
import logging
import os
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorgraft.compat.dataflow import _registry
from tensorgraft.compat.dataflow._balance import AffinityPolicy as AffinityPolicy
from tensorgraft.compat.dataflow._balance import BalanceConfig as BalanceConfig
from tensorgraft.compat.dataflow._codes import QUEUE_EMPTY, QUEUE_FULL, DfException
from tensorgraft.compat.dataflow._exceptions import Raised
from tensorgraft.compat.dataflow._messages import FlowInfo, Packet, Tensor, alloc_tensor
from tensorgraft.compat.dataflow._nodes import Invoker
from tensorgraft.compat.dataflow.data_type import DType
from tensorgraft.flow._options import ANY_LANE

FLOW_FUNC_SUCCESS = 0
FLOW_FUNC_FAILED = 564000
FLOW_FUNC_ERR_PARAM_INVALID = 164000
FLOW_FUNC_ERR_ATTR_NOT_EXITS = 164001
FLOW_FUNC_ERR_ATTR_TYPE_MISMATCH = 164002
_TIMED_OUT = 564001

MSG_TYPE_TENSOR_DATA = 0
MSG_TYPE_RAW_MSG = 1
MSG_TYPE_PICKLED_MSG = _registry.PICKLED_TYPE

NO_AFFINITY, ROW_AFFINITY, COL_AFFINITY = AffinityPolicy


class FlowFuncLogger:
    def __init__(self) -> None:
        log = logging.getLogger("tensorgraft.compat.dataflow")
        self.debug, self.info, self.warn, self.error = log.debug, log.info, log.warning, log.error


logger = FlowFuncLogger()


def init_wrapper() -> Callable[[Any], Any]:
    def mark(function: Any) -> Any:
        function._dataflow_init = True
        return function

    return mark


def proc_wrapper(ports: str) -> Callable[[Any], Any]:
    """`ports` lists the node's inputs and outputs that the method uses, as in "i0,i1,o0"."""
    parts = ports.replace(" ", "").split(",")
    if not all(re.fullmatch(r"[io]\d+", part) for part in parts):
        raise DfException(f"the ports must be listed as in 'i0,i1,o0' but are {ports!r}")

    def mark(function: Any) -> Any:
        function._dataflow_ports = [[int(part[1:]) for part in parts if part[0] == kind] for kind in "io"]
        return function

    return mark


class FlowMsg:
    """Has `get_NAME` and `set_NAME` for its return code, type, times, flags and transaction id."""

    _FIELDS = ("ret_code", "msg_type", "start_time", "end_time", "flow_flags", "transaction_id")

    def __init__(self, packet: Packet) -> None:
        self._payload = packet.payload
        self._info = dataclasses.replace(packet.info)
        self._ret_code = packet.code
        self._msg_type = MSG_TYPE_RAW_MSG if isinstance(packet.payload, bytearray) else MSG_TYPE_PICKLED_MSG
        if isinstance(packet.payload, Tensor | None):
            self._msg_type = MSG_TYPE_TENSOR_DATA
        elif own := _registry.by_class.get(type(packet.payload)):
            self._msg_type = own.number
        elif packet.msg_type is not None:
            self._msg_type = packet.msg_type

    def __getattr__(self, name: str) -> Any:
        verb, _, field = name.partition("_")
        if verb not in ("get", "set") or field not in self._FIELDS:
            raise AttributeError(f"a FlowMsg has no attribute '{name}'")
        place = (self._info, field) if hasattr(self._info, field) else (self, f"_{field}")
        return functools.partial(getattr if verb == "get" else setattr, *place)

    def get_tensor(self) -> Tensor | None:
        return self._payload if isinstance(self._payload, Tensor) else None

    def get_raw_data(self) -> memoryview:
        data: Any = self._payload
        if isinstance(data, Tensor):
            data = data.numpy()
        elif own := _registry.by_class.get(type(data)):
            data = own.serialize(data)
        elif not isinstance(data, bytes | bytearray | np.ndarray):
            data = b"" if data is None else pickle.dumps(data)
        return memoryview(data).cast("B")

    def _packet(self) -> Packet:
        payload = self._payload
        if isinstance(payload, bytearray) and (own := _registry.by_number.get(self._msg_type)):
            payload = own.deserialize(bytes(payload))
        return Packet(payload, dataclasses.replace(self._info), self._ret_code, self._msg_type)


class MetaParams:
    """Has `get_attr_KIND` and `get_attr_KIND_list`, which return a code and the value."""

    def __init__(self, name: str, inputs: int, outputs: int, attributes: Mapping[str, Any]) -> None:
        self._name = name
        self._inputs = inputs
        self._outputs = outputs
        self._attributes = attributes

    def get_name(self) -> str:
        return self._name

    def get_input_num(self) -> int:
        return self._inputs

    def get_output_num(self) -> int:
        return self._outputs

    def get_work_path(self) -> str:
        return os.getcwd()

    def __getattr__(self, name: str) -> Any:
        kinds = {"int": int, "float": float, "bool": bool, "str": str, "tensor_dtype": DType}
        found = re.fullmatch(r"get_attr_(\w+?)(_list)?", name)
        if found is None or found[1] not in kinds:
            raise AttributeError(f"MetaParams has no attribute '{name}'")
        return functools.partial(self._attribute, kinds[found[1]], bool(found[2]))

    def _attribute(self, kind: type, is_list: bool, name: str) -> tuple[int, Any]:
        if name not in self._attributes:
            return FLOW_FUNC_ERR_ATTR_NOT_EXITS, None
        value = self._attributes[name]
        values = value if isinstance(value, list) else [value]
        if isinstance(value, list) != is_list or any(type(each) is not kind for each in values):
            return FLOW_FUNC_ERR_ATTR_TYPE_MISMATCH, None
        return FLOW_FUNC_SUCCESS, value


class MetaRunContext:
    def __init__(
        self,
        info: FlowInfo,
        outputs: Sequence[int],
        models: Mapping[str, Invoker],
        balances: bool,
        caught: Raised | None = None,
    ) -> None:
        self._balances = balances
        self._caught = caught
        self._raised: Raised | None = None
        self._info = info
        self._outputs = outputs
        self._models = models
        self._emitted: list[tuple[int, Packet]] = []

    def alloc_tensor_msg(self, shape: Sequence[int], dtype: Any, align: int = 64) -> FlowMsg:
        return FlowMsg(Packet(alloc_tensor(shape, dtype, align), self._info))

    def alloc_raw_data_msg(self, size: int) -> FlowMsg:
        return FlowMsg(Packet(bytearray(size), self._info))

    def alloc_empty_data_msg(self) -> FlowMsg:
        return FlowMsg(Packet(None, self._info))

    def get_user_data(self, size: int, offset: int = 0) -> bytearray:
        return self._info.get_user_data(size, offset)

    def set_output(self, index: int, output: Any, balance_config: BalanceConfig | None = None) -> int:
        return self.set_multi_outputs(index, [output], balance_config)

    def set_multi_outputs(
        self, index: int, outputs: Sequence[Any], balance_config: BalanceConfig | None = None
    ) -> int:
        try:
            if index not in self._outputs:
                raise DfException(f"the method's outputs are {self._outputs}")
            if balance_config is not None and not self._balances:
                raise DfException("a balance_config needs set_balance_scatter or set_balance_gather")
            lanes = (
                [ANY_LANE] * len(outputs) if balance_config is None else balance_config._lanes(len(outputs))
            )
            packets = [self._packet(output)._replace(lane=lane) for output, lane in zip(outputs, lanes)]
        except DfException as error:
            logger.error("cannot set output %r: %s", index, error.message)
            return FLOW_FUNC_ERR_PARAM_INVALID
        self._emitted += [(index, packet) for packet in packets]
        return FLOW_FUNC_SUCCESS

    def _packet(self, output: Any) -> Packet:
        if not isinstance(output, FlowMsg | np.ndarray):
            raise DfException(f"a {type(output).__name__} is not a message or an array")
        return output._packet() if isinstance(output, FlowMsg) else Packet(Tensor(output.copy()), self._info)

    def run_flow_model(
        self, model_key: str, input_msgs: Sequence[FlowMsg], timeout: int
    ) -> tuple[int, list[FlowMsg]]:
        if model_key not in self._models:
            logger.error("there is no invoked closure '%s'", model_key)
            return FLOW_FUNC_ERR_PARAM_INVALID, []
        try:
            results = self._models[model_key]([message._packet() for message in input_msgs], timeout)
        except DfException as error:
            logger.error("invoked closure '%s' failed: %s", model_key, error)
            return _TIMED_OUT if error.error_code in (QUEUE_EMPTY, QUEUE_FULL) else error.error_code, []
        return FLOW_FUNC_SUCCESS, [FlowMsg(packet) for packet in results]

    def raise_exception(self, exception_code: int, user_context_id: int) -> None:
        """Takes effect when the method returns."""
        self._raised = Raised(exception_code or FLOW_FUNC_FAILED, user_context_id, self._info.transaction_id)

    def get_exception(self) -> tuple[bool, int, int]:
        """Whether this call, which then has no inputs, tells of one; and its code and its context id."""
        caught = self._caught
        return (False, 0, 0) if caught is None else (True, caught.error_code, caught.context_id)
