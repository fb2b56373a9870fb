"""Measures pipelines: the cost of a hop, the rate of waiting stages, and memory over a million requests."""

import argparse
import itertools
import queue
import resource
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from ray_cluster import ray_cluster
from tensorgraft import flow

STAGES = 4


def microseconds_a_hop(items: range, run: Callable[[range], Any]) -> float:
    start = time.perf_counter()
    run(items)
    return (time.perf_counter() - start) / len(items) / (STAGES + 1) * 1e6


def measure(requests: int, stream: Callable[[range], Any], alone: Callable[[range], Any]) -> list[float]:
    """A hop in a stream, for one request at a time, and for a request that finds the stages idle."""

    def after_a_pause() -> float:
        time.sleep(0.001)
        return microseconds_a_hop(range(1), alone)

    stream(range(requests // 10))
    return [
        microseconds_a_hop(range(requests), stream),
        microseconds_a_hop(range(requests // 5), alone),
        statistics.mean(after_a_pause() for _ in range(min(300, requests // 5))),
    ]


def show(name: str, *hops: float) -> None:
    print(f"{name:22}" + "".join(f"{hop:12.1f}" for hop in hops), flush=True)


def pipeline_hops(requests: int, placement: dict[str, Any]) -> list[float]:
    same = flow.stage(lambda x: x)

    def wire(port: flow.Port) -> flow.Port:
        for _ in range(STAGES):
            port = same(port)
        return port

    with flow.Pipeline(wire, placement=placement) as pipeline:
        return measure(
            requests,
            lambda items: list(pipeline.map(items)),
            lambda items: [(pipeline.feed(x), pipeline.fetch()) for x in items],
        )


def queue_hops(requests: int) -> list[float]:
    queues: list[queue.Queue[int]] = [queue.Queue(64) for _ in range(STAGES + 1)]

    def relay(source: queue.Queue[int], target: queue.Queue[int]) -> None:
        while True:
            target.put(source.get())

    def feed(items: range) -> None:
        for item in items:
            queues[0].put(item)

    def stream(items: range) -> None:
        threading.Thread(target=feed, args=(items,)).start()
        for _ in items:
            queues[-1].get()

    def alone(items: range) -> None:
        for item in items:
            queues[0].put(item)
            queues[-1].get()

    for ends in itertools.pairwise(queues):
        threading.Thread(target=relay, args=ends, daemon=True).start()
    return measure(requests, stream, alone)


def actor_hops(requests: int) -> list[float]:
    import ray

    class Same:
        def call(self, item: int) -> int:
            return item

    remote: Any = ray.remote(Same)
    actors = [remote.options(num_cpus=0, scheduling_strategy="SPREAD").remote() for _ in range(STAGES)]

    def submit(item: Any) -> Any:
        for actor in actors:
            item = actor.call.remote(item)
        return item

    return measure(
        requests,
        lambda items: ray.get([submit(item) for item in items]),
        lambda items: [ray.get(submit(item)) for item in items],
    )


def hops(cpp: str) -> None:
    print(f"\n{'microseconds a hop':22}{'in a stream':>12}{'alone':>12}{'from idle':>12}")
    show("C++ stages", *map(float, subprocess.check_output([cpp]).split()))
    show("Python stages", *pipeline_hops(20000, {}))
    show("queue.Queue", *queue_hops(20000))
    show("Python processes", *pipeline_hops(2000, {"default": {"where": "process"}}))


def ray_hops() -> None:
    with ray_cluster() as address:
        show("Stages on Ray", *pipeline_hops(300, {"ray_address": address, "default": {"where": "ray"}}))
        show("Ray's own actors", *actor_hops(300))


def rate() -> None:
    def waiting(seconds: float, replicas: int = 1) -> Any:
        return flow.stage(lambda _: time.sleep(seconds), name=f"wait {seconds * 1e3:g} ms", replicas=replicas)

    requests, slowest = 400, 0.005
    with flow.Pipeline(lambda x: waiting(0.012, 3)(waiting(slowest)(waiting(0.002)(x)))) as pipeline:
        start = time.perf_counter()
        list(pipeline.map(range(requests)))
        share = requests * slowest / (time.perf_counter() - start)
        print(f"\nWaiting stages reach {share:.1%} of the slowest one's rate.\n{pipeline.report()}")


def memory() -> None:
    requests = 1_000_000
    pad = flow.stage(lambda index: (index, bytes(1000)), replicas=2)
    peaks = []
    count = 0
    with flow.Pipeline(lambda x: flow.stage(lambda item: item[0])(pad(x))) as pipeline:

        def feed() -> None:
            for index in range(requests):
                pipeline.feed(index)
            pipeline.finish()

        threading.Thread(target=feed, daemon=True).start()
        for index in pipeline:
            assert index == count, f"request {index} came in the place of {count}"
            count += 1
            if count % 1000 == 0:
                time.sleep(0.002)
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    assert count == requests, f"only {count} requests came"
    print(f"\n{count} requests came in order to a slow consumer.")
    print(f"Peak memory was {peaks[9]:.1f} MB after 10000, and {peaks[-1]:.1f} MB at the end.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpp", default="build/flow_hops", help="the program that times C++ stages")
    parser.add_argument("--only", choices=["hops", "ray", "rate", "memory"])
    arguments = parser.parse_args()
    # Memory goes first, as its peak would be hidden by those of the others.
    parts = {"memory": memory, "rate": rate, "hops": lambda: hops(arguments.cpp), "ray": ray_hops}
    for name, part in parts.items():
        if arguments.only in (None, name):
            part()


if __name__ == "__main__":
    main()
