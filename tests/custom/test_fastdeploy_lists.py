"""FastDeploy's argument lists, called with `paddle` tensors as its own scripts call them."""

import numpy as np
import pytest
from speculative_batches import assert_same, case, expected_of

import tensorgraft as tg
from tensorgraft.compat import fastdeploy, paddle
from tensorgraft.compat.fastdeploy.model_executor.layers.sample.ops import speculate_logprob_utils
from tensorgraft.compat.fastdeploy.model_executor.ops import gpu, xpu
from tensorgraft.compat.fastdeploy.spec_decode import VerifyStrategy

LISTS = {
    f"{device}-{name}-{len(each.names())}-{each.operator.name}": (getattr(module, name), each)
    for device, module in {"xpu": xpu, "gpu": gpu}.items()
    for name in module.__all__
    for each in getattr(module, name).lists
}


def i32(*values):
    return paddle.to_tensor(values, "int32")


def i64(*values):
    return paddle.to_tensor(values, "int64")


def off():
    return paddle.zeros([1], "bool")


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize(("function", "chosen"), LISTS.values(), ids=LISTS)
def test_each_list_reaches_its_operator(function, chosen, by_name, monkeypatch):
    monkeypatch.setenv("SPECULATE_VERIFY_USE_TARGET_SAMPLING", "1")
    op, arrays, attributes = case(
        chosen.operator.name, seed=3 if function.__name__ == "speculate_verify" else 0
    )
    names = chosen.names()
    arrays = {key: array for key, array in arrays.items() if key in names.values()}
    attributes = {
        key: value if key in names.values() else 0 for key, value in attributes.items()
    } | chosen.settings
    attributes |= {
        "enable_topp": 0,
        "verify_strategy": 1,
        "token_budget": 1024 if "hybrid" in op.name else 128,
    }
    expected = expected_of(op, arrays, attributes)
    tensors = {key: paddle.to_tensor(array) for key, array in arrays.items()}
    given = {name: tensors.get(ours, attributes.get(ours, i32(7))) for name, ours in names.items()}
    found = function(**given) if by_name else function(*given.values())
    found = found if isinstance(found, list) else [found]
    assert_same([x.numpy() for x in found], [expected[index] for index in chosen.results] or expected)
    assert all(x is tensors[key] for x, key in zip(found, op.updates))


def test_the_lengths_of_the_lists():
    def lengths(function):
        return sorted(len(each.names()) for each in function.lists)

    assert lengths(xpu.draft_model_preprocess) == lengths(gpu.draft_model_preprocess) == [19, 22, 24, 26]
    assert lengths(xpu.speculate_verify) == [20, 21, 22, 23]
    assert lengths(xpu.speculate_update) == [11, 11, 12]
    assert lengths(xpu.speculate_set_stop_value_multi_seqs) == [9, 11]
    assert lengths(xpu.speculate_step_paddle) + lengths(xpu.speculate_step_system_cache) == [26, 27]
    with pytest.raises(
        tg.InvalidArgumentError, match=r"got 3 arguments.*\n.*\(seq_lens_encoder, seq_lens_dec"
    ):
        xpu.speculate_update(1, 2, 3)
    with pytest.raises(AttributeError, match="does not provide FastDeploy's moe_expert_ffn"):
        fastdeploy.moe_expert_ffn  # noqa: B018


def draft_step(module):
    """A row at step 1 reads two tokens."""
    history, stopped = i64([-1, 5, -1, -1]), off()
    module.draft_model_update(
        i64([6, 7]), i64([0, 0]), history, i32(2), i32(0), i32(4), i64(1), i32(0), stopped, off(), i64(99),
        i64(2), i64([0, 0]), np.int32(8), 0,
    )  # fmt: skip
    return history.tolist()[0], bool(stopped)


