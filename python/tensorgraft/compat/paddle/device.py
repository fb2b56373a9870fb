"""Paddle's devices. A script may name an accelerator, but every tensor's memory is the CPU's."""

import re
from dataclasses import dataclass

import tensorgraft as tg


@dataclass(frozen=True)
class CPUPlace:
    pass


@dataclass(frozen=True)
class CUDAPlace:
    device_id: int


@dataclass(frozen=True)
class XPUPlace:
    device_id: int


Place = CPUPlace | CUDAPlace | XPUPlace

# As in a Paddle that was compiled for an accelerator, so that `x.cpu()` is a copy.
_current: Place = CUDAPlace(0)


def as_place(device: Place | str | None) -> Place:
    """None is the current device."""
    if not isinstance(device, str):
        return device or _current
    if not (match := re.fullmatch(r"cpu|([gx])pu(?::(\d+))?", device)):
        raise tg.InvalidArgumentError(f"the device must be like 'cpu', 'gpu' or 'xpu:0' but is {device!r}")
    return CPUPlace() if device == "cpu" else (CUDAPlace if match[1] == "g" else XPUPlace)(int(match[2] or 0))


def set_device(device: Place | str) -> Place:
    global _current
    _current = as_place(device)
    return _current


def get_device() -> str:
    if isinstance(_current, CPUPlace):
        return "cpu"
    return f"{'gpu' if isinstance(_current, CUDAPlace) else 'xpu'}:{_current.device_id}"


def is_compiled_with_cuda() -> bool:
    """True, as scripts ask this to learn whether they can call the operators."""
    return True


def is_compiled_with_xpu() -> bool:
    """True, as scripts ask this to learn whether they can call the operators."""
    return True


def synchronize(device: object = None) -> None:
    """An operator has finished when it returns."""
