"""What Prometheus is told. No label comes from a request."""

from collections.abc import Callable, Iterator

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tensorgraft.serve._served import Served
from tensorgraft.serve._tensor_models import PipelineModel, PlainModel

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class _ModelCollector(Collector):
    def __init__(self, current: Callable[[], Served]) -> None:
        self._current = current

    def collect(self) -> Iterator[Metric]:
        served = self._current()
        yield GaugeMetricFamily("tensorgraft_model_version", "It rises with each reload", served.version)
        if isinstance(served.tensors, PlainModel):
            stats = served.tensors.session.stats()
            yield CounterMetricFamily("tensorgraft_batches", "Runs of the model", stats.batches)
            yield CounterMetricFamily(
                "tensorgraft_batched_requests", "Requests in those runs", stats.requests
            )
        if isinstance(served.tensors, PipelineModel):
            busy = CounterMetricFamily("tensorgraft_stage_busy_seconds", "Time in a stage", labels=["stage"])
            queued = GaugeMetricFamily("tensorgraft_stage_queued", "Items at a stage", labels=["stage"])
            for stage in served.tensors.pipeline.stats():
                busy.add_metric([stage.name], stage.busy_seconds)
                queued.add_metric([stage.name], stage.queued)
            yield from (busy, queued)


class Metrics:
    def __init__(self, current: Callable[[], Served], under_way: Callable[[], int]) -> None:
        registry = self._registry = CollectorRegistry()
        self._requests = Counter(
            "tensorgraft_requests", "Requests that have ended", ["endpoint", "status"], registry=registry
        )
        self._seconds = Histogram(
            "tensorgraft_request_seconds",
            "The time to answer",
            ["endpoint"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.tokens = Counter("tensorgraft_tokens", "Tokens read and written", ["kind"], registry=registry)
        self.reloads = Counter("tensorgraft_reloads", "Attempts to reload", ["outcome"], registry=registry)
        Gauge("tensorgraft_requests_under_way", "Requests in the queue", registry=registry).set_function(
            under_way
        )
        ProcessCollector(registry=registry)
        registry.register(_ModelCollector(current))

    def count(self, endpoint: str, status: int, seconds: float) -> None:
        self._requests.labels(endpoint, status).inc()
        if status == 200:
            self._seconds.labels(endpoint).observe(seconds)

    def text(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)