def test_the_xpu_records_every_token_and_the_gpu_the_last(monkeypatch):
    assert draft_step(xpu) == draft_step(fastdeploy) == ([-1, 5, 6, 7], False)
    assert draft_step(gpu) == ([-1, 5, -1, 7], False)
    monkeypatch.setenv("PREFILL_NODE_ONE_STEP_STOP", "1")
    assert draft_step(xpu)[1]
    monkeypatch.setenv("PREFILL_NODE_ONE_STEP_STOP", "yes")
    with pytest.raises(tg.InvalidArgumentError, match="PREFILL_NODE_ONE_STEP_STOP must be a whole number"):
        draft_step(xpu)


def verified(module, *first, draws=False, last=(False, False), **named):
    """The proposal 4 is the second candidate, and the target sampled 9."""
    tokens, count, _, _ = module.speculate_verify(
        *first, i64([0, 0]), i32(0), i64(0), off(), i32(0), i32(3), i64([1, 4]), i32(2), i64([3, 4], [5, 6]),
        paddle.full([2, 2], 0.5), i64(9), i64(2), off(), i32(0), i32(2, 2), i32(1), paddle.ones([1]), 8, 2,
        draws, *last, **named,
    )  # fmt: skip
    return tokens[0, :count].tolist()


def test_the_environment_chooses_how_to_verify(monkeypatch):
    assert verified(gpu, i64(9, 8)) == verified(xpu, last=()) == [4, 5]
    monkeypatch.setenv("SPECULATE_VERIFY_USE_TOPK", "1")
    assert verified(gpu) == verified(xpu, last=(False, True)) == [3]
    assert verified(gpu, last=(False, True)) == [4, 5]
    monkeypatch.setenv("SPECULATE_VERIFY_USE_TARGET_SAMPLING", "1")
    assert verified(gpu, i64(9, 8)) == [9]


def test_the_xpu_always_draws_the_same_unless_it_is_seeded():
    assert {verified(xpu, draws=True)[1] for _ in range(40)} == {5}
    assert {verified(gpu, draws=True)[1] for _ in range(40)} == {5, 6}
    assert {verified(xpu, draws=True, seed=seed)[1] for seed in range(40)} == {5, 6}


def test_the_token_budget_comes_from_the_environment(monkeypatch):
    def proposed():
        drafts, count = gpu.ngram_match(
            i64([7, 8, 9, 5, 4]), i64(5), i64([-1, 7, 8]), i64(2), i32(3), i64([8, 0, 0, 0]), i32(0), i32(0),
            i32(1), i64(50), 2, 1,
        )  # fmt: skip
        return drafts[0, 1:count].tolist()

    assert proposed() == [9, 5, 4]
    monkeypatch.setenv("INFER_WITH_REFERENCE_TOKENUM_THRESHOLD", "3")
    assert proposed() == [9, 5]


def test_lengths_that_the_offsets_have_no_room_for_are_cut():
    arguments = i64([1, 2, 3, 4], [5, 6, 7, 8]), i64([9], [10]), i32(2, 3), i64(4), i32(2, 3), i32(1, 0)
    assert [x.tolist() for x in xpu.speculate_get_padding_offset(*arguments)] == [
        [1, 2, 10, -1], [0, 2], [0, 0, 2, 2], [0, 2, 5], [0, 2, 5],
    ]  # fmt: skip
    assert gpu.speculate_get_padding_offset(*arguments)[1].tolist() == [0, 0, 1, 1]


def test_arrays_our_keywords_and_the_other_modules():
    lengths = np.zeros(1, np.int32)
    fastdeploy.draft_model_postprocess(
        np.int64([[3, 4, -1]]), lengths, np.int32([0]), stop_flags=np.zeros(1, bool)
    )
    assert lengths.tolist() == [2]
    assert isinstance(fastdeploy.speculate_get_seq_lens_output(lengths, lengths, lengths), np.ndarray)
    assert speculate_logprob_utils.speculate_insert_first_token is gpu.speculate_insert_first_token
    assert [each.value for each in VerifyStrategy] == [0, 1, 2]
