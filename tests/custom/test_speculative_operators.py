import ml_dtypes
import numpy as np
import pytest
from speculative_batches import NAMES, assert_same, case, expected_of

import tensorgraft as tg
from harness import check_op
from tensorgraft import speculative

EACH = pytest.mark.parametrize("name", NAMES)


def outputs_of(op, arrays, attributes):
    found = op(**arrays, **attributes)
    return [
        *(found if isinstance(found, tuple) else [] if found is None else [found]),
        *map(arrays.get, op.updates),
    ]


@EACH
def test_equals_a_plain_loop(name):
    """There are more slots than live rows, in all the cases but some."""
    for seed, live in enumerate([0, 1, 2, 3, 5, 8, *[40] * 18, 1100]):
        op, arrays, attributes = case(name, live, seed)
        expected = expected_of(op, arrays, attributes)
        assert_same(outputs_of(op, arrays, attributes), expected, f"seed {seed}, {attributes}")


@EACH
def test_as_a_node(name):
    op, arrays, attributes = case(name)
    expected = tuple(expected_of(op, arrays, attributes))
    inputs = [arrays.get(key) for key in op.inputs]
    check_op(name, inputs, expected, domain=speculative.DOMAIN, opset=2, **attributes)
    assert_same(arrays.values(), case(name)[1].values())


@EACH
def test_wild_values_are_refused_before_anything_changes(name):
    op, usual, attributes = case(name)
    for key in (key for key, array in usual.items() if array.dtype.kind == "i"):
        limits = np.iinfo(usual[key].dtype)
        for wild in {limits.min, -1, 2**31 - 1, limits.max}:
            arrays = {key: array.copy() for key, array in usual.items()}
            arrays[key][len(arrays[key]) // 2 :] = wild
            before = [array.copy() for array in arrays.values()]
            try:
                op(**arrays, **attributes)
            except tg.InvalidArgumentError:
                assert_same(arrays.values(), before, f"{key} = {wild}")


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        ("draft_model_update", "step_idx", 99, r"needs pre_ids\[\d+, 10\d\], but its rows have 32"),
        ("draft_model_update", "seq_lens_decoder", 2**31 - 1, r"seq_lens_decoder\[\d+\] would become"),
        ("speculate_verify", "output_cum_offsets", -999, r"needs actual_candidate_len\[\d+\], but"),
        ("speculate_verify", "step_idx", 2**63 - 1, "too large for a count"),
        ("speculate_update", "accept_num", -1, r"accept_num\[\d+\] must be 0 or more"),
        ("speculate_set_stop_value_multi_seqs", "stop_seqs_len", 4, "has room for 3"),
        ("speculate_get_padding_offset", "token_num", 2**40, "token_num is"),
        ("eagle_get_hidden_states", "seq_lens_encoder", 999, r"needs hidden_states\[0:999\]"),
        ("speculate_get_token_penalty_multi_scores", "end_ids", 7, "vocabulary of 7"),
    ],
)
def test_an_error_names_the_array(name, key, value, message):
    op, arrays, attributes = case(name)
    arrays[key][:] = value
    with pytest.raises(tg.InvalidArgumentError, match=message):
        op(**arrays, **attributes)


def test_too_few_blocks_are_an_error_and_no_endless_loop():
    op, arrays, attributes = case("speculate_step_paddle")
    arrays["used_list_len"][:] = arrays["free_list_len"][:] = 0
    with pytest.raises(tg.InvalidArgumentError, match="too few blocks"):
        op(**arrays, **attributes)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    "name", [name for name in NAMES if any(a.dtype == "f" for a in case(name)[1].values())]
)
def test_sixteen_bit_floats(name, dtype):
    op, arrays, attributes = case(name)
    arrays = {key: array.astype(dtype) if array.dtype == "f" else array for key, array in arrays.items()}
    expected = expected_of(op, arrays, attributes)
    assert_same(outputs_of(op, arrays, attributes), expected)


def test_postprocess_on_large_batches_and_long_rows():
    rng = np.random.default_rng(0)
    drafts, lengths = rng.integers(-2, 2, (600, 3001)), np.zeros(600, np.int32)
    speculative.draft_model_postprocess(drafts, lengths, lengths.copy(), np.zeros(600, bool))
    assert (lengths == (drafts != -1).sum(1)).all()


def test_verify_draws_by_the_scores():
    op, arrays, attributes = case("speculate_verify", 6000)
    arrays.pop("sampled_token_ids", None)
    arrays["verify_tokens"][:], arrays["verify_scores"][:] = [20, 21, 22], [0.3, 0.1, 0.6]
    arrays["actual_candidate_len"][:], arrays["max_dec_len"][:], arrays["topp"][:] = 2, 99, 0.4
    arrays["stop_flags"][:] = arrays["is_block_step"][:] = False
    op(**arrays, **attributes | {"enable_topp": 1, "fixed_draw": 0, "accept_all_drafts": 0, "seed": 3})
    assert np.bincount(arrays["accept_tokens"][:6000, 0] - 20) / 6000 == pytest.approx([0.75, 0.25], abs=0.02)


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
    speculative.draft_model_postprocess(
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
        ("stop_flags", lambda a: a[:39], "batch size is 40 in seq_lens_this_time but 39 in stop_flags"),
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
