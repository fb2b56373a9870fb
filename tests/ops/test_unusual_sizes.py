"""The tuned engine must not assume of a dynamic size what the reference engine does not."""

import itertools

import numpy as np
import pytest

import tensorgraft as tg
from harness import ENGINES, check_error, check_model, parse_model

CONSTANTS = {f"c{n}".replace("-", "m"): np.array([n]) for n in range(-2, 5)} | {"top": np.array([2**31 - 1])}
SIZES = "a = Shape<end = 1>(x)  b = Shape<start = 1, end = 2>(x)"


def model_of(body, **constants):
    return parse_model(f"g (float[A, B, 2] x) => (y) {{ {SIZES} {body} }}", **CONSTANTS, **constants)


def outcome(session, shape):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    try:
        return [(y.shape, y.tolist()) for y in session.run({"x": x}).values()]
    except tg.Error:
        return None


def test_a_computed_zero_copies_a_size():
    swapped = model_of("t = Concat<axis = 0>(b, a, c0)  r = Reshape(x, t)  y = Shape(r)")
    check_model(swapped, {"x": np.zeros((0, 0, 2), np.float32)}, np.array([0, 0, 2]))
    check_error(swapped, {"x": np.zeros((3, 0, 2), np.float32)}, r"cannot reshape float32\[3,0,2\]")
    shifted = model_of("t = Concat<axis = 0>(b, c0, c2)  y = Reshape(x, t)")
    check_model(shifted, {"x": np.zeros((3, 0, 2), np.float32)}, np.zeros((3, 0, 2), np.float32))


def test_optimize_keeps_a_target_that_may_copy_a_size():
    graph = tg.load(model_of("n = Mul(a, b)  t = Concat<axis = 0>(n, c2)  y = Reshape(x, t)"))
    tg.optimize(graph)
    check_error(graph, {"x": np.zeros((3, 0, 2), np.float32)}, "cannot reshape")


def test_an_expand_that_could_only_keep_the_shape_still_checks_its_target():
    check_error(model_of("y = Expand(x, a)"), {"x": np.zeros((3, 1, 2), np.float32)}, "cannot broadcast")


def test_sizes_beyond_int32():
    feeds = {"x": np.zeros((2**31 + 5, 0, 2), np.float32)}
    check_model(model_of("n = Cast<to = 6>(a)  y = Cast<to = 7>(n)"), feeds, np.array([5 - 2**31]))
    check_model(model_of("s = Slice(x, c0, top)  y = Shape(s)"), feeds, np.array([2**31 - 1, 0, 2]))
    square = model_of("n = Cast<to = 6>(a)  s = Mul(n, n)  w = Cast<to = 7>(s)  y = Less(w, c0)")
    check_model(square, {"x": np.zeros((50000, 0, 2), np.float32)}, np.array([True]))


@pytest.mark.parametrize(
    "body",
    ["n = Cast<to = 6>(v)  w = Cast<to = 7>(n)", "n = Mul(v, c4)  w = Div(n, c4)"],
    ids=["cast", "product"],
)
def test_the_elements_of_an_input_may_wrap(body):
    model = parse_model(f"g (int64[1] x) => (y) {{ v = Add(x, c1)  {body}  y = Equal(v, w) }}", **CONSTANTS)
    check_model(model, {"x": np.array([2**62])}, np.array([False]))


def test_a_size_that_depends_on_the_data_may_be_zero():
    model = parse_model(
        """g (float[3] x) => (y) {
        found = NonZero(x)  n = Shape<start = 1>(found)  t = Concat<axis = 0>(n, c0)
        r = Reshape(found, t)  y = Shape(r)
    }""",
        **CONSTANTS,
    )
    check_model(model, {"x": np.zeros(3, np.float32)}, np.array([1, 0]))


def random_model(rng):
    """A chain of operators whose operands are computed from the sizes so far. Each shape is an output."""
    lines, numbers = [SIZES], ["a", "b", "a", "b", "c0", "c1", "c2", "cm1"]
    names = (f"v{i}" for i in itertools.count())

    def add(text):
        lines.append(f"{(name := next(names))} = {text}")
        return name

    def number():
        if rng.random() < 0.6:
            return rng.choice(numbers)
        return add(f"{rng.choice(['Add', 'Sub', 'Mul', 'Div', 'Mod', 'Min', 'Max'])}({number()}, {number()})")

    def join(parts):
        return add(f"Concat<axis = 0>({', '.join(parts)})")

    x, shapes = "x", []
    for _ in range(rng.integers(1, 4)):
        sizes = [add(f"Shape<start = {axis}, end = {axis + 1}>({x})") for axis in range(3)]
        numbers += sizes
        p, q, r = rng.permutation(sizes)
        axis, kind = rng.integers(3), rng.integers(12)
        if kind < 3:
            target = [[p, q, r], [add(f"Mul({p}, {q})"), r, "c1"], [p, q, "cm1"]][kind]
            x = add(f"Reshape<allowzero = {int(rng.random() < 0.2)}>({x}, {join(rng.permutation(target))})")
        elif kind == 3:
            end = rng.choice([number(), "top"])
            x = add(f"Slice({x}, {number()}, {end}, c{axis}, {rng.choice(['c1', 'c2', 'cm1'])})")
        elif kind == 4:
            x = add(f"Tile({x}, {join(rng.permutation([add(f'Abs({number()})'), 'c1', 'c1']))})")
        elif kind == 5:
            x = add(f"Concat<axis = {axis}>({x}, {add(f'ReduceSum({x}, c{axis})')})")
        elif kind == 6:
            x = add(f'Pad({x}, {join([number(), number()])}, "", c{axis})')
        elif kind == 7:
            x = add(f"Expand({x}, {join(rng.permutation([number(), 'c1', 'c1']))})")
        elif kind == 8:
            x = add(f"MaxPool<kernel_shape = [2], strides = [2], pads = [1, 0], ceil_mode = {axis % 2}>({x})")
        elif kind == 9:
            bounds = ", ".join(add(f"Squeeze({bound})") for bound in (number(), number(), number()))
            steps = add(f"Range({bounds})")
            x = add(f"Tile({x}, {join([add(f'Shape({steps})'), 'c1', 'c1'])})")
        elif kind == 10:
            lines.append(f"{x}_first, {x}_last = Split<axis = {axis}, num_outputs = 2>({x})")
            x = f"{x}_last"
        else:
            x = add(f"Add({x}, {add(f'Slice({x}, c0, c1, c{axis})')})")
        shapes.append(add(f"Shape({x})"))
    return parse_model(
        f"g (float[A, B, 2] x) => ({x}, {', '.join(shapes)}) {{ {'  '.join(lines)} }}", **CONSTANTS
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_engines_agree_on_empty_inputs_and_sizes_of_one(seed):
    rng = np.random.default_rng(seed)
    compared = 0
    for _ in range(40):
        model = random_model(rng)
        reference, tuned = (tg.Session(model, engine=engine) for engine in ENGINES)
        graph = tg.load(model)
        tg.optimize(graph)
        optimized = tg.Session(graph, engine="reference")
        for shape in itertools.product((0, 1, 3), (0, 1, 2), (2,)):
            expected = outcome(reference, shape)
            if expected is not None:
                for session in (tuned, optimized):
                    assert outcome(session, shape) == expected, f"{shape}\n{tg.load(model).text()}"
                compared += 1
    assert compared > 150
