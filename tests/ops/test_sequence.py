import numpy as np
import pytest

from harness import check_model, check_op, check_op_error, parse_model, random

PARTS = [random(2, 1), random(2, 3), random(2, 0)]


@pytest.mark.parametrize("position", [None, np.int64(0), np.int32(2), np.int64(-1), np.int64(-3)])
def test_insert_and_erase(position):
    check_op("SequenceInsert", [PARTS, random(4), position])
    check_op("SequenceErase", [PARTS, position])


@pytest.mark.parametrize(
    ("split", "attributes"),
    [
        (None, {}),
        (None, {"axis": 1, "keepdims": 0}),
        (np.int64(2), {"axis": -2}),
        (np.int64(1), {"axis": 1, "keepdims": 0}),
        (np.int32(1), {"axis": 1}),
        (np.array([1, 1]), {"keepdims": 0}),
        (np.array([1, 0, 4]), {"axis": 1, "keepdims": 0}),
    ],
)
def test_split(split, attributes):
    check_op("SplitToSequence", [random(2, 5, 3), split], **attributes)


def test_concat():
    check_op("ConcatFromSequence", [PARTS], np.concatenate(PARTS, -1), axis=-1)
    words = [np.array(["a", "b"], object), np.array(["c", "a long string on the heap"], object)]
    for axis in (0, 1, -1):
        check_op("ConcatFromSequence", [words], np.stack(words, axis), axis=axis, new_axis=1)


def test_elements_of_one_sequence_may_differ_in_size():
    model = parse_model(
        """g (float[n] x) => (gap) {
        parts = SplitToSequence(x, three)
        first = SequenceAt(parts, zero)
        last = SequenceAt(parts, back)
        a = Shape(first)
        b = Shape(last)
        gap = Sub(a, b)
    }""",
        three=np.int64(3),
        zero=np.int64(0),
        back=np.int64(-1),
    )
    check_model(model, {"x": random(7)}, np.array([2]))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("SequenceAt", [PARTS, np.int64(3)], {}, "position 3 is out of range for a sequence of 3"),
        ("SequenceInsert", [PARTS, random(1), np.int64(-4)], {}, "position -4"),
        ("SequenceInsert", [PARTS, np.int64(1)], {}, "sequence of float32 cannot hold int64"),
        ("SequenceErase", [[]], {}, "empty sequence"),
        ("SequenceLength", [random(2)], {}, "expected a sequence"),
        ("SplitToSequence", [random(4), np.int64(0)], {}, "must be positive"),
        ("SplitToSequence", [random(4), np.array([5, -1])], {}, r"size 4 into \[5,-1\]"),
        ("ConcatFromSequence", [PARTS], {"axis": 0}, r"float32\[2,1\] and float32\[2,3\]"),
        ("ConcatFromSequence", [[]], {"axis": 0}, "empty sequence"),
    ],
)
def test_errors(op, inputs, attributes, message):
    check_op_error(op, inputs, message, **attributes)


@pytest.mark.parametrize("where", ["back", "front", "anywhere"])
def test_a_long_list_that_a_loop_edits_and_reads(where):
    """The list is read after each edit too, and copying it every time would take minutes."""
    model = parse_model(
        """g (int64[n] places, bool[n] adds) => (y, seen) {
        start = SplitToSequence<keepdims = 0>(initial)
        trips = Size(places)
        list, seen = Loop(trips, "", start) <body = b (i, go, old) => (go, new, element) {
            place = Gather(places, i)
            add = Gather(adds, i)
            new = If(add) <then_branch = t () => (longer) { longer = SequenceInsert(old, i, place) },
                           else_branch = e () => (shorter) { shorter = SequenceErase(old, place) }>
            element = SequenceAt(old, place)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(list)
    }""",
        initial=-np.arange(1000),
    )
    rng = np.random.default_rng(0)
    adds = rng.random(40_000) < 0.8
    expected, places, seen = (-np.arange(1000)).tolist(), [], []
    for trip, adds_one in enumerate(adds):
        place = {"back": -1, "front": 0, "anywhere": rng.integers(len(expected))}[where]
        places.append(place)
        seen.append(expected[place])
        if adds_one:
            expected.insert(place, trip)
        else:
            del expected[place]
    check_model(model, {"places": np.array(places), "adds": adds}, (np.array(expected), np.array(seen)))
