"""The loops of generation against ONNX Runtime, on small models with the inputs that its tools write."""

import numpy as np
import onnx.parser
import pytest
from onnx import helper, numpy_helper

import tensorgraft as tg
from harness import check_error, check_model, make_model, random, run_onnxruntime

VOCABULARY = 12
TOKENS = {"eos_token_id": 3, "pad_token_id": 0}
WEIGHTS = {"words": random(VOCABULARY, 8), "places": random(32, 8), "qkv": random(8, 24) / 2}
WEIGHTS |= {"bias": random(24), "head": random(8, VOCABULARY, seed=1) / 2, "heads": np.int64([0, 0, 2, 4])}

DECODER_ONLY = """g (int32[b,s] input_ids, int32[b,s] position_ids, int32[b,t] attention_mask,
        float[2,b,2,p,4] past_0) => (float[b,s,12] logits, float[2,b,2,t,4] present_0) {
    w = Gather(words, input_ids)  q = Gather(places, position_ids)  x = Add(w, q)
    a, present_0 =
        com.microsoft.Attention<num_heads=2, unidirectional=1>(x, qkv, bias, attention_mask, past_0)
    h = Add(a, x)  logits = MatMul(h, head) }"""

SELF = "float[b,2,{1},4] {0}_key_self_0, float[b,2,{1},4] {0}_value_self_0"
CROSS = "float[b,2,e,4] {0}_key_cross_0, float[b,2,e,4] {0}_value_cross_0"
ENCODING = """split = Reshape(encoder_hidden_states, heads)
    present_key_cross_0 = Transpose<perm=[0,2,1,3]>(split)
    present_value_cross_0 = Sin(present_key_cross_0)"""
DECODING = """x = Gather(words, {ids})
    a, present_key_self_0, present_value_self_0 =
        com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(x, x, x{past})
    c = com.microsoft.MultiHeadAttention<num_heads=2>(a, {cross}_key_cross_0, {cross}_value_cross_0{mask})
    h = Sum(x, a, c)  logits = MatMul(h, head)"""


def subgraph(text):
    return onnx.parser.parse_graph(text)


def encoder_and_decoder(is_speech, encoder_decodes):
    mask = "" if is_speech else ", , encoder_attention_mask"
    mask_input = "" if is_speech else ", int32[b,e] encoder_attention_mask"
    inputs = ("float[b,e,8]" if is_speech else "int32[b,e]") + " encoder_input_ids" + mask_input
    hidden = "Cos(encoder_input_ids)" if is_speech else "Gather(words, encoder_input_ids)"
    nodes = f"encoder_hidden_states = {hidden} {ENCODING}"
    outputs = CROSS.format("present")
    if encoder_decodes:
        inputs += ", int32[b,s] decoder_input_ids"
        nodes += DECODING.format(ids="decoder_input_ids", past="", cross="present", mask=mask)
        own = SELF.format("present", "s")
        outputs = f"float[b,s,12] logits, float[b,e,8] encoder_hidden_states, {own}, {outputs}"
    step = DECODING.format(
        ids="input_ids", past=", , , , past_key_self_0, past_value_self_0", cross="past", mask=mask
    )
    caches = f"{SELF.format('past', 'p')}, {CROSS.format('past')}"
    results = f"float[b,1,12] logits, {SELF.format('present', 't')}"
    return {
        "encoder": subgraph(f"encoder ({inputs}) => ({outputs}) {{ {nodes} }}"),
        "decoder": subgraph(
            f"decoder (int32[b,1] input_ids{mask_input}, {caches}) => ({results}) {{ {step} }}"
        ),
    }


SINGLE = """input_ids max_length min_length repetition_penalty vocab_mask prefix_vocab_mask attention_mask
    presence_mask seed"""
BEAMS = """input_ids max_length min_length num_beams num_return_sequences length_penalty repetition_penalty
    vocab_mask prefix_vocab_mask attention_mask decoder_input_ids logits_processor cross_qk_layer_head
    extra_decoding_ids temperature"""


def search(op, given, **attributes):
    """A model of one search, whose subgraphs read their weights from it, and its feeds."""
    # ONNX Runtime takes the type of the scores from this input.
    needed = {"length_penalty": 1.0} if "Beam" in op else {}
    feeds = {name: np.atleast_1d(value) for name, value in (needed | given).items()}
    feeds = {name: x.astype(np.float32 if x.dtype.kind == "f" else np.int32) for name, x in feeds.items()}
    inputs = [name * (name in feeds) for name in (BEAMS if "Beam" in op else SINGLE).split()]
    while not inputs[-1]:
        inputs.pop()
    outputs = ["sequences"] + ["scores"] * ("Beam" in op)
    node = helper.make_node(op, inputs, outputs, domain="com.microsoft", **TOKENS | attributes)
    weights = {} if "Whisper" in op else WEIGHTS
    return make_model([node], feeds, outputs, weights, opset=17, dynamic=True), feeds


