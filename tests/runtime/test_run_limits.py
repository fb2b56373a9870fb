"""A run's timeout and memory limit."""

import numpy as np
import pytest

import tensorgraft as tg
from endless import BRIEF, FOREVER, counting_model
from harness import ENGINES, assert_close, parse_model, random
from programs import command, command_error, write_model

engines = pytest.mark.parametrize("engine", ENGINES)
MB = 10**6
FILL = """g (int64[1] n) => (total) {
    [fill] ones = ConstantOfShape <value = float[1] {1}> (n)
    total = ReduceSum <keepdims = 0> (ones) }"""
DOUBLING = """g (int64 trips) => (grown) {
    [double] grown = Loop(trips, , seed) <body = s (int64 i, bool go, float[n] a) => (bool on, float[m] b) {
        on = Identity(go)
        b = Concat <axis = 0> (a, a) }> }"""


@engines
def test_a_timeout_ends_an_endless_loop_and_the_session_goes_on(engine):
    session = tg.Session(counting_model(), engine=engine)
    with pytest.raises(tg.TimeLimitError, match=r"passed its timeout of 0\.02 s") as raised:
        session.run(FOREVER, timeout=0.02)
    assert isinstance(raised.value, TimeoutError)
    assert session.run(BRIEF)["total"] == 3
    assert session.run(BRIEF, timeout=float("inf"))["total"] == 3


@engines
@pytest.mark.parametrize("threads", [1, 2])
def test_a_timeout_ends_one_long_step(engine, threads):
    model = parse_model("g (float[n, n] x) => (y) { [product] y = MatMul(x, x) }")
    session = tg.Session(model, engine=engine, threads=threads)
    # Nothing is checked after the last step, so only a check within it can raise.
    with pytest.raises(tg.TimeLimitError):
        session.run({"x": np.zeros((6000, 6000), np.float32)}, timeout=0.05)
    x = random(300, 300)
    np.testing.assert_array_equal(session.run({"x": x}, timeout=1e6)["y"], session.run({"x": x})["y"])


@engines
def test_a_value_over_the_limit_is_refused_by_name(engine):
    session = tg.Session(parse_model(FILL), engine=engine)
    with pytest.raises(
        tg.MemoryLimitError, match=r"^fill: .* needs 4000000000000 more, past its memory limit of 1000000$"
    ) as raised:
        session.run({"n": [10**12]}, memory_limit=MB)
    assert isinstance(raised.value, MemoryError)
    assert session.run({"n": [1000]}, memory_limit=MB)["total"] == 1000


@engines
def test_a_limit_does_not_depend_on_earlier_runs(engine):
    session = tg.Session(parse_model(FILL), engine=engine)
    assert session.run({"n": [MB]})["total"] == MB
    with pytest.raises(tg.MemoryLimitError):
        session.run({"n": [MB]}, memory_limit=3 * MB)
    assert session.run({"n": [MB]})["total"] == MB
    assert session.run({"n": [1000]}, memory_limit=MB)["total"] == 1000


@engines
def test_a_first_run_needs_no_more_than_later_ones(engine):
    text = """g (int64[1] n) => (total) {
        ones = ConstantOfShape <value = float[1] {1}> (n)  count = ReduceSum(ones)  m = Cast <to = 7> (count)
        twos = ConstantOfShape <value = float[1] {2}> (m)  total = ReduceSum <keepdims = 0> (twos) }"""
    session = tg.Session(parse_model(text), engine=engine)
    for _ in range(2):
        assert session.run({"n": [MB]}, memory_limit=5 * MB)["total"] == 2 * MB


@engines
def test_values_count_together_and_only_while_they_live(engine):
    x = random(500, 500)
    steps = " ".join(f"v{i + 1} = Softmax(v{i})" for i in range(20))
    chain = tg.Session(parse_model(f"g (float[n, n] v0) => (v20) {{ {steps} }}"), engine=engine)
    assert_close(chain.run({"v0": x}, memory_limit=4 * MB)["v20"], np.full_like(x, 1 / 500))
    with pytest.raises(tg.MemoryLimitError):
        chain.run({"v0": x}, [f"v{i}" for i in range(1, 6)], memory_limit=4 * MB)


@engines
def test_a_loop_that_grows_meets_the_limit(engine):
    session = tg.Session(parse_model(DOUBLING, seed=np.float32([1])), engine=engine)
    with pytest.raises(tg.MemoryLimitError, match=r"^double"):
        session.run({"trips": 50}, memory_limit=10 * MB)
    assert session.run({"trips": 5}, memory_limit=10 * MB)["grown"].shape == (32,)


@engines
def test_strings_count(engine):
    session = tg.Session(
        parse_model("g (string[1] s, int64[1] n) => (y) { y = Expand(s, n) }"), engine=engine
    )
    with pytest.raises(tg.MemoryLimitError):
        session.run({"s": ["a"], "n": [10**9]}, memory_limit=MB)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"timeout": -1}, "timeout must be 0 seconds or more but is -1"),
        ({"timeout": float("nan")}, "timeout must be 0 seconds or more but is nan"),
        ({"timeout": "1"}, "timeout must be a number of seconds but is '1'"),
        ({"memory_limit": -1}, "memory_limit must be a number of bytes but is -1"),
        ({"memory_limit": "1GB"}, "memory_limit must be a number of bytes but is '1GB'"),
    ],
)
def test_a_bad_limit_is_refused(limit, message):
    with pytest.raises(tg.InvalidArgumentError, match=message):
        tg.Session(counting_model()).run(BRIEF, **limit)


def test_the_command_takes_limits(tmp_path):
    np.savez(tmp_path / "forever.npz", **FOREVER)
    np.savez(tmp_path / "brief.npz", **BRIEF)
    model = write_model(tmp_path, counting_model())
    assert "timeout of 0.02 s" in command_error("run", model, tmp_path / "forever.npz", "--timeout", 0.02)
    model = write_model(tmp_path, parse_model(DOUBLING, seed=np.float32([1])))
    assert "limit of 1572864" in command_error(
        "run", model, tmp_path / "forever.npz", "--memory-limit", "1.5MiB"
    )
    assert "float32[8]" in command("run", model, tmp_path / "brief.npz", "--memory-limit", "1MB")
    assert "not '1 lot'" in command_error("run", model, "--memory-limit", "1 lot")
