"""The messages that a `flow_func` method is given, and the context through which it answers."""

import dataclasses
import functools
import operator
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorgraft import Error
from tensorgraft.compat.dataflow import _registry
from tensorgraft.compat.dataflow._balance import BalanceConfig
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._exceptions import Raised
from tensorgraft.compat.dataflow._logger import logger
from tensorgraft.compat.dataflow._messages import FlowInfo, Packet, Tensor, alloc_tensor
from tensorgraft.compat.dataflow._nodes import Invoker
from tensorgraft.compat.dataflow.flow_func._constants import (
    FLOW_FUNC_ERR_PARAM_INVALID,
    FLOW_FUNC_FAILED,
    FLOW_FUNC_SUCCESS,
    MAX_USER_DATA_SIZE,
    MSG_TYPE_PICKLED_MSG,
    MSG_TYPE_RAW_MSG,
    MSG_TYPE_TENSOR_DATA,
)
from tensorgraft.flow._options import ANY_LANE


class FlowMsg:
    """Has `get_NAME` and `set_NAME` for its return code, type, times, flags and transaction id."""

    _FIELDS = ("ret_code", "msg_type", "start_time", "end_time", "flow_flags", "transaction_id")

    def __init__(self, packet: Packet) -> None:
        self._payload = packet.payload
        self._info = dataclasses.replace(packet.info)
        self._ret_code = packet.code
        self._lane = ANY_LANE
        self._msg_type: int = (
            MSG_TYPE_RAW_MSG if isinstance(packet.payload, bytearray) else MSG_TYPE_PICKLED_MSG
        )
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

    def set_route_label(self, route_label: int) -> None:
        """Chooses the instance that takes the message from a node that balances. 0 chooses none."""
        if not 0 <= operator.index(route_label) < 1 << 32:
            raise DfException(f"a route label must be from 0 to 2**32 - 1 but is {route_label}")
        self._lane = int(route_label) or ANY_LANE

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
        return Packet(payload, dataclasses.replace(self._info), self._ret_code, self._msg_type, self._lane)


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

    def alloc_raw_data_msg(self, size: int, align: int = 64) -> FlowMsg:
        """`align` has no effect, as no device reads the bytes."""
        return FlowMsg(Packet(bytearray(size), self._info))

    def alloc_empty_data_msg(self) -> FlowMsg:
        return FlowMsg(Packet(None, self._info))

    def to_flow_msg(self, tensor: Tensor) -> FlowMsg:
        """The message shares the tensor's memory."""
        if not isinstance(tensor, Tensor):
            raise DfException(f"a {type(tensor).__name__} is not a dataflow.Tensor")
        return FlowMsg(Packet(tensor, self._info))

    def get_user_data(self, size: int, offset: int = 0) -> bytearray:
        """Always 64 bytes: those asked for, and then zeros."""
        try:
            return self._info.get_user_data(size, offset).ljust(MAX_USER_DATA_SIZE, b"\0")
        except DfException as error:
            logger.error("%s", error.message)
            return bytearray(MAX_USER_DATA_SIZE)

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
            packets = [self._packet(output) for output in outputs]
            if balance_config is not None:
                lanes = balance_config._lanes(len(packets))
                packets = [packet._replace(lane=lane) for packet, lane in zip(packets, lanes)]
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
            return FLOW_FUNC_FAILED, []
        try:
            results = self._models[model_key]([message._packet() for message in input_msgs], timeout)
        except Error as error:
            logger.error("invoked closure '%s' failed: %s", model_key, error)
            return FLOW_FUNC_FAILED, []
        return FLOW_FUNC_SUCCESS, [FlowMsg(packet) for packet in results]

    def raise_exception(self, exception_code: int, user_context_id: int) -> None:
        """Takes effect when the method returns."""
        self._raised = Raised(exception_code or FLOW_FUNC_FAILED, user_context_id, self._info.transaction_id)

    def get_exception(self) -> tuple[bool, int, int]:
        """Whether this call, which then has no inputs, tells of one; and its code and its context id."""
        caught = self._caught
        return (False, 0, 0) if caught is None else (True, caught.error_code, caught.context_id)
