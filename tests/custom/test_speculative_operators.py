import numpy as np
import pytest
import speculative_loops as loops

import tensorgraft as tg
from harness import check_op
from tensorgraft.compat import fastdeploy
from tensorgraft.speculative import DOMAIN

WIDTH, MAX_SEQ_LEN = 5, 9


def rows(dtype, low, high, *axes):
    return (dtype, ["batch", *axes], (low, high))


def sometimes(dtype, high):
    """Zero in most rows."""
    return lambda rng, n: (rng.integers(1, high + 1, n["batch"]) * (rng.random(n["batch"]) < 0.25)).astype(
        dtype
    )


def packed(dtype, low, high, *axes):
    """WIDTH tokens for each row."""
    return lambda rng, n: rng.integers(low, high + 1, (n["batch"] * WIDTH, *axes)).astype(dtype)


# Few distinct tokens, so that matches are common.
RECIPES = {
    "draft_tokens": rows("int64", 0, 2, WIDTH),
    "base_model_draft_tokens": rows("int64", 0, 2, WIDTH),
    "accept_tokens": rows("int64", 0, 2, WIDTH),
    "input_ids": rows("int64", 0, 3, 12),
    "input_ids_len": rows("int64", 0, 12),
    "pre_ids": rows("int64", 0, 3, 16),
    "max_dec_len": rows("int64", 6, 20),
    "stop_seqs": rows("int64", 0, 2, 2, 7),
    "stop_seqs_len": rows("int32", -1, 7, 2),
    "accept_num": rows("int32", 0, WIDTH),
    "seq_lens_encoder": sometimes("int32", 11),
    "not_need_stop": ("bool", [1], (0, 1)),
    "stop_nums": ("int64", [1], (0, 9)),
    "output_cum_offsets": lambda _, n: np.arange(n["batch"], dtype=np.int32) * (MAX_SEQ_LEN - WIDTH),
    "output_padding_offset": lambda _, n: (
        np.arange(n["batch"] * WIDTH, dtype=np.int32) // WIDTH * (MAX_SEQ_LEN - WIDTH)
    ),
    "inter_next_tokens": packed("int64", 0, 9),
    "verify_tokens": packed("int64", 0, 2, 3),
    "verify_scores": packed("float32", 0, 1, 3),
    "actual_candidate_len": packed("int32", 0, 3),
    "probs": lambda rng, n: (rng.integers(0, 9, (n["batch"] * WIDTH, 7)) / 32).astype(np.float32),
    "top_p": rows("float32", 0, 1),
    **dict.fromkeys(["end_ids", "end_tokens"], ("int64", [2], (2, 9))),
    **dict.fromkeys(["step_idx", "base_model_step_idx"], rows("int64", WIDTH, 11)),
    **dict.fromkeys(["seq_lens_this_time", "base_model_seq_lens_this_time"], rows("int32", 1, WIDTH)),
    **dict.fromkeys(["seq_lens_decoder", "base_model_seq_lens_decoder"], rows("int32", 0, 9)),
    **dict.fromkeys(["draft_token_num", "actual_draft_token_nums"], rows("int32", 0, WIDTH)),
    **dict.fromkeys(
        ["stop_flags", "base_model_stop_flags", "batch_drop", "is_block_step"], sometimes("bool", 1)
    ),
}
ATTRIBUTES = {
    "draft_model_postprocess": {},
    "draft_model_preprocess": {"truncate_first_token": [0, 1]},
    "draft_model_update": {"max_seq_len": [MAX_SEQ_LEN], "substep": [0, 3]},
    "ngram_match": {"max_ngram_size": [3, 1], "max_draft_tokens": [2, 9], "token_budget": [128, 9999]},
    "top_p_candidates": {"candidates_len": [3, 1, 9], "max_seq_len": [MAX_SEQ_LEN]},
    "speculate_verify": {
        "max_seq_len": [MAX_SEQ_LEN],
        "verify_window": [1, 0, 2],
        "benchmark_mode": [0, 0, 0, 1],
        "accept_all_drafts": [0, 0, 0, 1],
    },
    "speculate_update": {},
    "speculate_set_stop_value_multi_seqs": {},
}
EACH = pytest.mark.parametrize("name", fastdeploy.__all__)


def case(name, batch=40):
    op, rng, arrays = getattr(fastdeploy, name), np.random.default_rng(0), {}
    for key in op.inputs:
        if callable(recipe := RECIPES[key]):
            arrays[key] = recipe(rng, {"batch": batch})
        else:
            shape = [batch if axis == "batch" else axis for axis in recipe[1]]
            arrays[key] = rng.integers(*recipe[2], shape, endpoint=True).astype(recipe[0])
    return op, arrays, {key: values[0] for key, values in ATTRIBUTES[name].items()}


