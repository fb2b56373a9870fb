"""Graphs: feeding and fetching, with return codes."""

import dataclasses
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from tensorgraft._settings import as_flag
from tensorgraft.compat.dataflow import _codes, _registry, _state
from tensorgraft.compat.dataflow._codes import DfAbortException, DfException
from tensorgraft.compat.dataflow._deploy import read_deployment
from tensorgraft.compat.dataflow._exceptions import Exceptions
from tensorgraft.compat.dataflow._logger import logger
from tensorgraft.compat.dataflow._messages import FlowFlag, FlowInfo, Packet, Tensor, completed
from tensorgraft.compat.dataflow._nodes import FlowData, FlowOutput, Invoker, ProcessPoint, Scope, Unit
from tensorgraft.compat.dataflow._translate import Translation, walk_back
from tensorgraft.flow import NOTHING, Port, StageError
from tensorgraft.flow._crew import Crew, items_of
from tensorgraft.flow._options import Join, Options, Patience
from tensorgraft.flow._wiring import Wiring

_DEPLOY_OPTION = "ge.experiment.data_flow_deploy_info_path"
_PLACEMENT_OPTION = "tensorgraft.placement"
_OUTPUT_DEPTH = 128


def _seconds(timeout: int) -> float | None:
    return None if timeout == -1 else timeout / 1000


def _refused(message: str, code: int = _codes.BAD_PARAMETER) -> int:
    logger.error("%s", message)
    return code


def _copied(packet: Packet) -> Packet:
    return packet._replace(payload=_registry.copied(packet.payload))


