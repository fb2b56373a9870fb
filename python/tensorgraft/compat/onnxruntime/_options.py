"""SessionOptions and RunOptions."""

import enum
from dataclasses import dataclass, field
from typing import NoReturn

import tensorgraft as tg
from tensorgraft._native import StopFlag
from tensorgraft._settings import as_flag, refuse_misspelt

from ._values import OrtValue


class _Named(enum.IntEnum):
    """Prints its name, as pybind11's enumerations do."""

    __str__ = enum.Enum.__str__


class GraphOptimizationLevel(_Named):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Named):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Named):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


_OFF = ("0", "false", "False")
# The configuration entries that do more than tune, each with the values that ask for nothing.
_MEANINGFUL_ENTRIES = {
    "ep.context_enable": _OFF,
    "session.collect_node_memory_stats_to_file": ("",),
    "session.compile_only": _OFF,
    "session.disable_cpu_ep_fallback": _OFF,
    "session.enable_profiling": _OFF,
    "session.load_model_format": ("", "ONNX"),
    "session.model_external_initializers_file_folder_path": ("",),
    "session.optimized_model_filepath": ("",),
    "session.strict_shape_type_inference": _OFF,
}


def _refuse(what: str) -> NoReturn:
    raise tg.UnsupportedError(f"TensorGraft does not support {what}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration entry '{key}'")
    return entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions:
    """The threads, profiling and `optimized_model_filepath` are honoured. Most fields change nothing."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _fixed_sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        # ONNX Runtime's many keys are much alike, so only a letter or two may differ.
        refuse_misspelt("configuration entry", [key], _MEANINGFUL_ENTRIES, likeness=0.93)
        if value not in _MEANINGFUL_ENTRIES.get(key, (value,)):
            _refuse(f"the configuration entry {key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._fixed_sizes[name] = size

    def has_providers(self) -> bool:
        return False

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> NoReturn:
        _refuse("overriding a dimension by its denotation; use add_free_dimension_override_by_name")

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """The value takes the place of the model's initializer of that name, if it has one."""
        if not isinstance(value, OrtValue):
            raise tg.InvalidArgumentError(
                f"initializer '{name}' must be an OrtValue, not {type(value).__name__}"
            )
        if name in self._initializers:
            raise tg.InvalidArgumentError(f"initializer '{name}' has been added already")
        self._initializers[name] = value

    def add_external_initializers(self, names: object, values: object) -> NoReturn:
        _refuse("add_external_initializers; keep the data file beside the model")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse("ONNX Runtime's libraries of custom operators")

    def _check(self) -> None:
        if str(self.optimized_model_filepath).endswith(".ort"):
            _refuse("the .ort format; end optimized_model_filepath with .onnx")


@dataclass(slots=True, eq=False)
class RunOptions:
    """Setting `terminate`, from any thread, stops the runs that were given these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _stop: StopFlag = field(default_factory=StopFlag, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        return self._stop.raised

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.raised = as_flag("terminate", value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        _refuse("LoRA adapters")
