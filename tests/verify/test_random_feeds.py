"""Random inputs, seen through a model that returns them."""

import numpy as np
import pytest

from harness import parse_model
from programs import command, command_error, write_model


@pytest.fixture
def feeds_of(tmp_path):
    def feeds_of(text, *options, **constants):
        command(
            "run",
            write_model(tmp_path, parse_model(text, **constants)),
            *options,
            "--save",
            tmp_path / "out.npz",
        )
        with np.load(tmp_path / "out.npz") as results:
            return dict(results)

    return feeds_of


def test_values_depend_on_the_seed_and_the_name_alone(feeds_of):
    both = feeds_of("g (float[5000] a, float[5000] b) => (a, b) {}")
    alone = "g (float[5000] b) => (b) {}"
    np.testing.assert_array_equal(feeds_of(alone)["b"], both["b"])
    for other in (both["a"], feeds_of(alone, "--seed", 1)["b"]):
        assert abs(np.corrcoef(other, both["b"])[0, 1]) < 0.1
    np.testing.assert_allclose([both["b"].mean(), both["b"].std()], [0, 1], atol=0.1)


def test_values_suit_what_reads_them(feeds_of):
    feeds = feeds_of(
        """g (int32[500] ids, int64[9] mask, bool[9] keep, uint8[5000] image, float[99] power)
            => (ids, mask, keep, image, rows, columns, level) {
            wide = Cast<to = 7>(ids)
            rows = Gather(table, wide)
            columns = Gather<axis = -1>(table, ids)
            level = Log(power)
        }""",
        table=np.zeros((7, 20), np.float32),
    )
    assert set(feeds["ids"]) == set(range(7))
    assert set(feeds["image"]) == set(range(256))
    assert feeds["mask"].tolist() == feeds["keep"].tolist() == [1] * 9
    assert np.isfinite(feeds["level"]).all()


@pytest.mark.parametrize(
    ("options", "a", "b"),
    [
        ("", (1, 1), (1, 1)),
        ("--shape a=2,3", (2, 3), (3, 1)),
        ("--shape n=4 --shape batch=0", (0, 4), (4, 1)),
        ("--shape b=5x6", (1, 5), (5, 6)),
    ],
)
def test_a_size_reaches_every_dimension_of_its_name(feeds_of, options, a, b):
    feeds = feeds_of("g (float[batch, n] a, float[n, ?] b) => (a, b) {}", *options.split())
    assert (feeds["a"].shape, feeds["b"].shape) == (a, b)


def test_a_file_settles_the_sizes_of_random_inputs(feeds_of, tmp_path):
    np.savez(tmp_path / "a.npz", a=np.zeros(6, np.float32))
    assert feeds_of("g (float[n] a, string[n] b) => (a, b) {}", tmp_path / "a.npz")["b"].shape == (6,)


def test_an_input_of_unknown_rank_needs_a_shape(tmp_path):
    path = write_model(tmp_path, parse_model("g (float[] x) => (x) {}"))
    assert "gives no shape for input 'x'" in command_error("run", path)
