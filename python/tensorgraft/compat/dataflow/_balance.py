"""Which instance of the next node takes a message."""

import enum
from collections.abc import Sequence

from tensorgraft.compat.dataflow._codes import DfException


class AffinityPolicy(enum.IntEnum):
    NO_AFFINITY = 0
    ROW_AFFINITY = 1
    COL_AFFINITY = 2


class BalanceConfig:
    """Places each message that is emitted with it in a grid."""

    def __init__(
        self, row_num: int, col_num: int, affinity_policy: AffinityPolicy = AffinityPolicy.NO_AFFINITY
    ) -> None:
        self._rows = row_num
        self._columns = col_num
        self._policy = AffinityPolicy(affinity_policy)
        self._positions: list[tuple[int, int]] = []

    def set_data_pos(self, data_pos: Sequence[tuple[int, int]]) -> None:
        self._positions = list(data_pos)

    def _lanes(self, messages: int) -> list[int]:
        if len(self._positions) != messages:
            raise DfException(f"there are {messages} messages but {len(self._positions)} positions")
        for row, column in self._positions:
            if not (0 <= row < self._rows and 0 <= column < self._columns):
                raise DfException(f"there is no position {row, column} in {self._rows} by {self._columns}")
        return [
            int((row * self._columns + column, row, column)[self._policy]) for row, column in self._positions
        ]
