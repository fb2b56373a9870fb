"""Decoders that read positions and lengths in other ways, against ONNX Runtime on the whole text at once."""

import numpy as np
import pytest

import tensorgraft as tg
from harness import ENGINES, parse_model, random, run_onnxruntime

SIZE, VOCABULARY, POSITIONS, SWITCH = 16, 12, 200, 21
PROMPTS = [np.random.default_rng(n).integers(0, VOCABULARY, n).tolist() for n in (17, 2, 30, 20)]
PAST = '"past_key_values.0.key", "past_key_values.0.value"'
PRESENT = '"present.0.key", "present.0.value"'

START = """
    q = Gather(queries, input_ids)  k = Gather(keys, input_ids)  v = Gather(values, input_ids)
    shape = Shape(attention_mask)  total = Gather(shape, one)  total32 = Cast<to = 6>(total)
    count = ReduceSum<keepdims = 0>(attention_mask, second)  last = Sub(count, one)
    last32 = Cast<to = 6>(last)
"""
FIXED = "cos = Identity(short_cos)  sin = Identity(short_sin)"
BY_BRANCH = """cos, sin = If(is_long) <
    then_branch = t () => (c, s) { c = Identity(long_cos)  s = Identity(long_sin) },
    else_branch = e () => (c, s) { c = Identity(short_cos)  s = Identity(short_sin) }>"""
BY_WHERE = "cos = Where(is_long, long_cos, short_cos)  sin = Where(is_long, long_sin, short_sin)"
TABLES = {
    "fixed": FIXED,
    "by the mask's size": "is_long = Greater(total, switch)  " + BY_BRANCH,
    "by the mask's sum": "most = ReduceMax<keepdims = 0>(count)  is_long = Greater(most, switch)  "
    + BY_WHERE,
    "by position": "most = ReduceMax<keepdims = 0>(position_ids)  is_long = GreaterOrEqual(most, switch) "
    + BY_WHERE,
}
GROUPED = "com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1"
ROTATE = """qr = com.microsoft.RotaryEmbedding(q, position_ids, cos, sin)
    kr = com.microsoft.RotaryEmbedding(k, position_ids, cos, sin)"""
ATTENTION = {
    "rotated before": f"{ROTATE}  o, {PRESENT} = {GROUPED}>(qr, kr, v, {PAST}, last32, total32)",
    "rotated within": f"o, {PRESENT} = {GROUPED}, do_rotary = 1>(q, k, v, {PAST}, last32, total32, cos, sin)",
    "window": f"""{ROTATE}
        o, {PRESENT} = {GROUPED}, local_window_size = 5>(qr, kr, v, {PAST}, last32, total32)""",
    "lengths from the size": f"""{ROTATE}  end = Sub(total, one)  rows = Shape(last)  ends = Expand(end, rows)
        ends32 = Cast<to = 6>(ends)  o, {PRESENT} = {GROUPED}>(qr, kr, v, {PAST}, ends32, total32)""",
    "masked": f"""{ROTATE}  mask = Cast<to = 6>(attention_mask)
        o, {PRESENT} = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>(
            qr, kr, v, "", mask, "", {PAST})""",
}


def decoder(tables, attention, batch="b"):
    inputs = [f"int64[{batch}, n] input_ids", f"int64[{batch}, t] attention_mask"]
    inputs += [f"float[{batch}, 1, p, {SIZE}] {name}" for name in PAST.split(", ")]
    body = f"{START}  {TABLES[tables]}  {ATTENTION[attention]}  logits = MatMul(o, head)"
    if "position_ids" in body:
        inputs.append(f"int64[{batch}, n] position_ids")
    weights = {name: random(VOCABULARY, SIZE, seed=i) for i, name in enumerate(["queries", "keys", "values"])}
    # As in real models, the tables agree on the fast frequencies, which are all that short texts show.
    for name, stretch in (("short", 1), ("long", np.array([1, 1, 1, 2, 4, 8, 8, 8]))):
        angles = np.outer(np.arange(POSITIONS), 0.5 ** np.arange(SIZE // 2) / stretch)
        weights |= {f"{name}_cos": np.float32(np.cos(angles)), f"{name}_sin": np.float32(np.sin(angles))}
    return parse_model(
        f"g ({', '.join(inputs)}) => (logits, {PRESENT}) {{ {body} }}",
        one=np.int64(1),
        second=np.array([1]),
        switch=np.int64(SWITCH),
        head=random(SIZE, VOCABULARY),
        **weights,
    )


def greedy(model, prompt, count):
    text = list(prompt)
    for _ in range(count):
        ids = np.array([text])
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "position_ids": np.arange(len(text))[None]}
        nothing = np.zeros((1, 1, 0, SIZE), np.float32)
        logits = run_onnxruntime(model, {i.name: feeds.get(i.name, nothing) for i in model.graph.input})[0]
        text.append(int(logits[0, -1].argmax()))
    return text[len(prompt) :]


@pytest.mark.parametrize("attention", ATTENTION)
@pytest.mark.parametrize("tables", TABLES)
def test_each_prompt_gets_the_models_own_text(tables, attention):
    model = decoder(tables, attention)
    expected = [greedy(model, prompt, 24) for prompt in PROMPTS]
    for engine in ENGINES:
        generator = tg.Generator(model, decoder("fixed", attention), engine=engine)
        for drafts in (None, "ngram", "model"):
            for rows in (slice(0, 1), slice(None)):
                result = generator.generate(PROMPTS[rows], max_new_tokens=24, drafts=drafts, back_off=False)
                assert result.tokens == expected[rows], (engine, drafts)


def test_a_model_with_a_fixed_batch_takes_its_prompts_in_turn():
    model = decoder("fixed", "rotated within", batch="1")
    result = tg.Generator(model).generate(PROMPTS, max_new_tokens=5)
    assert result.tokens == [greedy(model, prompt, 5) for prompt in PROMPTS]


@pytest.mark.parametrize("attention", ["rotated before", "rotated within"])
@pytest.mark.parametrize("drafts", [None, "ngram"])
def test_a_row_ends_with_the_rotary_table(attention, drafts):
    model, prompts = decoder("fixed", attention), [[1, 2, 3] * 65, [4]]
    result = tg.Generator(model).generate(prompts, max_new_tokens=10, drafts=drafts, back_off=False)
    assert result.tokens == [greedy(model, prompts[0], POSITIONS + 1 - 195), greedy(model, prompts[1], 10)]


@pytest.mark.parametrize("tables", TABLES)
def test_chunks_and_remembered_prefixes_keep_to_one_table(tables):
    model, text = decoder(tables, "rotated before"), PROMPTS[2] + PROMPTS[0] + PROMPTS[3]
    generator = tg.Generator(model, chunk_tokens=8)
    for size, count in [(18, 2), (40, 4), (60, 4), (19, 5)]:
        assert generator.generate([text[:size]], max_new_tokens=count).tokens == [
            greedy(model, text[:size], count)
        ]
    assert generator.statistics.cached_tokens > 0
