"""The tuned steps that pick or move elements: bags, gathers, Pad, pixel shuffles and GridSample."""

import re
from itertools import permutations

import numpy as np
import pytest

import tensorgraft as tg
from harness import assert_close, check_error, check_model, parse_model, random, run, run_onnxruntime

LAST = "x = Transpose<perm=[0,3,1,2]>(stored)"
FIRST = "x = Identity(stored)"


def bag_model(body, table, index_type="int64", outputs="y"):
    text = f"g ({index_type}[n,k] ids, float[n,k,1] w) => ({outputs}) {{ rows = Gather(table, ids) {body} }}"
    return parse_model(text, table=table, bag=np.int64([1]), first=np.int64([0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("width", [1, 7, 33, 150])
@pytest.mark.parametrize(
    ("op", "weighs", "index_type"), [("Sum", 0, "int64"), ("Mean", 0, "int32"), ("Sum", 1, "int64")]
)
def test_embedding_bags(width, op, weighs, index_type):
    table = random(4100, width)
    table[5, 0], table[6, -1] = np.inf, np.nan
    terms = "terms = Mul(w, rows)" if weighs else "terms = Identity(rows)"
    session = tg.Session(
        bag_model(f"{terms} y = Reduce{op}<keepdims={weighs}>(terms, bag)", table, index_type)
    )
    assert session.report.fired["embedding_bag"] == 1
    for bags, size in [(50, 3), (3, 70), (2, 0), (0, 2)]:
        ids = np.random.default_rng(0).integers(-4100, 4100, (bags, size)).astype(index_type)
        ids[:2, :1] = np.array([[5], [6]])[:bags]
        weights = np.maximum(random(bags, size, 1), 0)
        sums = (np.float64(table[ids]) * (weights if weighs else 1)).sum(1, keepdims=bool(weighs))
        expected = np.float32(sums / size if op == "Mean" else sums)
        assert_close(session.run({"ids": ids, "w": weights})["y"], expected)


def test_a_bag_checks_its_indices():
    model = bag_model("y = ReduceSum(rows, bag)", random(4100, 4))
    check_error(model, {"ids": np.int64([[1, 4100]]), "w": random(1, 2, 1)}, "index 4100 is out of range")


@pytest.mark.parametrize(
    ("axes", "outputs", "reason"),
    [("first", "y", "not over the last axis"), ("bag", "y, rows", "also an output")],
)
def test_what_is_no_bag(axes, outputs, reason):
    model = bag_model(f"y = ReduceSum(rows, {axes})", random(4100, 4), outputs=outputs)
    assert re.search(f"embedding_bag at .*{reason}", str(tg.Session(model).report))
    check_model(model, {"ids": np.int64([[1, 2], [3, 4]]), "w": random(2, 2, 1)})


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
@pytest.mark.parametrize(
    "pads", [[(0, 0), (2, 3), (4, 0)], [(1, 1), (0, 69), (0, 1)], [(0, 0), (0, 0), (9, 9)]]
)
def test_pad_in_every_layout(mode, pads):
    x = random(2, 70, 5)
    expected = np.pad(x, pads, mode, **({"constant_values": 3} if mode == "constant" else {}))
    for order in permutations(range(3)):
        body = (
            f'x = Transpose<perm={np.argsort(order).tolist()}>(stored) y = Pad<mode="{mode}">(x, pads, value)'
        )
        model = parse_model(
            f"g (float[a,b,c] stored) => (y) {{ {body} }}", pads=np.int64(pads).T.ravel(), value=np.float32(3)
        )
        check_model(model, {"stored": x.transpose(order).copy()}, expected, rtol=0, atol=0)


@pytest.mark.parametrize("op", ['DepthToSpace<mode="DCR", ', 'DepthToSpace<mode="CRD", ', "SpaceToDepth<"])
@pytest.mark.parametrize("block", [2, 3])
def test_pixel_shuffles_of_channels_last_images(op, block):
    model = parse_model(
        f"g (float[a,b,c,d] stored) => (y) {{ {LAST} y = {op}blocksize={block}>(x) }}", opset=21
    )
    check_model(model, {"stored": random(2, 6, 12, 9 * block * block)}, rtol=0, atol=0)


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("axis", range(3))
def test_gather_elements_of_views(axis, index_type):
    body = f"x = Transpose(stored) all = Expand(some, shape) y = GatherElements<axis={axis}>(x, all)"
    model = parse_model(
        f"g (float[7,9,5] stored, {index_type}[8,6] some) => (y) {{ {body} }}", shape=np.int64([4, 8, 6])
    )
    feeds = {"stored": random(7, 9, 5), "some": np.random.default_rng(0).integers(-5, 5, (8, 6), index_type)}
    check_model(model, feeds, rtol=0, atol=0)
    feeds["some"][7, 5] = -10
    check_error(model, feeds, f"index -10 is out of range for axis {axis}")


def sampling_model(layout, padding, aligns):
    body = f'{layout} y = GridSample<padding_mode="{padding}", align_corners={aligns}>(x, grid)'
    return parse_model(f"g (float[n,a,b,c] stored, float[n,h,w,2] grid) => (y) {{ {body} }}", opset=20)


@pytest.mark.parametrize("layout", [FIRST, LAST])
@pytest.mark.parametrize("padding", ["zeros", "border"])
@pytest.mark.parametrize(("channels", "aligns"), [(1, 0), (3, 1), (16, 1), (37, 0)])
def test_grid_sample(layout, padding, channels, aligns):
    model = sampling_model(layout, padding, aligns)
    stored = random(2, 5, 9, channels) if layout == LAST else random(2, channels, 5, 9)
    feeds = {"stored": stored, "grid": random(2, 7, 11, 2)}
    assert_close(run(model, feeds), run_onnxruntime(model, feeds))
    # ONNX Runtime converts such coordinates to integers, which is undefined.
    feeds["grid"][0, 0, :5] = [[np.nan, 0], [0, np.inf], [-1e30, 0], [np.nan, 9], [-1, -1]]
    stored[0, 0, 0, 0] = np.inf
    assert_close(run(model, feeds), run(model, feeds, "reference"))


@pytest.mark.parametrize("length", [2, 7, 8, 33, 128, 129])
def test_chains_read_short_runs(length):
    x, column = random(5, 61, 2 * length + 3), random(5, 61, 1)
    body = (
        "a = Slice(x, zero, one, last) b = Slice(x, zero, both, last, two) c = Mul(a, column) y = Sub(c, b)"
    )
    lists = {"zero": 0, "one": length, "both": 2 * length, "last": -1, "two": 2}
    model = parse_model(
        f"g (float{list(x.shape)} x, float[5,61,1] column) => (y) {{ {body} }}",
        **{name: np.int64([value]) for name, value in lists.items()},
    )
    check_model(model, {"x": x, "column": column}, x[..., :length] * column - x[..., : 2 * length : 2])