@EACH
@pytest.mark.parametrize(("batch", "cases"), [((0, 70), 60), ((1025, 1536), 2)])
def test_equals_a_plain_loop(name, batch, cases):
    op = getattr(fastdeploy, name)
    inputs = {key: RECIPES[key] for key in op.inputs}
    report = tg.check_operator(
        op, getattr(loops, name), inputs, {"batch": batch}, attributes=ATTRIBUTES[name], cases=cases
    )
    assert report, str(report)


def test_postprocess_on_large_batches_and_long_rows():
    inputs = {
        "draft_tokens": rows("int64", -2, 2, "width"),
        "seq_lens_this_time": rows("int32", 0, 99),
        "seq_lens_encoder": sometimes("int32", 9),
        "stop_flags": sometimes("bool", 1),
    }
    sizes = {"batch": (1, 1536), "width": (11, 9191)}
    report = tg.check_operator(
        fastdeploy.draft_model_postprocess, loops.draft_model_postprocess, inputs, sizes, cases=12
    )
    assert report, str(report)


@EACH
def test_as_a_node(name):
    op, arrays, attributes = case(name)
    after = {key: array.copy() for key, array in arrays.items()}
    results = getattr(loops, name)(*after.values(), **attributes) or ()
    expected = (*results, *(after[key] for key in op.updates))
    check_op(name, list(arrays.values()), expected, domain=DOMAIN, opset=1, **attributes)
    assert all((arrays[key] == array).all() for key, array in case(name)[1].items())


@EACH
def test_wild_values_are_refused_before_anything_changes(name):
    refused = 0
    for key in getattr(fastdeploy, name).inputs:
        for wild in (-(2**31), -1, 2**31 - 1):
            op, arrays, attributes = case(name)
            arrays[key][len(arrays[key]) // 2 :] = wild
            before = {key: array.copy() for key, array in arrays.items()}
            try:
                op(**arrays, **attributes)
            except tg.InvalidArgumentError:
                refused += 1
                assert all((arrays[key] == array).all() for key, array in before.items())
    assert refused or name == "draft_model_postprocess"


def test_verify_draws_by_the_scores():
    op, arrays, attributes = case("speculate_verify", batch=6000)
    for key, value in {
        "verify_tokens": [20, 21, 22],
        "verify_scores": [0.3, 0.1, 0.6],
        "actual_candidate_len": 2,
        "max_dec_len": 99,
        "stop_flags": False,
        "is_block_step": False,
    }.items():
        arrays[key][:] = value
    op(**arrays, **attributes, enable_topp=True, seed=3)
    assert np.bincount(arrays["accept_tokens"][:, 0] - 20) / 6000 == pytest.approx([0.75, 0.25], abs=0.02)


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def read_only(array):
    array.flags.writeable = False
    return array


def test_dlpack_tensors_columns_and_strided_inputs():
    lengths = np.full((2, 1), 7, np.int32)
    drafts = np.array([[4, 9], [-1, 9], [0, -1], [-1, 9]]).T
    fastdeploy.draft_model_postprocess(
        Foreign(drafts), Foreign(lengths), np.zeros((2, 1), np.int32), np.zeros(2, bool)
    )
    assert lengths.tolist() == [[2], [3]]


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        (
            "seq_lens_this_time",
            lambda a: a.astype(np.int64),
            r"seq_lens_this_time must be int32\[batch\] but is int64\[40\]",
        ),
        ("stop_flags", lambda a: a[1:], "batch size is 40 in draft_tokens but 39 in stop_flags"),
        ("draft_tokens", lambda a: a[0], r"must be int64\[batch,width\]"),
        ("seq_lens_this_time", read_only, "seq_lens_this_time: .*read-only"),
        ("seq_lens_this_time", lambda a: Foreign(read_only(a)), "read-only"),
        ("seq_lens_this_time", lambda a: a[::-1], "must be contiguous"),
        ("seq_lens_this_time", lambda a: Foreign(np.repeat(a, 2)[::2]), "must be contiguous"),
        ("seq_lens_this_time", lambda a: a.tolist(), "not list"),
        ("stop_flags", lambda _: None, "needs the input stop_flags"),
    ],
)
def test_bad_arguments(key, change, message):
    op, arrays, _ = case("draft_model_postprocess")
    with pytest.raises(tg.InvalidArgumentError, match=message):
        op(**arrays | {key: change(arrays[key])})
    assert (arrays["seq_lens_this_time"] == case(op.name)[1]["seq_lens_this_time"]).all()


def test_an_updated_array_cannot_be_another_input_too():
    op, arrays, _ = case("draft_model_postprocess")
    with pytest.raises(tg.InvalidArgumentError, match="cannot share memory with seq_lens_encoder"):
        op(**arrays | {"seq_lens_encoder": arrays["seq_lens_this_time"]})
