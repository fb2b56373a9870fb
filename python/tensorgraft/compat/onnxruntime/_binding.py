"""IOBinding: inputs and outputs that stay attached from run to run."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import tensorgraft as tg
from tensorgraft import _native

from ._providers import device_named
from ._values import Array, OrtValue, dtype_from, moved, unwrapped


def _value_at(device: str, address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """A tensor over the caller's memory, which the caller keeps alive."""
    dtype = dtype_from(element_type)
    if dtype.kind in "OSU":
        raise tg.InvalidArgumentError("strings cannot be bound by address")
    if min(shape, default=0) < 0:
        raise tg.InvalidArgumentError(f"cannot bind memory of shape {list(shape)}")
    size = math.prod(map(int, shape)) * dtype.itemsize
    if size == 0:
        return OrtValue(moved(np.empty(shape, dtype), device))
    if not address:
        raise tg.InvalidArgumentError(f"cannot bind {size} bytes at a null address")
    if device != "cpu":
        code = _native.code_of_array(np.empty(0, dtype))
        return OrtValue(tg.DeviceTensor._at(device, code, list(map(int, shape)), address))
    memory = memoryview((ctypes.c_byte * size).from_address(address))
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))


def _device_of(value: Any) -> str:
    held = unwrapped(value)
    return held.device if isinstance(held, tg.DeviceTensor) else "cpu"


class IOBinding:
    """Inputs are read in place at each run. A result is copied into its buffer, if it was given one."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | str] = {}  # An output without one has the name of its device.
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = _value_at(device_named(device_type, device_id), buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._buffers[name] = device
        elif element_type is None or shape is None:
            raise tg.InvalidArgumentError(
                f"output '{name}' has a buffer_ptr, so it needs element_type and shape"
            )
        else:
            self._buffers[name] = _value_at(device, buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """The last run's results, in the order in which they were bound."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value.numpy().copy() if value.is_tensor() else unwrapped(value) for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """Waits for every stream of the GPUs that hold inputs."""
        for device in {_device_of(value) for value in self._inputs.values()} - {"cpu"}:
            _native.synchronize(device)

    def synchronize_outputs(self) -> None:
        """A run has waited for them already."""

    def _wants_results_on(self, device: str) -> bool:
        return any(device == (b if isinstance(b, str) else _device_of(b)) for b in self._buffers.values())

    def _deliver(self, results: list[Any]) -> None:
        self._results = []
        for (name, buffer), result in zip(self._buffers.items(), results):
            if isinstance(buffer, str):
                self._results.append(OrtValue(moved(result, buffer)))
                continue
            try:
                buffer.update_inplace(result)
            except tg.InvalidArgumentError as error:
                raise tg.InvalidArgumentError(f"output '{name}': {error}") from None
            self._results.append(buffer)