def check_search(model, feeds):
    if "num_beams" in feeds:
        # In a batch, ONNX Runtime looks at another row's scores to decide whether a row is done.
        rows = [
            run_onnxruntime(model, {name: x[[row]] if x.ndim > 1 else x for name, x in feeds.items()})
            for row in range(len(feeds["input_ids"]))
        ]
        check_model(model, feeds, tuple(np.concatenate(parts) for parts in zip(*rows)))
        return
    # Once every text has ended, it leaves the rest unwritten. Here the padding's token is never generated.
    (texts,) = run_onnxruntime(model, feeds)
    generated = texts[:, feeds["input_ids"].shape[1] :]
    generated *= np.logical_and.accumulate(generated != 0, axis=1)
    check_model(model, feeds, texts)


PROMPTS = {"input_ids": [[0, 0, 5, 7], [2, 9, 4, 1], [0, 11, 6, 6]], "max_length": 14, "min_length": 1}
PROMPTS |= {"vocab_mask": np.arange(12) != 0}
RULES = [
    ({}, {}),
    ({"repetition_penalty": 1.7, "min_length": 9}, {}),
    ({}, {"no_repeat_ngram_size": 2}),
    ({"vocab_mask": np.arange(12) % 4 != 0, "prefix_vocab_mask": random(3, 12) > 0}, {}),
    ({"attention_mask": [[0, 0, 1, 1], [1, 0, 1, 1], [0, 1, 1, 1]]}, {}),
]


@pytest.mark.parametrize(("given", "attributes"), RULES)
def test_greedy_search(given, attributes):
    check_search(*search("GreedySearch", PROMPTS | given, decoder=subgraph(DECODER_ONLY), **attributes))


@pytest.mark.parametrize(
    ("given", "attributes"),
    [
        *RULES,
        ({"num_beams": 1, "num_return_sequences": 1}, {}),
        ({"length_penalty": 0.5}, {"early_stopping": 1}),
        ({}, {"init_decoder": subgraph(DECODER_ONLY.replace("Add(a, x)", "Sub(a, x)"))}),
    ],
)
def test_beam_search(given, attributes):
    given = PROMPTS | {"num_beams": 3, "num_return_sequences": 2} | given
    check_search(*search("BeamSearch", given, decoder=subgraph(DECODER_ONLY), **attributes))


@pytest.mark.parametrize("encoder_decodes", [False, True])
@pytest.mark.parametrize("beams", [1, 3])
def test_beam_search_with_an_encoder(encoder_decodes, beams):
    given = PROMPTS | {"num_beams": beams, "num_return_sequences": beams, "repetition_penalty": 1.5}
    graphs = encoder_and_decoder(False, encoder_decodes)
    check_search(*search("BeamSearch", given, model_type=1, decoder_start_token_id=2, **graphs))


@pytest.mark.parametrize("given", [{}, {"decoder_input_ids": [[2, 5, 7], [2, 6, 1]], "temperature": 0.5}])
def test_beam_search_of_speech(given):
    given = PROMPTS | given | {"input_ids": random(2, 5, 8), "num_beams": 2, "num_return_sequences": 2}
    graphs = encoder_and_decoder(True, True)
    # For Whisper, ONNX Runtime does not let the subgraphs read the outer graph's weights.
    for graph in graphs.values():
        graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in WEIGHTS.items())
    check_search(*search("WhisperBeamSearch", given, model_type=2, decoder_start_token_id=2, **graphs))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"max_length": 4}, "max_length must be at least 5"),
        ({"num_beams": 0}, "num_beams must be at least 1"),
        ({"num_beams": 1000}, "at most 128"),
        ({"num_return_sequences": 3}, "3 sequences from 2 beams"),
        ({"vocab_mask": [1, 1]}, "vocab_mask must have shape"),
        ({"input_ids": [[12]]}, "index 12"),
        ({"input_ids": np.zeros((1, 0), int)}, "not empty"),
        ({"logits_processor": 1}, "logits_processor"),
    ],
)
def test_bad_settings_are_refused(given, message):
    given = PROMPTS | {"num_beams": 2, "num_return_sequences": 1} | given
    check_error(*search("BeamSearch", given, decoder=subgraph(DECODER_ONLY)), message)


@pytest.mark.parametrize(
    "attributes",
    [
        {"top_p": 1.0},
        {"top_p": 0.8, "temperature": 2.0},
        {"top_p": 0.7, "custom": 1},
        {"top_p": 0.1, "min_tokens_to_keep": 3},
    ],
)
@pytest.mark.parametrize("given", [{}, {"seed": 5}])
def test_sampling(given, attributes):
    attributes = {"min_tokens_to_keep": 1} | attributes
    check_search(*search("Sampling", PROMPTS | given, decoder=subgraph(DECODER_ONLY), **attributes))


def test_a_saved_search_keeps_the_names_that_onnx_runtime_needs(tmp_path):
    given = PROMPTS | {"num_beams": 2, "num_return_sequences": 1}
    model, feeds = search("BeamSearch", given, decoder=subgraph(DECODER_ONLY))
    tg.load(model).save(tmp_path / "search.onnx")
    saved = onnx.load(tmp_path / "search.onnx")
    np.testing.assert_equal(run_onnxruntime(saved, feeds), run_onnxruntime(model, feeds))
    check_search(saved, feeds)
