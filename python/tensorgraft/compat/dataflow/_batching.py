"""Batching at a node's input, as the scheduler's merging batches."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorgraft._settings import as_flag
from tensorgraft.compat.dataflow._codes import DfException
from tensorgraft.compat.dataflow._messages import FlowFlag, Packet, Tensor, array_of, check_codes
from tensorgraft.flow import NOTHING, Port
from tensorgraft.flow._options import Options

_CLOSING = FlowFlag.DATA_FLOW_FLAG_EOS | FlowFlag.DATA_FLOW_FLAG_SEG
# A window that is never closed must not grow for ever.
_MOST_ROWS = 1 << 16


def _merged(packets: list[Packet], combine: Callable[[list[Packet]], Any]) -> Any:
    check_codes(packets)
    last = packets[-1]
    filled = [packet for packet in packets if packet.payload is not None]
    array = combine(filled) if filled else None
    if array is None:
        return Packet(None, last.info) if last.info.flow_flags & FlowFlag.DATA_FLOW_FLAG_EOS else NOTHING
    times = {"start_time": filled[0].info.start_time, "end_time": filled[-1].info.end_time}
    return Packet(Tensor(array), dataclasses.replace(last.info, **times))  # type: ignore[arg-type]


def _wire(name: str, port: Port, batch: "CountBatch | TimeBatch", options: Options) -> Port:
    def span_of(packet: Packet) -> tuple[int, int, bool]:
        info = packet.info
        if isinstance(batch, CountBatch):
            return 0, 0, packet.ends_stream()
        closes = bool(info.flow_flags & _CLOSING)
        return (0, 0, True) if closes and packet.payload is None else (info.start_time, info.end_time, closes)

    # The scheduler reads an item's times from a mark that the stage before it makes.
    marking = Options(span_of=span_of, pinned="it only marks items")
    (port,) = port._wiring.add(f"{name}/mark", lambda *_: lambda packet: packet, marking, (port,))
    return port._wiring.add(name, lambda *_: lambda rows: _merged(rows, batch._combine), options, (port,))[0]


@dataclass
class CountBatch:
    batch_size: int = 0
    slide_stride: int = 0
    timeout: int = 0
    padding: bool = False

    def _wire(self, name: str, port: Port) -> Port:
        if not 0 <= self.slide_stride <= self.batch_size or self.batch_size < 1 or self.timeout < 0:
            raise DfException(
                f"{self} needs a batch_size from 1 up, a stride up to that, and a timeout from 0 up"
            )
        self.padding = as_flag("padding", self.padding)
        timeout = self.timeout / 1000 or None
        options = Options(
            batch=self.batch_size, batch_timeout=timeout, merge=True, stride=self.slide_stride, window=0
        )
        return _wire(name, port, self, options)

    def _combine(self, packets: list[Packet]) -> Any:
        arrays = [array_of(packet) for packet in packets]
        missing = self.batch_size - len(arrays) if self.padding else 0
        return np.stack(arrays + [np.zeros_like(arrays[0])] * missing)


@dataclass
class TimeBatch:
    time_window: int = 0
    batch_dim: int = -1
    drop_remainder: bool = False

    def _wire(self, name: str, port: Port) -> Port:
        if (self.time_window < 1 and self.time_window != -1) or self.batch_dim < -1:
            raise DfException(
                f"{self} needs a time_window that is positive or -1, and a batch_dim from -1 up"
            )
        self.drop_remainder = as_flag("drop_remainder", self.drop_remainder)
        options = Options(batch=_MOST_ROWS, batch_timeout=None, merge=True, window=max(0, self.time_window))
        return _wire(name, port, self, options)

    def _combine(self, packets: list[Packet]) -> Any:
        if self.drop_remainder and packets[-1].info.end_time - packets[0].info.start_time < self.time_window:
            return None
        arrays = [array_of(packet) for packet in packets]
        return np.stack(arrays) if self.batch_dim == -1 else np.concatenate(arrays, self.batch_dim)
