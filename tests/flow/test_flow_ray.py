import os
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from flow_deadline import deadline, is_running, wait_until  # noqa: F401
from pipeline_sample import LIBRARIES, check_sample

import tensorgraft as tg
from ray_cluster import SECOND_HOST, ray_cluster
from tensorgraft import flow


@pytest.fixture(scope="module")
def on_ray():
    # Hosts often set this, and Ray then passes it on whatever an actor reserves.
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="3"), ray_cluster() as address:
        yield lambda **stages: {"ray_address": address, "default": {"where": "ray"}, "stages": stages}


def test_data_goes_from_host_to_host_and_not_through_the_driver(on_ray, monkeypatch):
    import ray

    @flow.stage(outputs=2)
    def make(count):
        for index in range(count):
            yield np.full(200_000, index), ray.util.get_node_ip_address()

    @flow.stage(batch=2)
    def total(arrays, hosts):
        return [
            (int(array.sum()), host, ray.util.get_node_ip_address()) for array, host in zip(arrays, hosts)
        ]

    got = []
    get = ray.get
    monkeypatch.setattr(ray, "get", lambda *args, **kwargs: got.append(item := get(*args, **kwargs)) or item)
    placement = on_ray(
        make={"resources": {"head": 1}}, total={"host": SECOND_HOST, "replicas": 2}, list={"where": "thread"}
    )
    here = flow.stage(lambda item: list(item), name="list")
    with flow.Pipeline(lambda count: here(total(*make(count))), placement=placement) as pipeline:
        results = list(pipeline.map([2, 0, 3]))
    assert results == [[200_000 * index, "127.0.0.1", SECOND_HOST] for index in (0, 1, 0, 1, 2)]
    assert got and not any(isinstance(item, np.ndarray) for item in got)


def test_small_items_stay_out_of_the_driver_too(on_ray, monkeypatch):
    import ray

    from tensorgraft.flow._ray import RayWorker

    passed = []
    step = RayWorker._step
    monkeypatch.setattr(RayWorker, "_step", lambda self, rows: passed.append(rows[0][0]) or step(self, rows))
    with flow.Pipeline(lambda x: flow.stage(repr)(flow.stage(abs)(x)), placement=on_ray()) as pipeline:
        assert list(pipeline.map([-3])) == ["3"]
        # An object that Ray has sent inside a message lies in no node's store.
        assert ray.experimental.get_object_locations([passed[1]])[passed[1]]["node_ids"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_pipeline_sample(on_ray, tmp_path, library):
    check_sample(
        tmp_path, library, on_ray(conv_model={"host": SECOND_HOST}, pb_node={"resources": {"head": 1}})
    )


def test_failures_and_a_killed_actor(on_ray):
    @flow.stage
    def act(order):
        if order == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        return {"pid": os.getpid()}[order]

    with flow.Pipeline(act, placement=on_ray()) as pipeline:
        first, wrong, killed, second = pipeline.map(["pid", "?", "die", "pid"], return_errors=True)
        os.kill(second, signal.SIGKILL)
        wait_until(pipeline._crew._workers[0]._has_died)
        (third,) = pipeline.map(["pid"])
    assert isinstance(wrong.__cause__, KeyError) and "[order]" in str(wrong)
    assert "'act' failed on request 3: its actor died" in str(killed)
    assert len({first, second, third}) == 3
    wait_until(lambda: not os.path.exists(f"/proc/{third}"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": "nowhere"}, "no host 'nowhere'"),
        ({"resources": {"GPU": 1}}, "no node of the Ray cluster has"),
    ],
)
def test_an_impossible_place_is_refused(on_ray, settings, message):
    with pytest.raises(tg.InvalidArgumentError, match=f"stage 'abs': .*{message}"):
        flow.Pipeline(flow.stage(abs), placement=on_ray(abs=settings))


def test_an_actor_takes_its_subprocesses_with_it(on_ray):
    @flow.stage
    def start(_):
        shell = subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE)
        return os.getpid(), int(shell.stdout.readline())

    with flow.Pipeline(start, placement=on_ray()) as pipeline:
        ((actor, first),) = pipeline.map([0])
        os.kill(actor, signal.SIGKILL)
        wait_until(lambda: not is_running(first) and pipeline._crew._workers[0]._has_died())
        ((_, second),) = pipeline.map([0])
    wait_until(lambda: not is_running(second))


def test_a_stage_gets_the_threads_that_it_reserved(on_ray):
    from tensorgraft.flow._model import ModelFactory

    @flow.stage
    def threads(model):
        return os.environ["OMP_NUM_THREADS"], ModelFactory(model).session().threads

    b = tg.Builder("negate")
    b.output("y", -b.input("x", "float32", [1]))
    with flow.Pipeline(threads, placement=on_ray(threads={"resources": {"CPU": 1}})) as pipeline:
        assert list(pipeline.map([b.graph])) == [("1", 1)]


def test_a_lost_host_fails_each_pending_request(on_ray):
    """It comes last, as the cluster is a host short after it."""

    @flow.stage
    def act(seconds):
        time.sleep(seconds)
        return os.getppid()

    with flow.Pipeline(act, placement=on_ray(act={"host": SECOND_HOST})) as pipeline:
        (raylet,) = pipeline.map([0])
        assert b"raylet" in Path(f"/proc/{raylet}/cmdline").read_bytes()
        requests = [pipeline.feed(600) for _ in range(20)]
        os.kill(raylet, signal.SIGKILL)
        for request in requests:
            with pytest.raises(flow.StageError, match=f"'act' failed on request {request}"):
                pipeline.fetch()
