"""The layouts of published exports, against ONNX Runtime on the whole text at once."""

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import ENGINES, parse_model, random, run_onnxruntime

SIZE, VOCABULARY, POSITIONS = 16, 12, 60
PROMPTS = [np.random.default_rng(n).integers(0, VOCABULARY, n).tolist() for n in (1, 20, 5, 5)]
SOURCES = [np.random.default_rng(n).integers(0, VOCABULARY, (1, n)) for n in (3, 130, 7, 7)]
WEIGHTS = {name: random(SIZE, SIZE, seed=i) / 2 for i, name in enumerate(["wq", "wk", "wv", "xk", "xv"])} | {
    "words": random(VOCABULARY, SIZE, seed=6),
    "places": random(POSITIONS + 2, SIZE, seed=7),
    "head": random(SIZE, VOCABULARY, seed=8),
    "one": np.int64(1),
    "two": np.int64(2),
    "second": np.array([1]),
}
SELF = ['"past_key_values.0.decoder.key"', '"past_key_values.0.decoder.value"']
CROSS = [name.replace("decoder", "encoder") for name in SELF]
ATTEND = "com.microsoft.MultiHeadAttention<num_heads = 1"


def present(names):
    return ", ".join(names).replace("past_key_values", "present")


def model_of(inputs, outputs, body):
    return parse_model(f"g ({', '.join(inputs)}) => ({outputs}) {{ {body} }}", **WEIGHTS)


def caches(names, length, size=SIZE):
    return [f"float[b, 1, {length}, {size}] {name}" for name in names]


def projection(keys, values):
    return f"""xkeys = MatMul(encoder_hidden_states, xk)  {keys} = Unsqueeze(xkeys, second)
        xvalues = MatMul(encoder_hidden_states, xv)  {values} = Unsqueeze(xvalues, second)"""


def layer(results, *, has_past, cross=None, mask='""'):
    """As Optimum traces it: positions follow the size of the cache, and with one there is no causal mask."""
    start = f"shape = Shape({SELF[0]})  start = Gather(shape, two)" if has_past else "start = Sub(one, one)"
    logits, keys, values = results
    mixed = f'{ATTEND}>(h, {cross}, "", {mask})' if cross else "Neg(o)"
    return f"""{start}  ids = Shape(input_ids)  count = Gather(ids, one)  end = Add(start, count)
        steps = Range(start, end, one)  shifted = Add(steps, two)  p = Gather(places, shifted)
        w = Gather(words, input_ids)  x = Add(w, p)  q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
        o, {keys}, {values} = {ATTEND}, unidirectional = {int(not has_past)}>(
            q, k, v {', "", "", "", ' + ", ".join(SELF) if has_past else ""})
        h = Add(x, o)  c = {mixed}  y = Add(h, c)  {logits} = MatMul(y, head)"""


IDS, HIDDEN = "int64[b, n] input_ids", f"float[b, s, {SIZE}] encoder_hidden_states"
MASK = "int32[b, s] encoder_attention_mask"
RESULTS, BRANCH = ["logits", *present(SELF).split(", ")], ["l", "sk", "sv"]
EMBED = "e = Gather(words, input_ids)  {} = Tanh(e)"
ENCODER = model_of([IDS], "last_hidden_state", EMBED.format("last_hidden_state"))
PROJECT = projection(*present(CROSS).split(", "))
FIRST = model_of(
    [IDS, HIDDEN],
    f"{', '.join(RESULTS)}, {present(CROSS)}",
    PROJECT + layer(RESULTS, has_past=False, cross=present(CROSS)),
)
WITH_PAST = model_of(
    [IDS, *caches(SELF, "p"), *caches(CROSS, "s")],
    ", ".join(RESULTS),
    layer(RESULTS, has_past=True, cross=", ".join(CROSS)),
)
MERGED = model_of(
    [IDS, HIDDEN, MASK, *caches(SELF, "p"), *caches(CROSS, "z"), "bool[1] use_cache_branch"],
    f"{', '.join(RESULTS)}, {present(CROSS)}",
    f"""{", ".join(RESULTS)}, {present(CROSS)} = If(use_cache_branch) <
        then_branch = t () => (l, sk, sv, ck, cv) {{ ck = Identity({CROSS[0]})  cv = Identity({CROSS[1]})
            {layer(BRANCH, has_past=True, cross=", ".join(CROSS), mask="encoder_attention_mask")} }},
        else_branch = e () => (l, sk, sv, ck, cv) {{ {projection("ck", "cv")}
            {layer(BRANCH, has_past=False, cross="ck, cv", mask="encoder_attention_mask")} }}>""",
)
FORMS = {
    "merged": (MERGED, {"encoder": ENCODER}),
    "three files": (WITH_PAST, {"encoder": ENCODER, "first_decoder": FIRST}),
    "keys from the encoder": (
        WITH_PAST,
        {"encoder": model_of([IDS], present(CROSS), EMBED.format("encoder_hidden_states") + "  " + PROJECT)},
    ),
    "keys at each step": (
        model_of(
            [IDS, HIDDEN, *caches(SELF, "p")],
            ", ".join(RESULTS),
            projection("ck", "cv") + layer(RESULTS, has_past=True, cross="ck, cv"),
        ),
        {"encoder": ENCODER},
    ),
}


