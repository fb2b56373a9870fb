"""InferenceSession."""

import difflib
import os
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

import tensorgraft as tg
from tensorgraft import _native
from tensorgraft._settings import as_flag

from ._binding import IOBinding
from ._environment import settings, warn_of_unseeded_nodes
from ._feeds import FeedRules
from ._options import GraphOptimizationLevel, RunOptions, SessionOptions
from ._profiling import Trace
from ._providers import Choice, ProviderOptions, Providers, choose
from ._values import NodeArg, OrtValue, moved, node_arg, refined, unwrapped, with_map_type


def _check_keywords(keywords: dict[str, Any]) -> None:
    if as_flag("read_config_from_model", keywords.get("read_config_from_model")):
        raise tg.UnsupportedError("TensorGraft does not support the argument read_config_from_model")
    for keyword in sorted(
        keywords.keys() - {"disabled_optimizers", "enable_fallback", "read_config_from_model"}
    ):
        near = difflib.get_close_matches(keyword, ["sess_options", "providers", "provider_options"], 1)
        hint = f"; the nearest is '{near[0]}'" if near else ""
        warnings.warn(
            f"there is no argument '{keyword}', so it is ignored, as in ONNX Runtime{hint}", stacklevel=3
        )


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A model, from a path or bytes, made ready to run on the tuned engine."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        _check_keywords(kwargs)
        self._options = sess_options or SessionOptions()
        if not isinstance(self._options, SessionOptions):
            raise tg.InvalidArgumentError(
                f"sess_options must be this module's SessionOptions, not {sess_options!r}"
            )
        self._options._check()
        choice = choose(providers, provider_options)
        is_profiled = as_flag("enable_profiling", self._options.enable_profiling)
        self._trace = Trace(self._options.profile_file_prefix) if is_profiled else None
        if self._trace is not None:
            weakref.finalize(self, self._trace.close)
        start = time.perf_counter()
        # Optimum and others read these two.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._model_bytes = path_or_bytes if self._model_path is None else None
        is_edited = bool(self._options._initializers or self._options.optimized_model_filepath)
        graph = tg.load(path_or_bytes, mapped=not is_edited)
        self._metadata = ModelMetadata(**graph._metadata())
        warn_of_unseeded_nodes(graph)
        if is_edited:
            self._apply_options(graph)
        # The Session must not depend on a mapped file.
        self._compile(graph if is_edited or self._model_path is None else self._model_path, choice)
        # Scripts ask for these at every run, so they are made once.
        fixed = self._options._fixed_sizes
        inputs = self._session.inputs
        self._inputs = [node_arg(info, fixed) for info in inputs if not info.has_default]
        self._initializers = [node_arg(info, fixed) for info in inputs if info.has_default]
        sizes = {size for info in inputs for size in info.shape or () if isinstance(size, str)}
        self._outputs = [node_arg(refined(info, graph, sizes), fixed) for info in self._session.outputs]
        self._feed_rules = FeedRules(inputs)
        self._output_names = [output.name for output in self._outputs]
        self._fixed_axes = [
            (info.name, axis, fixed[size])
            for info in inputs
            for axis, size in enumerate(() if info.is_sequence else info.shape or ())
            if isinstance(size, str) and size in fixed
        ]
        maps = graph._map_types()
        for args in (self._inputs, self._outputs):
            args[:] = [with_map_type(arg, maps) for arg in args]
        # Scripts read these in place of the methods.
        self._inputs_meta, self._outputs_meta = self._inputs, self._outputs
        self._model_meta, self._sess_options = self._metadata, self._options
        # It starts threads only when it is used.
        self._background = ThreadPoolExecutor(self._session.threads, "tensorgraft")
        if self._trace is not None:
            self._trace.add("session_initialization", start)

    def _apply_options(self, graph: tg.Graph) -> None:
        if self._options._initializers:
            for value in graph.values():
                if (
                    value.name in self._options._initializers
                    and value.producer is None
                    and value.body == graph.body
                ):
                    graph.replace_weight(value, self._options._initializers[value.name].numpy())
        if path := self._options.optimized_model_filepath:
            saved = graph.copy()
            if self._options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL:
                tg.optimize(saved)
            saved.save(path)

    def _session_of(self, source: Any, choice: Choice) -> tg.Session:
        has_own = self._options.use_per_session_threads or settings.threads == 0
        return tg.Session(
            source,
            threads=max(self._options.intra_op_num_threads if has_own else settings.threads, 0),
            device=choice.device,
            precision="tf32" if choice.allows_tf32 else "f32",
        )

    def _compile(self, source: Any, choice: Choice) -> None:
        self._session = self._session_of(source, choice)
        self._by_ranks: dict[object, tg.Session] = {}
        self._choice = choice
        # insightface prints these for every session.
        self._provider_options = choice.options_by_provider()
        self._providers = list(self._provider_options)

    def _session_for(self, feeds: Mapping[str, Any]) -> tg.Session:
        """The usual one, unless a scalar input is fed a tensor with axes."""
        ranks = self._feed_rules.ranks_of_scalars(feeds)
        if not ranks:
            return self._session
        session = self._by_ranks.get(ranks)
        if session is None:
            graph = self._session._graph().copy()
            for name, rank in ranks:
                graph.declare(name, np.dtype(graph.value(name).dtype), [None] * rank)
            session = self._session_of(graph, self._choice)
            self._by_ranks = {ranks: session}
        return session

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them."""
        return self._run(output_names, input_feed, run_options, keep_on_device=False)

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None,
        keep_on_device: bool,
    ) -> list[Any]:
        if run_options is not None and run_options.terminate:
            raise tg.InterruptedRunError("the run was not started, as its terminate flag is set")
        session = self._session
        if isinstance(input_feed, dict | Mapping):
            input_feed = {name: self._feed_from(name, value) for name, value in input_feed.items()}
            self._check_fixed_axes(input_feed)
            session = self._session_for(input_feed)
        stop = None if run_options is None else run_options._stop
        if self._choice.follows_user_stream:
            _native.synchronize(self._choice.device)
        if self._trace is not None and self._trace.is_open:
            start = time.perf_counter()
            results, steps = session._run_profiled(input_feed, output_names, stop)
            self._trace.add("model_run", start, steps)
        else:
            results = session._run_until(input_feed, output_names, stop, None, keep_on_device)
        return [results[name] for name in output_names or self._output_names]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread calls `callback(outputs, user_data, error)`; "" is no error."""
        names, feeds = list(output_names or []), dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(names, feeds, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or type(error).__name__
            try:
                callback(outputs, user_data, message)
            except Exception as error:
                # Nobody waits for this thread's result, so the failure would go unseen.
                sys.excepthook(type(error), error, error.__traceback__)

        self._background.submit(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(result) for result in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._buffers:
            raise tg.InvalidArgumentError("no output is bound; call bind_output first")
        stay = self._choice.device != "cpu" and iobinding._wants_results_on(self._choice.device)
        iobinding._deliver(self._run(list(iobinding._buffers), iobinding._inputs, run_options, stay))

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no initializer behind them."""
        return list(self._inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._initializers)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._choice.options_by_provider()

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        choice = choose(providers, provider_options)
        if choice != self._choice:
            self._compile(self._session._graph(), choice)

    def enable_fallback(self) -> None:
        """Accepted; a run that fails is never repeated on another provider."""

    def disable_fallback(self) -> None:
        """Accepted; a run that fails is never repeated on another provider."""

    def end_profiling(self) -> str:
        """Writes the profile and returns its path, which is empty if none is being made."""
        return "" if self._trace is None else self._trace.close()

    def get_profiling_start_time_ns(self) -> int:
        return 0 if self._trace is None else self._trace.start_ns

    def run_with_ortvaluevector(self, *arguments: object) -> NoReturn:
        raise tg.UnsupportedError(
            "TensorGraft does not support run_with_ortvaluevector; use run_with_ort_values"
        )

    def _feed_from(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value
        held = self._feed_rules.typed(name, unwrapped(value))
        is_elsewhere = isinstance(held, tg.DeviceTensor) and held.device != self._choice.device
        return moved(held, self._choice.device) if is_elsewhere else held

    def _check_fixed_axes(self, feeds: Mapping[str, Any]) -> None:
        for name, axis, size in self._fixed_axes:
            shape = np.shape(feeds.get(name, 0))
            if axis < len(shape) and shape[axis] != size:
                raise tg.InvalidArgumentError(
                    f"input '{name}' has shape {list(shape)}, but the options fix axis {axis} at {size}"
                )
