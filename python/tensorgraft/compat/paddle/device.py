"""Paddle's devices. A script may name an accelerator, but every tensor stays on the CPU."""

import re
from dataclasses import dataclass

import tensorgraft as tg

_current = "cpu"


@dataclass(frozen=True)
class CPUPlace:
    pass


@dataclass(frozen=True)
class CUDAPlace:
    device_id: int


@dataclass(frozen=True)
class XPUPlace:
    device_id: int


def set_device(device: str) -> CPUPlace:
    global _current
    if not re.fullmatch(r"cpu|[gx]pu(:\d+)?", device):
        raise tg.InvalidArgumentError(f"the device must be like 'cpu', 'gpu' or 'xpu:0' but is {device!r}")
    _current = device if device == "cpu" or ":" in device else f"{device}:0"
    return CPUPlace()


def get_device() -> str:
    return _current


def is_compiled_with_cuda() -> bool:
    """True, as scripts ask this to learn whether they can call the operators."""
    return True


def is_compiled_with_xpu() -> bool:
    """True, as scripts ask this to learn whether they can call the operators."""
    return True


def synchronize(device: object = None) -> None:
    """An operator has finished when it returns."""
