"""Replicas as Ray actors. Items stay in Ray's object store, and the scheduler passes references to them."""

import operator
from typing import Any

import ray
from ray.core.generated.gcs_pb2 import ActorTableData

from tensorgraft._errors import InvalidArgumentError
from tensorgraft.flow._options import Options
from tensorgraft.flow._remote import LostError, RemoteWorker, Reply, Server
from tensorgraft.flow._runner import NOTHING, Rows

# Ray would wait for ever for resources that other actors hold.
_PLACING_SECONDS = 120
# Ray sends a result that is smaller than a limit to the driver, which passes it on inside its next call. Our
# actors lower that limit from 100 KB to this, which lets a reply through but no item, as each is padded.
_INLINE_BYTES = 1024


def connect(address: str) -> None:
    if ray.is_initialized():
        return
    try:
        ray.init(address=address)
    except ConnectionError as error:
        message = f"there is no Ray cluster at '{address}'; run `ray start --head`, or call ray.init() first"
        raise InvalidArgumentError(message) from error


def resolve(items: list[Any]) -> list[Any]:
    """Brings items to this process."""
    return [ray.get(item) if isinstance(item, ray.ObjectRef) else item for item in items]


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
        raise InvalidArgumentError(f"no node of the Ray cluster has the resources {dict(options.resources)}")
    return {
        "num_cpus": resources.pop("CPU", 0),
        "num_gpus": resources.pop("GPU", 0),
        "memory": resources.pop("memory", None),
        "resources": resources,
        "scheduling_strategy": "SPREAD",
        "runtime_env": {"env_vars": {"RAY_max_direct_call_object_size": str(_INLINE_BYTES)}},
    }


class _Padded:
    """Unpickles as the item itself."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ((self._item, bytes(_INLINE_BYTES)), 0)


class _Actor:
    def __init__(self) -> None:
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
        if self._actor_options is None:
            self._actor_options = actor_options(self._options)
        self._actor = _RemoteActor.options(**self._actor_options).remote()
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

    def _start(self) -> Reply:
        try:
            self._await(self._actor.placed.remote(), _PLACING_SECONDS)
        except LostError as error:
            raise LostError(f"Ray could not place it, perhaps for want of free resources: {error}") from None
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