class FlowGraph:
    def __init__(
        self,
        outputs: Sequence[FlowOutput],
        graph_options: Mapping[str, str] | None = None,
        name: str | None = None,
        graphpp_builder_async: bool = False,
    ) -> None:
        self._options = {**_state.options(), **_state.checked_options(graph_options or {})}
        if (
            not isinstance(outputs, list | tuple)
            or not outputs
            or any(type(x) is not FlowOutput for x in outputs)
        ):
            raise DfException(f"outputs must be a list of the outputs of nodes but is {outputs!r}")
        self.name = _state.unique_name(self, name)
        self._outputs = list(outputs)
        self._inputs, self._nodes = walk_back(outputs)
        self._alignment: Patience | None = None
        self._catches = False
        self._takes_ids = False
        self._last_id = 0
        # The inputs that the last transaction has yet to be fed, if it may be.
        self._awaited: set[FlowData] = set()
        self._crew: Crew | None = None
        self._feeding = threading.Lock()
        self._starting = threading.Lock()
        # Outputs that were read by a fetch which then timed out and could not return them.
        self._held: dict[int, Packet] = {}

    def _check_unstarted(self) -> None:
        if self._crew is not None:
            raise DfException(f"graph '{self.name}' has been fed, so its settings are fixed")

    def set_contains_n_mapping_node(self, contains_n_mapping_node: bool) -> "FlowGraph":
        self._check_unstarted()
        self._takes_ids = as_flag("contains_n_mapping_node", contains_n_mapping_node)
        return self

    def set_inputs_align_attrs(
        self, align_max_cache_num: int, align_timeout: int, dropout_when_not_align: bool = False
    ) -> "FlowGraph":
        self._check_unstarted()
        if not 0 <= align_max_cache_num <= 1024 or not (align_timeout == -1 or 1 <= align_timeout <= 600000):
            raise DfException(
                "alignment needs a cache from 0 to 1024 and a timeout of -1 or 1 to 600000, "
                f"not {align_max_cache_num} and {align_timeout}"
            )
        drops = as_flag("dropout_when_not_align", dropout_when_not_align)
        patience = Patience(_seconds(align_timeout), align_max_cache_num, drops)
        self._alignment = patience if align_max_cache_num else None
        return self

    def set_exception_catch(self, enable_exception_catch: bool = False) -> "FlowGraph":
        self._check_unstarted()
        self._catches = as_flag("enable_exception_catch", enable_exception_catch)
        return self

    def _wire(
        self,
        prefix: str,
        options: Options,
        ports: Sequence[Port],
        replicas: Mapping[str, int],
        exceptions: Exceptions | None = None,
    ) -> list[Port]:
        """A nested graph keeps the alignment and the exceptions of the outer one, unless it has its own."""
        if self._alignment is not None:
            options = dataclasses.replace(options, join=Join.PARTIAL, patience=self._alignment)
        if self._catches and options.patience is None:
            raise DfException(f"graph '{self.name}' catches exceptions, which needs set_inputs_align_attrs")
        if self._catches and exceptions is None:
            exceptions = Exceptions()
        inputs = dict(zip(self._inputs, ports))
        translation = Translation(self._nodes, inputs, prefix, options, replicas, exceptions)
        return [translation.port(output) for output in self._outputs]

    def _started(self) -> Crew:
        # In a forked child, a thread that it lacks may hold our locks.
        if self._crew is not None and self._crew.is_inherited():
            raise DfException(
                f"graph '{self.name}' was started before this process was forked; make one here"
            )
        with self._starting:
            if self._crew is None:
                deploy = self._options.get(_DEPLOY_OPTION)
                labels = [node._label() for node in self._nodes]
                replicas, by_turns = read_deployment(deploy, labels) if deploy else ({}, False)
                wiring = Wiring(
                    len(self._inputs),
                    may_ignore_outputs=True,
                    keeps_callers_apart=False,
                    pairs_by_origin=False,
                    patience=self._alignment,
                    copy=_copied,
                )
                options = Options(join=Join.IN_ORDER, by_turns=by_turns)
                outputs = self._wire("", options, wiring.input_ports(), replicas)
                placement = self._options.get(_PLACEMENT_OPTION)
                self._crew = Crew(wiring, outputs, placement, _OUTPUT_DEPTH)
                _state.crews.add(self._crew)
                weakref.finalize(self, self._crew.close)
            return self._crew

    def feed(self, feed_dict: Mapping[FlowData, Any], timeout: int = -1, partial_inputs: bool = False) -> int:
        return self._feed(feed_dict, FlowInfo(), timeout, partial_inputs)

    def feed_data(
        self,
        feed_dict: Mapping[FlowData, Any],
        flow_info: FlowInfo | None = None,
        timeout: int = -1,
        partial_inputs: bool = False,
    ) -> int:
        info = FlowInfo() if flow_info is None else flow_info
        if not isinstance(info, FlowInfo):
            return _refused(f"flow_info must be a FlowInfo but is {info!r}")
        if not feed_dict and info.flow_flags & FlowFlag.DATA_FLOW_FLAG_EOS:
            return self._feed(dict.fromkeys(self._inputs), info, timeout, False)
        try:
            tensors = {
                data: Tensor(x, tensor_desc=getattr(data, "schema", None)) for data, x in feed_dict.items()
            }
        except DfException as error:
            return _refused(error.message, error.error_code)
        return self._feed(tensors, info, timeout, partial_inputs)

    def _feed(self, values: Mapping[FlowData, Any], info: FlowInfo, timeout: int, partial: bool) -> int:
        crew = self._started()
        if crew not in _state.crews:
            return _refused(f"graph '{self.name}' has been finalized", _codes.NOT_INITIALISED)
        if timeout < -1:
            return _refused(f"a timeout must be -1 or more but is {timeout}")
        if (
            not values
            or any(data not in self._inputs for data in values)
            or (not as_flag("partial_inputs", partial) and len(values) < len(self._inputs))
        ):
            return _refused(
                f"graph '{self.name}' must be fed {', '.join(data.name for data in self._inputs)}"
            )
        own_id = info.transaction_id if self._takes_ids else 0
        try:
            # The caller may change what it has fed.
            payloads = {data: _registry.copied(value) for data, value in values.items()}
        except Exception as error:
            return _refused(f"what was fed cannot be copied: {error}")
        if not self._feeding.acquire(timeout=-1 if timeout == -1 else timeout / 1000):
            return _codes.QUEUE_FULL
        try:
            if own_id and own_id < self._last_id:
                return _refused(f"transaction {own_id} cannot follow transaction {self._last_id}")
            info = dataclasses.replace(info, transaction_id=own_id or self._last_id + 1)
            packets = [Packet(payloads[data], info) if data in payloads else NOTHING for data in self._inputs]
            continues = own_id == self._last_id and bool(self._awaited)
            awaited = (self._awaited if continues else set(self._inputs)) - values.keys()
            if not own_id or self._alignment is None:
                awaited = set()
            if not crew.scheduler.feed(packets, _seconds(timeout), continues=continues, more=bool(awaited)):
                return _codes.QUEUE_FULL
            self._last_id, self._awaited = info.transaction_id, awaited
        finally:
            self._feeding.release()
        return _codes.SUCCESS

    def _read(self, output: int | None, timeout: int) -> list[Packet] | int:
        """The next packet of one output or of each, or else a code."""
        scheduler, seconds = self._started().scheduler, _seconds(timeout)
        fetched = scheduler.fetch(seconds) if output is None else scheduler.fetch_one(output, seconds)
        if isinstance(fetched, bool):
            return _codes.NOT_INITIALISED if fetched else _codes.QUEUE_EMPTY
        try:
            items = items_of(fetched)
        except StageError as error:
            cause = error.__cause__
            if not isinstance(cause, DfAbortException):
                logger.error("%s", error)
            code = cause.error_code if isinstance(cause, DfException) else _codes.UDF_FAILED
            return [Packet(None, FlowInfo(), code or _codes.UDF_FAILED)] * len(fetched[1] or self._outputs)
        return completed(items)

    def _gather(self, indexes: Sequence[int] | None, timeout: int, keeps: bool) -> tuple[list[Packet], int]:
        wanted = list(range(len(self._outputs)) if indexes is None else indexes)
        if not wanted or len(set(wanted)) < len(wanted) or not set(wanted) <= set(range(len(self._outputs))):
            return [], _refused(
                f"the indexes must be distinct and under {len(self._outputs)} but are {wanted}"
            )
        if timeout < -1:
            return [], _refused(f"a timeout must be -1 or more but is {timeout}")
        is_aligned = self._alignment is not None and len(wanted) == len(self._outputs) and not self._held
        code = _codes.SUCCESS
        while not code and (missing := [index for index in wanted if index not in self._held]):
            read = self._read(None if is_aligned else missing[0], timeout)
            if isinstance(read, int):
                code = read
            else:
                self._held.update(enumerate(read) if is_aligned else zip(missing[:1], read))
        if code and keeps:
            return [], code
        packets = [self._held.pop(index) for index in wanted if index in self._held]
        failed = next((packet.code for packet in packets if packet.code), None)
        return (packets, code) if failed is None else ([], failed)

    def fetch(self, indexes: Sequence[int] | None = None, timeout: int = -1) -> tuple[list[Any], int]:
        packets, code = self._gather(indexes, timeout, keeps=False)
        return [packet.payload for packet in packets], code

    def fetch_data(
        self, indexes: Sequence[int] | None = None, timeout: int = -1
    ) -> tuple[list[Tensor], FlowInfo, int]:
        packets, code = self._gather(indexes, timeout, keeps=True)
        if code:
            return [], FlowInfo(), code
        info = dataclasses.replace(packets[0].info)
        if any(packet.ends_stream() for packet in packets):
            return [], info, _codes.END_OF_SEQUENCE
        if not all(isinstance(packet.payload, Tensor) for packet in packets):
            return [], info, _refused("an output is not a Tensor; use fetch, not fetch_data")
        return [packet.payload for packet in packets], info, code


