from typing import NamedTuple


class NearMiss(NamedTuple):
    """A place where a pass found its pattern and still had to leave the graph alone."""

    pass_name: str
    node: str
    """The path of the pattern's last node."""
    reason: str
