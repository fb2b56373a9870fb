"""What can run a model here."""

from dataclasses import dataclass

from tensorgraft import _native


@dataclass(frozen=True)
class DeviceInfo:
    """The CPU or a GPU, as `devices` lists it."""

    name: str
    """As `device=` takes it, such as "cuda:0". If a kind has no device at all, just "cuda"."""
    model: str
    """The name that its maker gives it."""
    memory_bytes: int
    """The size of its memory."""
    problem: str | None
    """Why it cannot be used and how to fix that, or None if it can."""

    @property
    def is_usable(self) -> bool:
        """Whether a Session can run on it."""
        return self.problem is None


def devices() -> list[DeviceInfo]:
    """The CPU, and then each GPU. This starts the GPUs' drivers, which cannot be used after a fork."""
    listed = _native.list_devices()
    return [DeviceInfo(name, model, memory, problem or None) for name, model, memory, problem in listed]
