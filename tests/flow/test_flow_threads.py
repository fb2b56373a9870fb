import dataclasses
import gc
import itertools
import json
import threading
import weakref

import numpy as np
import onnx.parser
import pytest
from flow_deadline import PATIENCE, deadline, wait_until  # noqa: F401

import tensorgraft as tg
from tensorgraft import flow

SUM_AND_PRODUCT = """<ir_version: 8, opset_import: ["": 17]>
g (float[n] a, float[n] b) => (float[n] total, float[n] product) { total = Add(a, b) product = Mul(a, b) }"""


@flow.stage
def same(x):
    return x


@flow.stage
def pair(a, b):
    return a, b


@flow.stage
def invert(x):
    return 1 / x


def test_objects_pass_as_they_are_and_are_let_go():
    class Thing:
        pass

    with flow.Pipeline(lambda x: pair(same(x), x)) as pipeline:
        thing = Thing()
        assert [pipeline.feed(thing), pipeline.feed(None)] == [1, 2]
        assert pipeline.fetch() == (thing, thing)
        assert pipeline.fetch() == (None, None)
        alive = weakref.ref(thing)
        del thing
        wait_until(lambda: alive() is None)


@dataclasses.dataclass
class Frame:
    pixels: np.ndarray
    tags: list
    owner: object


def test_a_stage_that_changes_a_shared_input_changes_its_own_copy():
    changed = threading.Semaphore(0)

    @flow.stage
    def spoil(frame):
        frame.pixels[:] = 0
        frame.tags[0]["seen"] = True
        changed.release()
        return frame

    @flow.stage
    def read(frame):
        assert changed.acquire(timeout=PATIENCE)
        return frame.pixels.tolist(), frame.tags, frame.owner

    def straight(x):
        return spoil(x), read(x)

    def from_two_outputs(x):
        left, right = flow.stage(lambda x: (x, x), outputs=2)(x)
        return spoil(left), read(right)

    for wire in (straight, from_two_outputs):
        owner = threading.Lock()
        with flow.Pipeline(wire) as pipeline:
            ((spoilt, seen),) = pipeline.map([Frame(np.arange(3), [{}], owner)])
        assert spoilt.pixels.tolist() == [0, 0, 0] and spoilt.owner is owner
        assert seen == ([0, 1, 2], [{}], owner)


def test_an_array_with_one_reader_is_not_copied():
    array = np.arange(3)
    with flow.Pipeline(lambda x: same(same(x))) as pipeline:
        assert next(pipeline.map([array])) is array


def test_the_string_false_is_false():
    with flow.Pipeline(invert) as pipeline:
        with pytest.raises(flow.StageError):
            list(pipeline.map([0], return_errors="false"))
        with pytest.raises(tg.InvalidArgumentError, match="return_errors must be true or false"):
            list(pipeline.map([0], return_errors="never"))


def test_state_generators_filters_and_joins():
    @flow.stage
    class Total:
        def __init__(self, start):
            self.total = start

        def __call__(self, x):
            self.total += x
            return self.total

    @flow.stage(capacity=1)
    def below(x):
        yield from range(x)

    @flow.stage(outputs=2)
    def by_parity(x):
        return (flow.NOTHING, x) if x % 2 else (x, flow.NOTHING)

    with flow.Pipeline(lambda x: pair(below(x), Total(100)(x))) as pipeline:
        assert list(pipeline.map([2, 0, 1])) == [(0, 102), (1, 102), (0, 103)]
    with flow.Pipeline(by_parity) as pipeline:
        assert list(pipeline.map([1, 2])) == [(flow.NOTHING, 1), (2, flow.NOTHING)]


def test_replicas_overlap_and_keep_the_order():
    barrier = threading.Barrier(4, timeout=PATIENCE)

    @flow.stage(replicas=4, capacity=2)
    def together(x):
        barrier.wait()
        return x

    with flow.Pipeline(together, capacity=2) as pipeline:
        assert list(pipeline.map(range(400))) == list(range(400))


def test_batches():
    @flow.stage(batch=3, batch_timeout=3600)
    def sums(a, b):
        return [(x + y, len(a)) for x, y in zip(a, b)]

    with flow.Pipeline(sums) as pipeline:
        for x in range(4):
            pipeline.feed(x, 10)
        pipeline.finish()
        assert list(pipeline) == [(10, 3), (11, 3), (12, 3), (13, 1)]
        with pytest.raises(flow.EndOfStreamError):
            pipeline.fetch()
        with pytest.raises(tg.InvalidArgumentError, match="after `finish`"):
            pipeline.feed(1, 2)
    with flow.Pipeline(flow.stage(lambda xs: [], batch=8, batch_timeout=0.01)) as pipeline:
        pipeline.feed(1)
        with pytest.raises(flow.StageError, match="a batch of 1 needs a list of as many results, but got 0"):
            pipeline.fetch()


@pytest.mark.parametrize("load", [lambda model: model, tg.load, tg.Session])
def test_model(load):
    model = flow.model(load(onnx.parser.parse_model(SUM_AND_PRODUCT)), replicas=2)
    x = np.float32([2, 3])
    with flow.Pipeline(lambda a: model(a, same(a))) as pipeline:
        good, bad = pipeline.map([x, x.astype(int)], return_errors=True)
    np.testing.assert_array_equal(good, [[4, 6], [4, 9]])
    assert bad.stage == "model" and isinstance(bad.__cause__, tg.InvalidArgumentError)