def greedy(model, prompt, count, **feeds):
    text = list(prompt)
    for _ in range(count):
        text.append(int(run_onnxruntime(model, feeds | {"input_ids": np.array([text])})[0][0, -1].argmax()))
    return text[len(prompt) :]


def translation(prompt, source, count):
    return greedy(FIRST, prompt, count, encoder_hidden_states=np.tanh(WEIGHTS["words"][source]))


@pytest.mark.parametrize("form", FORMS)
def test_an_encoder_with_its_decoder(form):
    decoder, parts = FORMS[form]
    expected = [translation(prompt, source, 12) for prompt, source in zip(PROMPTS, SOURCES)]
    inputs = [{"input_ids": source} for source in SOURCES]
    for engine in ENGINES:
        generator = tg.Generator(decoder, engine=engine, **parts)
        assert (generator.positions, generator.encoder_inputs) == (POSITIONS, ["input_ids"])
        for drafts in (None, "ngram"):
            assert generator.generate(PROMPTS, inputs, max_new_tokens=12, drafts=drafts).tokens == expected


def test_requests_that_must_be_equally_long_wait_for_each_other():
    generator = tg.Generator(MERGED, encoder=ENCODER)
    result = generator.generate([[1]] * 4, [{"input_ids": source} for source in SOURCES], max_new_tokens=20)
    assert result.tokens == [translation([1], source, 20) for source in SOURCES]
    assert generator.statistics.runs == 4 + 19


def test_a_prefix_serves_only_requests_with_the_same_inputs():
    generator, prompt = tg.Generator(MERGED, encoder=ENCODER), PROMPTS[1] * 2
    for source, cached in [(SOURCES[0], 0), (SOURCES[2], 0), (SOURCES[0], 24)]:
        request = generator.submit(prompt, {"input_ids": source.tolist()}, max_new_tokens=5)
        assert (request.result().tokens, request.cached_tokens) == (translation(prompt, source, 5), cached)


def test_remembered_sources_stay_within_the_bound():
    generator = tg.Generator(MERGED, encoder=ENCODER, cache_bytes=60_000)
    for size in range(1, 12):
        generator.generate([PROMPTS[1]], [{"input_ids": SOURCES[1][:, :size]}], max_new_tokens=2)
        assert 0 < generator.statistics.cache_bytes <= 60_000


def test_bad_encoders_and_inputs():
    for decoder, parts, message in [
        (MERGED, {}, "give the encoder too"),
        (WITH_PAST, {"encoder": ENCODER}, "give the one without a cache as first_decoder"),
        (grouped_decoder(), {"encoder": ENCODER}, "reads nothing of its result"),
    ]:
        with pytest.raises(tg.Error, match=message):
            tg.Generator(decoder, **parts)
    generator = tg.Generator(MERGED, encoder=ENCODER)
    for inputs, message in [
        (None, "input 'input_ids' is missing"),
        ({"ids": SOURCES[0]}, "no input 'ids'"),
        ({"input_ids": np.ones((2, 3), np.int64)}, "must be a batch of one"),
        ({"input_ids": np.ones((1, 3))}, "must be int64 but is float64"),
    ]:
        with pytest.raises(tg.InvalidArgumentError, match=message):
            generator.submit([1], inputs)
    with pytest.raises(tg.Error, match="99"):
        generator.submit([1], {"input_ids": [[99]]}).result()