class FlowGraphProcessPoint(ProcessPoint):
    def __init__(self, flow_graph: FlowGraph, compile_config_path: str = "", name: str | None = None) -> None:
        if not isinstance(flow_graph, FlowGraph):
            raise DfException(f"a {type(flow_graph).__name__} is not a FlowGraph")
        super().__init__(name)
        self._graph = flow_graph
        self.compile_config_path = compile_config_path

    def _units(self, scope: Scope) -> list[Unit]:
        graph = self._graph

        def wire(name: str, options: Options, ports: tuple[Port, ...]) -> list[Port]:
            return graph._wire(f"{name}/", options, ports, {}, scope.exceptions)

        return [Unit("", range(len(graph._inputs)), range(len(graph._outputs)), wire)]

    def _invoker(self) -> Invoker:
        # Each caller has a running graph of its own, so it can get no other's results.
        graph = FlowGraph(self._graph._outputs)
        graph._options = {}
        graph._alignment = self._graph._alignment
        graph._catches = self._graph._catches

        def invoke(packets: list[Packet], timeout: int) -> list[Packet]:
            if len(packets) != len(graph._inputs):
                raise DfException(f"the graph has {len(graph._inputs)} inputs but was given {len(packets)}")
            values = {data: packet.payload for data, packet in zip(graph._inputs, packets)}
            code = graph._feed(values, packets[0].info, timeout, False)
            results, code = ([], code) if code else graph._gather(None, timeout, keeps=False)
            # What is late, or surplus, must not answer the next call.
            graph._started().cancel(None)
            if code:
                raise DfException(f"graph '{self._graph.name}' gave no result", code)
            return results

        return invoke