def test_a_failure_names_its_stage_and_later_requests_go_on():
    with flow.Pipeline(lambda x: pair(same(invert(x)), x)) as pipeline:
        for x in (1, 0, 2):
            pipeline.feed(x)
        assert pipeline.fetch() == (1, 1)
        with pytest.raises(
            flow.StageError, match=r"(?s)'invert' failed on request 2.*return 1 / x"
        ) as caught:
            pipeline.fetch()
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        assert pipeline.fetch() == (0.5, 2)
        expected = [("invert", 3, 1), ("same", 2, 0), ("pair", 2, 0)]
        wait_until(lambda: [stage[:3] for stage in pipeline.stats()] == expected)
        assert pipeline.report().splitlines()[1].split()[:4] == ["invert", "1", "3", "1"]


def test_exit_and_a_wrong_tuple_fail_only_the_request():
    @flow.stage(outputs=2)
    def moody(x):
        if x == 0:
            raise SystemExit
        return (x,) * x

    with flow.Pipeline(moody) as pipeline:
        left, short, good = pipeline.map([0, 1, 2], return_errors=True)
    assert "SystemExit" in str(left) and "2 outputs" in str(short) and good == (2, 2)


def test_a_full_pipeline_times_out():
    with flow.Pipeline(flow.stage(lambda x: x, capacity=2), capacity=1) as pipeline:
        with pytest.raises(TimeoutError):
            pipeline.fetch(0.01)
        for x in range(4):
            pipeline.feed(x)
        with pytest.raises(flow.TimedOutError, match="full"):
            pipeline.feed(4, timeout=0.06)
        assert pipeline.stats()[0].queued == 2
        assert [pipeline.fetch() for _ in range(4)] == [0, 1, 2, 3]
        with pytest.raises(tg.InvalidArgumentError, match="timeout"):
            pipeline.fetch(-1)


def test_map_reads_ahead_a_bounded_way_and_can_be_left():
    @flow.stage(capacity=2)
    def repeat(x):
        yield from itertools.repeat(x) if x == 5 else [1 / x]

    with flow.Pipeline(repeat, capacity=2) as pipeline:
        source = itertools.count(5)
        assert list(itertools.islice(pipeline.map(source), 1000)) == [5] * 1000
        assert next(source) <= 9
        with pytest.raises(flow.StageError):
            list(pipeline.map([0, 1, 1, 1]))
        assert list(pipeline.map([2, 4])) == [0.5, 0.25]
        pipeline.feed(1)
        assert list(pipeline.map([2])) == [0.5]
        assert pipeline.fetch() == 1


def test_map_goes_on_while_everything_is_filtered_out():
    last = flow.stage(lambda x: x if x == 4999 else flow.NOTHING, capacity=1)
    with flow.Pipeline(last) as pipeline:
        assert list(pipeline.map(range(5000))) == [4999]


def test_collection_and_close_end_the_threads():
    before = set(threading.enumerate())
    pipeline = flow.Pipeline(lambda x: same(same(x)))
    assert [stage.name for stage in pipeline.stats()] == ["same", "same_1"]
    del pipeline
    gc.collect()
    pipeline = flow.Pipeline(same)
    reader = threading.Thread(target=list, args=(pipeline,))
    reader.start()
    pipeline.close()
    wait_until(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda a, b: same(a), "input 1 of the pipeline is wired to nothing"),
        (lambda a: (invert(a), same(a))[1], "output 0 of stage 'invert' is wired to nothing"),
        (lambda a: pair(a), "stage 'pair' cannot be wired to 1 inputs"),
        (lambda a: pair(a, 3), "must be called with ports"),
        (lambda a: None, "must return a port"),
        (lambda a: same(a) if a else a, "no value"),
        (lambda a: flow.Pipeline(lambda b: pair(a, b)), "another pipeline"),
        (lambda a: flow.stage(abs, replicas=0)(a), "replicas must be"),
        (lambda a: flow.stage(abs, timeout=1)(a), "a thread cannot be stopped"),
        (lambda a: flow.stage(abs, batch=2, batch_timeout=float("inf"))(a), "wait for ever"),
        (lambda a: flow.stage(object)()(a), "needs a __call__"),
    ],
)
def test_bad_wiring_is_refused(wire, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        flow.Pipeline(wire)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_placement_file(tmp_path, encoding):
    placement = {"default": {"capacity": 5}, "stages": {"same_1": {"replicas": 3}}}
    path = tmp_path / "placement.json"
    path.write_text(json.dumps(placement, indent=1), encoding, newline="\r\n")
    with flow.Pipeline(lambda x: same(same(x)), placement=path) as pipeline:
        assert [(stage.capacity, stage.replicas) for stage in pipeline.stats()] == [(5, 1), (5, 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\r\n"stages": {\r\n"same": {]}}', "line 3, column 10"),
        ('{"stages": {"sane": {}}}', "no stage 'sane'; did you mean 'same'"),
        ('{"stages": {"same": {}, "same": {}}}', "given twice"),
        ('{"stages": {"same": {"where": "gpu"}}}', "stage 'same': where must be"),
        ('{"default": {"replica": 2}}', "no setting 'replica'"),
        ('{"default": {"where": "proces"}}', "did you mean 'process'"),
        ('{"STAGES": {}}', "did you mean 'stages'"),
        ('{"default": {"host": "a"}}', "need Ray"),
        ('{"stages": []}', "must be an object"),
        ("[]", "must hold a JSON object"),
        (None, "cannot read"),
    ],
)
def test_bad_placement_is_refused(tmp_path, text, message):
    if text is not None:
        (tmp_path / "placement.json").write_text(text)
    with pytest.raises(tg.Error, match=message):
        flow.Pipeline(same, placement=tmp_path / "placement.json")
