"""Each test would hang if a wait or a model went on."""

import signal
import threading

import numpy as np
import onnx.parser
import pytest
from flow_deadline import PATIENCE, deadline  # noqa: F401

import tensorgraft as tg
from tensorgraft import flow

SPIN = """<ir_version: 8, opset_import: ["": 17]>
g (int64 trips) => (float y) {
    x = Constant<value = float {0}>()
    y = Loop(trips, "", x) <body = b (int64 i, bool go, float a) => (bool on, float c) {
        on = Identity(go)
        c = Sin(a)
    }>
}"""
FEW, ENDLESS = np.array(3), np.array(2**62)


def spin(**options):
    return flow.model(onnx.parser.parse_model(SPIN), **options)


@pytest.fixture
def ctrl_c():
    """Presses it shortly."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("where", ["thread", "process"])
@pytest.mark.parametrize("source", [list, iter])
def test_ctrl_c_in_a_map_stops_its_model(ctrl_c, where, source):
    with flow.Pipeline(spin(where=where)) as pipeline:
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()
            list(pipeline.map(source([ENDLESS] * 100)))
        assert list(pipeline.map([FEW])) == [0]


def test_ctrl_c_ends_the_wait_for_a_source(ctrl_c):
    silence = threading.Event()
    with flow.Pipeline(flow.stage(abs)) as pipeline, pytest.raises(KeyboardInterrupt):
        ctrl_c()
        list(pipeline.map(iter(silence.wait, True)))
    silence.set()


def test_a_model_on_a_thread_takes_a_timeout():
    with flow.Pipeline(spin(timeout=1)) as pipeline:
        late, fine = pipeline.map([ENDLESS, FEW], return_errors=True)
    assert isinstance(late.__cause__, tg.TimeLimitError) and fine == 0
