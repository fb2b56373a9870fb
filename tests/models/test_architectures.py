"""Each architecture that `load` builds from a folder, against what transformers computes."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import tiny_models as tiny
from tiny_models import CONFIGS, DECODERS, ENCODER_FEEDS, TOKENS, WITH_ENCODER, recorded, tiny_folder

import tensorgraft as tg

# Their frequencies change with the length, so reading a text in parts is not the same as reading it whole.
STEADY = [name for name in DECODERS if name not in ("dynamic_rope", "phi3_long")]


def feeds_for(graph, name):
    if name in WITH_ENCODER:
        return ENCODER_FEEDS[CONFIGS[name]["model_type"]] | {"decoder_input_ids": TOKENS}
    return {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS)} | tiny.empty_cache(graph, 2)


def assert_logits(found, name, where=np.s_[:]):
    expected = recorded(f"{name}.logits")
    np.testing.assert_allclose(found, expected[where], rtol=0, atol=2e-5 * np.abs(expected).max())


def read_in_parts(run, cache, tokens, ends=(6, 7, 8, 14)):
    logits = []
    for start, end in zip((0, *ends), ends):
        mask = np.ones((len(tokens), end), np.int64)
        outputs = run({"input_ids": tokens[:, start:end], "attention_mask": mask} | cache)
        cache = cache | as_past(outputs)
        logits.append(outputs["logits"])
    return np.concatenate(logits, axis=1)


def as_past(outputs):
    return {key.replace("present", "past_key_values"): x for key, x in outputs.items() if "present" in key}


def peer_of(graph):
    session = onnxruntime.InferenceSession(graph.to_bytes())
    return lambda feeds: dict(zip([info.name for info in graph.outputs], session.run(None, feeds)))


@pytest.mark.parametrize("engine", ["tuned", "reference"])
@pytest.mark.parametrize("name", CONFIGS)
def test_logits(name, engine, tmp_path):
    graph = tg.load(tiny_folder(tmp_path, name))
    assert_logits(tg.Session(graph, engine=engine).run(feeds_for(graph, name))["logits"], name)


@pytest.mark.parametrize("name", CONFIGS)
def test_config_as_transformers_writes_it_today(name, tmp_path):
    config = json.loads(recorded(f"{name}.config").item())
    session = tg.Session(tiny.write_folder(tmp_path, config, tiny.weights_of(name), np.float32))
    assert_logits(session.run(feeds_for(session, name))["logits"], name)


@pytest.mark.parametrize("name", CONFIGS)
def test_saved_graph_runs_in_onnx_runtime(name, tmp_path):
    tg.load(tiny_folder(tmp_path, name)).save(tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    graph = tg.load(tmp_path / "model.onnx")
    assert_logits(peer_of(graph)(feeds_for(graph, name))["logits"], name)


@pytest.mark.parametrize("name", STEADY)
def test_cache(name, tmp_path):
    graph = tg.load(tiny_folder(tmp_path, name))
    assert_logits(read_in_parts(tg.Session(graph).run, tiny.empty_cache(graph, 2), TOKENS), name)


def assert_logprobs(steps, name, where):
    logits = recorded(f"{name}.logits")[where].astype(np.float64)
    expected = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    np.testing.assert_allclose([step.watched for step in steps], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", STEADY + WITH_ENCODER)
def test_generator(name, tmp_path):
    folder, inputs = tiny_folder(tmp_path, name), None
    encoder = tg.load(folder, part="encoder") if name in WITH_ENCODER else None
    if encoder is not None:
        inputs = [{key: x[:1] for key, x in ENCODER_FEEDS[CONFIGS[name]["model_type"]].items()}] * 14
    generator = tg.Generator(tg.load(folder, part="decoder"), encoder=encoder)
    prompts = [TOKENS[0, :length].tolist() for length in range(1, 15)]
    generated = generator.generate(prompts, inputs, max_new_tokens=1, watched_tokens=range(tiny.VOCABULARY))
    assert_logprobs([steps[0] for steps in generated.logprobs], name, 0)


@pytest.mark.parametrize("name", ["dynamic_rope", "phi3_long"])
def test_generator_reads_a_prompt_with_the_frequencies_of_its_whole_length(name, tmp_path):
    generator = tg.Generator(tiny_folder(tmp_path, name), chunk_tokens=4)
    prompts = [TOKENS[0, :5].tolist(), *TOKENS.tolist()]
    generated = generator.generate(prompts, max_new_tokens=1, watched_tokens=range(tiny.VOCABULARY))
    assert_logprobs([steps[0] for steps in generated.logprobs[1:]], name, np.s_[:, -1])


def test_generator_crosses_into_the_long_frequencies(tmp_path):
    options = {"logit_bias": {int(TOKENS[0, 13]): 100}, "watched_tokens": range(tiny.VOCABULARY)}
    generator = tg.Generator(tiny_folder(tmp_path, "phi3_long"))
    generated = generator.generate([TOKENS[0, :13].tolist()], max_new_tokens=2, **options)
    assert_logprobs(generated.logprobs[0][1:], "phi3_long", np.s_[0, -1:])


@pytest.mark.parametrize("runner", [lambda graph: tg.Session(graph).run, peer_of], ids=["ours", "peer"])
@pytest.mark.parametrize("name", WITH_ENCODER)
def test_encoder_and_decoder_apart(name, runner, tmp_path):
    encoder, decoder = (tg.load(tiny_folder(tmp_path, name), part=part) for part in ("encoder", "decoder"))
    encoded = runner(encoder)({key: x[:1] for key, x in ENCODER_FEEDS[CONFIGS[name]["model_type"]].items()})
    cache = tiny.empty_cache(decoder, 1) | as_past(encoded)
    assert_logits(read_in_parts(runner(decoder), cache, TOKENS[:1]), name, np.s_[:1])


@pytest.mark.parametrize("name", ["mistral", "gpt2"])
def test_padding_goes_on_the_right(name, tmp_path):
    session = tg.Session(tiny_folder(tmp_path, name))
    mask = (np.arange(14) < np.array([[14], [9]])).astype(np.int64)
    feeds = feeds_for(session, name)
    assert_logits(session.run(feeds | {"attention_mask": mask})["logits"][mask == 1], name, mask == 1)
    with pytest.raises(tg.InvalidArgumentError, match="attention_mask/must_be_ones_and_then_zeros"):
        session.run(feeds | {"attention_mask": mask[:, ::-1]})


@pytest.mark.parametrize("bands", [80, 128])
def test_log_mel_features(bands, tmp_path):
    config = CONFIGS["whisper"] | {"num_mel_bins": bands, "max_source_positions": 1500}
    (tmp_path / "config.json").write_text(json.dumps(config))
    graph = tg.load(tmp_path, part="features")
    expected = recorded(f"log_mel_{bands}")
    for run in (tg.Session(graph).run, peer_of(graph)):
        features = run({"samples": tiny.chirp()[None]})["input_features"]
        assert features.shape == (1, bands, 3000)
        np.testing.assert_allclose(features[0, :, :56], expected, rtol=0, atol=2e-4)
        np.testing.assert_allclose(features[0, :, 56:], expected.min(), rtol=0, atol=2e-4)


def test_graph_can_be_edited_and_optimised(tmp_path):
    graph = tg.load(tiny_folder(tmp_path, "smollm2"))
    feeds = feeds_for(graph, "smollm2")
    assert len(graph.value("model.embed_tokens.weight").users) == 2
    tg.optimize(graph)
    assert_logits(tg.Session(graph).run(feeds)["logits"], "smollm2")
