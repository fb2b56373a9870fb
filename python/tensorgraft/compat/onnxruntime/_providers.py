"""Devices and execution providers. There is one of each."""

import warnings
from collections.abc import Sequence
from typing import Any

import tensorgraft as tg

CPU_PROVIDER = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, dict[str, Any]]] | None
ProviderOptions = Sequence[dict[str, Any]] | None


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def check_providers(providers: Providers, options: ProviderOptions) -> None:
    """Providers are preferences: as in ONNX Runtime, one that is not there warns, and the CPU stands in."""
    if isinstance(providers, str):
        raise tg.InvalidArgumentError(f"providers must be a list, such as [{providers!r}]")
    if providers and options is not None and len(options) != len(providers):
        raise tg.InvalidArgumentError(
            f"there are {len(providers)} providers but {len(options)} provider_options"
        )
    for provider in providers or []:
        name = provider[0] if isinstance(provider, tuple) and provider else provider
        if not isinstance(name, str):
            raise tg.InvalidArgumentError(
                f"a provider must be a name or a (name, options) pair, not {provider!r}"
            )
        if name != CPU_PROVIDER:
            warnings.warn(f"{name} is not available in TensorGraft; using {CPU_PROVIDER}", stacklevel=3)


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise tg.UnsupportedError(f"the device must be 'cpu' but is {device_type!r}")