def test_a_merged_decoder_whose_cached_half_takes_one_token():
    merged = model_of(
        [IDS, *caches(SELF, "p"), "bool[1] use_cache_branch"],
        ", ".join(RESULTS),
        f"""{", ".join(RESULTS)} = If(use_cache_branch) <
            then_branch = t () => (l, sk, sv) {{ {layer(BRANCH, has_past=True)} }},
            else_branch = e () => (l, sk, sv) {{ {layer(BRANCH, has_past=False)} }}>""",
    )
    whole = model_of([IDS], ", ".join(RESULTS), layer(RESULTS, has_past=False))
    generator = tg.Generator(merged, chunk_tokens=4)
    assert generator.positions == POSITIONS
    for drafts in (None, "ngram"):
        result = generator.generate(PROMPTS, max_new_tokens=12, drafts=drafts, back_off=False)
        assert result.tokens == [greedy(whole, prompt, 12) for prompt in PROMPTS]


def grouped_decoder(embedding="x = Identity(w)"):
    """As onnxruntime-genai's builder writes it, with a name for the size of a head."""
    return model_of(
        [IDS, "int64[b, t] attention_mask", *caches(SELF, "p", "kv_cache_dim")],
        ", ".join(RESULTS),
        f"""w = Gather(words, input_ids)  {embedding}  k = MatMul(x, wk)  v = MatMul(x, wv)
        shape = Shape(attention_mask)  total = Gather(shape, one)  total32 = Cast<to = 6>(total)
        count = ReduceSum<keepdims = 0>(attention_mask, second)  last = Sub(count, one)
        last32 = Cast<to = 6>(last)
        o, {present(SELF)} = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
            x, k, v, {", ".join(SELF)}, last32, total32)
        y = Add(x, o)  z = Tanh(y)  logits = MatMul(z, head)""",
    )


def next_logprobs(model, text):
    feeds = {name.strip('"'): np.zeros((1, 1, 0, SIZE), np.float32) for name in SELF}
    feeds |= {"input_ids": np.array([text]), "attention_mask": np.ones((1, len(text)), np.int64)}
    logits = run_onnxruntime(model, feeds)[0][0, -1]
    return logits - np.logaddexp.reduce(logits)


@pytest.mark.parametrize(
    "embedding",
    ["x = Identity(w)", "u, scale, zero = DynamicQuantizeLinear(w)  x = DequantizeLinear(u, scale, zero)"],
    ids=["in float32", "with one scale for all the tokens of a run"],
)
def test_logprobs_are_those_of_the_prompt_alone(embedding):
    model = grouped_decoder(embedding)
    generator = tg.Generator(model, chunk_tokens=2)
    result = generator.generate(PROMPTS, max_new_tokens=1, watched_tokens=range(VOCABULARY))
    for prompt, logprobs in zip(PROMPTS, result.logprobs):
        np.testing.assert_allclose(logprobs[0].watched, next_logprobs(model, prompt), atol=1e-4)


def test_the_context_length_may_be_in_the_metadata():
    model = grouped_decoder()
    assert tg.Generator(model).positions is None
    onnx.helper.set_model_props(model, {"context_length": "77"})
    assert tg.Generator(model).positions == 77
    onnx.helper.set_model_props(model, {"context_length": "many"})
    with pytest.raises(tg.InvalidModelError, match="must be a count but is 'many'"):
        tg.Generator(model)


def test_a_float16_cache_is_packed_too():
    model = grouped_decoder()
    half = onnx.ModelProto.FromString(model.SerializeToString())
    for value in half.graph.input[2:]:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    for weight in half.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            weight.CopyFrom(
                onnx.numpy_helper.from_array(WEIGHTS[weight.name].astype(np.float16), weight.name)
            )
    generator = tg.Generator(half)
    result = generator.generate(PROMPTS, max_new_tokens=3, watched_tokens=range(VOCABULARY))
    assert generator.statistics.runs == 3
    for prompt, new, logprobs in zip(PROMPTS, result.tokens, result.logprobs):
        np.testing.assert_allclose(logprobs[2].watched, next_logprobs(model, prompt + new[:2]), atol=0.05)


def test_a_decoder_that_was_traced_with_one_token_reads_its_prompt_token_by_token():
    traced = model_of([IDS, *caches(SELF, "p")], ", ".join(RESULTS), layer(RESULTS, has_past=True))
    whole = model_of([IDS], ", ".join(RESULTS), layer(RESULTS, has_past=False))
    result = tg.Generator(traced).generate(PROMPTS, max_new_tokens=6)
    assert result.tokens == [greedy(whole, prompt, 6) for prompt in PROMPTS]
