"""Replicas as Ray actors. Items stay in Ray's object store, and the scheduler passes references to them."""

import math
import operator
import os
import time
from typing import Any

import ray
from ray.core.generated.gcs_pb2 import ActorTableData

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._family import lead_group
from tensorgraft.flow._json import hint
from tensorgraft.flow._model import ModelFactory
from tensorgraft.flow._options import Options
from tensorgraft.flow._remote import WATCH_SECONDS, LostError, RemoteWorker, Reply, Server, UnplacedError
from tensorgraft.flow._runner import NOTHING, Rows

# Ray would wait for ever for resources that other actors hold.
_PLACING_SECONDS = 120
# For a replacement, behind which requests wait.
_REPLACING_SECONDS = 30
# Ray sends a result that is smaller than a limit to the driver, which passes it on inside its next call. Our
# actors lower that limit from 100 KB to this, which lets a reply through but no item, as each is padded.
_INLINE_BYTES = 1024

_is_inherited = False


def _note_fork() -> None:
    global _is_inherited
    _is_inherited = ray.is_initialized()


os.register_at_fork(after_in_child=_note_fork)


def connect(address: str) -> None:
    if _is_inherited:
        raise InvalidArgumentError(
            "a forked child cannot use its parent's connection to Ray; spawn the child"
        )
    if ray.is_initialized():
        return
    try:
        ray.init(address=address)
    except ConnectionError as error:
        message = f"there is no Ray cluster at '{address}'; run `ray start --head`, or call ray.init() first"
        raise InvalidArgumentError(message) from error


def resolve(item: Any) -> Any:
    """Brings an item to this process."""
    return ray.get(item) if isinstance(item, ray.ObjectRef) else item


def _reserved_threads(options: Options) -> int:
    return math.ceil(options.resources.get("CPU", 0))


def actor_options(options: Options) -> dict[str, Any]:
    """Raises unless some node could hold the actor."""
    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call,unused-ignore]
    resources = dict(options.resources)
    if options.host is not None:
        known = sorted({node["NodeManagerAddress"] for node in nodes})
        nodes = [n for n in nodes if options.host in (n["NodeManagerAddress"], n["NodeManagerHostname"])]
        if not nodes:
            raise InvalidArgumentError(
                f"the Ray cluster has no host '{options.host}', only {', '.join(known)}"
            )
        resources[f"node:{nodes[0]['NodeManagerAddress']}"] = 0.001
    if not any(all(node["Resources"].get(key, 0) >= resources[key] for key in resources) for node in nodes):
        kinds = sorted({key for node in nodes for key in node["Resources"] if not key.startswith("node:")})
        advice = next((f"; {hint(key, kinds)}" for key in options.resources if key not in kinds), "")
        raise InvalidArgumentError(
            f"no node of the Ray cluster has the resources {dict(options.resources)}{advice}"
        )
    variables = {"RAY_max_direct_call_object_size": str(_INLINE_BYTES)}
    # Ray would leave what the host was started with, and otherwise round down.
    if threads := _reserved_threads(options):
        variables["OMP_NUM_THREADS"] = str(threads)
    return {
        "num_cpus": resources.pop("CPU", 0),
        "num_gpus": resources.pop("GPU", 0),
        "memory": resources.pop("memory", None),
        "resources": resources,
        "scheduling_strategy": "SPREAD",
        "runtime_env": {"env_vars": variables},
    }


class _Padded:
    """Unpickles as the item itself."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ((self._item, bytes(_INLINE_BYTES)), 0)


class _Actor:
    def __init__(self, threads: int) -> None:
        lead_group()
        ModelFactory.reserved_threads = threads
        self._server = Server()

    def placed(self) -> None:
        pass

    def start(self, recipe: bytes) -> Reply:
        return self._server.start(recipe)

    def step(self, inputs: int, slots: int, *items: Any) -> tuple[Any, ...]:
        """Each item is an argument or a result of its own, which is what makes Ray move it directly.

        The first result is the reply, with the number of a slot in the place of each item.
        """
        rows = [list(items[start : start + inputs]) for start in range(0, len(items), inputs)]
        reply = self._server.step(rows)
        results: list[Any] = []

        def slot_of(item: Any) -> int | None:
            if item is NOTHING:
                return None
            results.append(_Padded(item))
            return len(results) - 1

        emissions = [(row, [slot_of(item) for item in emitted]) for row, emitted in reply.emissions]
        return Reply(list(emissions), reply.more, reply.failure), *results, *[None] * (slots - len(results))


_RemoteActor: Any = ray.remote(_Actor)


class RayWorker(RemoteWorker):
    _actor_options: dict[str, Any] | None = None

    def _launch(self) -> None:
        patience = _PLACING_SECONDS if self._actor_options is None else _REPLACING_SECONDS
        if self._actor_options is None:
            self._actor_options = actor_options(self._options)
        self._actor = _RemoteActor.options(**self._actor_options).remote(_reserved_threads(self._options))
        self._placed = self._actor.placed.remote()
        self._placing_ends = time.monotonic() + patience
        self._steps: dict[int, Any] = {}

    def _kill(self) -> None:
        if ray.is_initialized():
            ray.kill(self._actor)

    def _has_died(self) -> bool:
        # Ray has no public way to tell without a round trip.
        state = getattr(self._actor, "_get_local_state", lambda: None)()
        return bool(state == ActorTableData.DEAD)

    def _await(self, reference: Any, limit: float | None) -> Any:
        for seconds in self._waits(limit):
            try:
                return ray.get(reference, timeout=seconds)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayActorError as error:
                raise LostError(f"its actor died ({str(error).splitlines()[-1].strip()})") from None

    def _wait_for_place(self) -> None:
        for _ in self._waits(None):
            try:
                actor_options(self._options)
            except InvalidArgumentError as error:
                raise UnplacedError(f"its host has been lost: {error}") from None
            if ray.wait([self._placed], timeout=WATCH_SECONDS)[0]:
                break
            if time.monotonic() > self._placing_ends:
                raise UnplacedError("Ray could not place it, perhaps for want of free resources")
        self._await(self._placed, None)

    def _start(self) -> Reply:
        self._wait_for_place()
        reply: Reply = self._await(self._actor.start.remote(self._recipe), None)
        return reply

    def _step(self, rows: Rows) -> Reply:
        slots = self._options.outputs * (1 if self._options.merge else max(1, len(rows)))
        if slots not in self._steps:
            self._steps[slots] = self._actor.step.options(num_returns=1 + slots)
        step = self._steps[slots]
        first, *results = step.remote(len(rows[0]) if rows else 1, slots, *(i for row in rows for i in row))
        reply: Reply = self._await(first, self._options.timeout)
        return reply._replace(
            emissions=[
                (row, [NOTHING if slot is None else results[slot] for slot in used])
                for row, used in reply.emissions
            ]
        )

    def release(self, deadline: float) -> None:
        self._kill()
