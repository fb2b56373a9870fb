import math
from dataclasses import dataclass, fields

from tensorgraft._errors import InvalidArgumentError

# A client that sends or takes nothing for so long, in the middle of a request, is cut off.
SILENT_SECONDS = 20.0
HEAD_BYTES = 64 << 10


@dataclass(frozen=True)
class Limits:
    """What requests may take. Past a size the answer is 413, past the queue 429, and past the time 503."""

    body_bytes: int = 32_000_000
    """The size of one request's body. The requests under way may together have 16 times as much."""
    tensor_bytes: int = 256_000_000
    """The size of each input tensor, and of the outputs together."""
    memory_bytes: int = 2_000_000_000
    """The size of the intermediate values in one run of an ordinary model."""
    queue: int = 256
    """How many requests may be under way, whether they are being read, waiting or running."""
    timeout: float = 300
    """Seconds from a request's first byte to its answer's last."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | float) or not 0 < value < math.inf:
                raise InvalidArgumentError(f"the limit {field.name} must be above 0 but is {value!r}")
