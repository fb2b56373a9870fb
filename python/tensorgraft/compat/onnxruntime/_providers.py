"""Execution providers: the CPU's and CUDA's."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorgraft as tg
from tensorgraft import _native
from tensorgraft._settings import as_flag, refuse_misspelt

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"

Providers = Sequence[str | tuple[str, dict[str, Any]]] | None
ProviderOptions = Sequence[dict[str, Any]] | None


@dataclass(frozen=True)
class Choice:
    """What a list of providers comes to."""

    device: str = "cpu"
    allows_tf32: bool = False
    follows_user_stream: bool = False
    cuda_options: dict[str, str] = field(default_factory=dict)

    def options_by_provider(self) -> dict[str, dict[str, str]]:
        cuda = {} if self.device == "cpu" else {CUDA_PROVIDER: dict(self.cuda_options)}
        return cuda | {CPU_PROVIDER: {}}


def get_available_providers() -> list[str]:
    try:
        _native.open_device("cuda")
    except tg.Error:
        return [CPU_PROVIDER]
    return get_all_providers()


def get_all_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    return "GPU" if CUDA_PROVIDER in get_available_providers() else "CPU"


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Accepted; TensorGraft finds NVIDIA's wheels by itself."""


def _named(providers: Providers, options: ProviderOptions) -> dict[str, dict[str, Any]]:
    if isinstance(providers, str):
        providers = [providers]
    if isinstance(options, dict):
        options = [options] if options else None
    if providers and options and len(options) != len(providers):
        raise tg.InvalidArgumentError(
            f"there are {len(providers)} providers but {len(options)} provider_options"
        )
    named: dict[str, dict[str, Any]] = {}
    for index, provider in enumerate(providers or []):
        given = (options[index] if options else None) or {}
        pair = provider if isinstance(provider, tuple | list) else (provider, given)
        if len(pair) != 2 or not isinstance(pair[0], str) or not isinstance(pair[1], dict):
            raise tg.InvalidArgumentError(
                f"a provider must be a name or a (name, options) pair, not {provider!r}"
            )
        named.setdefault(*pair)
    return named


def _cuda_choice(options: dict[str, Any]) -> Choice:
    refuse_misspelt("provider option", options, ["device_id", "use_tf32", "user_compute_stream"], 0.9)
    given = {"device_id": "0", "use_tf32": "0"} | {key: str(value) for key, value in options.items()}
    return Choice(
        f"cuda:{given['device_id']}",
        as_flag("use_tf32", given["use_tf32"]),
        "user_compute_stream" in given,
        given,
    )


def choose(providers: Providers, options: ProviderOptions) -> Choice:
    """Providers are preferences, and one that is passed over warns. The CPU stands in for CUDA only if it is
    listed too.
    """
    named = _named(providers, options)
    choice = Choice()
    passed_over = []
    for name, settings in named.items():
        if name == CPU_PROVIDER:
            break
        if name != CUDA_PROVIDER:
            passed_over.append(f"{name} is not available in TensorGraft")
            continue
        wanted = _cuda_choice(settings)
        try:
            _native.open_device(wanted.device)
        except tg.UnsupportedError as error:
            if CPU_PROVIDER not in named:
                remedy = f"to allow the CPU instead, list {CPU_PROVIDER} too"
                raise tg.UnsupportedError(f"{name}: {error}; {remedy}") from None
            passed_over.append(f"{name}: {error}")
            continue
        choice = wanted
        break
    for reason in passed_over:
        warnings.warn(f"{reason}; using {next(iter(choice.options_by_provider()))}", stacklevel=3)
    return choice


def device_named(device_type: str, device_id: int) -> str:
    if device_type not in ("cpu", "cuda"):
        raise tg.UnsupportedError(f"the device must be 'cpu' or 'cuda' but is {device_type!r}")
    return "cpu" if device_type == "cpu" else f"cuda:{device_id}"
