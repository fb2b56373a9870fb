"""/v1/embeddings with OpenAI's own client, against ONNX Runtime and NumPy."""

import json
from pathlib import Path

import numpy as np
import openai
import pytest
from served import ThreadServer, check_with_schemathesis, expect_refusal, no_proxy  # noqa: F401

import tensorgraft as tg
from flow.small_encoder import POSITIONS, WIDTH, WORDS, small_encoder
from harness import assert_close, run_onnxruntime
from programs import write_model
from tensorgraft import serve

MODEL = small_encoder()
VOCABULARY = {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2} | {f"w{i}": i for i in range(3, WORDS)}
TOKENIZER = {
    "version": "1.0",
    # Neither may apply: sentence-transformers sets its own.
    "truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0},
    "padding": {
        "strategy": {"Fixed": 8},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "[UNK]",
    },
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    "model": {"type": "WordLevel", "vocab": VOCABULARY, "unk_token": "[UNK]"},
}


def write_folder(folder, files=()):
    write_model(folder, MODEL)
    usual = {"tokenizer.json": TOKENIZER, "config.json": {"max_position_embeddings": POSITIONS}}
    for name, settings in (usual | dict(files)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    return folder


def modules(*kinds):
    return [
        {"type": f"sentence_transformers.models.{kind}", "path": f"{i}_{kind}"}
        for i, kind in enumerate(kinds)
    ]


def hidden(*words):
    ids = np.array([[1, *words, 2]])
    return run_onnxruntime(MODEL, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0][0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def vector_of(server, text, **fields):
    return np.float32(server.ask("/v1/embeddings", {"input": text, **fields}).json["data"][0]["embedding"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadServer(write_folder(tmp_path_factory.mktemp("encoder")), name="small") as server:
        yield server


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float", "dimensions": WIDTH}], ids=str)
def test_each_text_gets_its_own_vector(server, options):
    texts = [list(range(3 + i % 7, 4 + i % 7 + i % 19)) for i in range(70)]
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    assert [model.id for model in client.models.list()] == [client.models.retrieve("small").id] == ["small"]
    given = [" ".join(f"w{word}" for word in words) for words in texts]
    answer = client.embeddings.create(model="small", input=given, **options)
    assert [entry.index for entry in answer.data] == list(range(70))
    for words, entry in list(zip(texts, answer.data))[::6]:
        assert_close(np.float32(entry.embedding), unit(hidden(*words).mean(0)))
    assert answer.usage.prompt_tokens == sum(len(words) + 2 for words in texts)
    with pytest.raises(openai.NotFoundError, match="only the model 'small'"):
        client.embeddings.create(model="../other.onnx", input="w3")


def test_tokens_and_truncation(server):
    assert_close(vector_of(server, [1, 5, 2]), unit(hidden(5).mean(0)))
    assert_close(vector_of(server, "w5 " * 99, truncate=True), unit(hidden(*[5] * (POSITIONS - 2)).mean(0)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"input": "w5 " * 9999}, "10001 tokens, but the model takes 24"),
        ({"input": []}, "at least 1"),
        ({"input": ["w3", 4]}, r"'input\[1\]' must be a string"),
        ({"input": [[1], [WORDS]]}, f"index {WORDS}"),
        ({"input": "w3", "dimensions": 3}, f"have {WIDTH} dimensions"),
        ({"input": "w3", "normalize": False}, "'normalize' is not supported"),
    ],
    ids=range(6),
)
def test_bad_requests(server, body, message):
    expect_refusal(server.ask("/v1/embeddings", body), 400, message)


def test_the_models_own_settings(tmp_path):
    files = {
        "modules.json": modules("Transformer", "Pooling"),
        "1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "sentence_bert_config.json": {"max_seq_length": 5, "do_lower_case": True},
        "config_sentence_transformers.json": {"prompts": {"q": "w9 "}, "default_prompt_name": "q"},
    }
    with ThreadServer(write_folder(tmp_path, files)) as server:
        assert_close(vector_of(server, "W4 w5 w6", truncate=True), hidden(9, 4, 5)[0])
    with ThreadServer(tmp_path / "model.onnx", pooling="max") as server:
        assert_close(vector_of(server, "w4"), hidden(9, 4).max(0))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"modules.json": modules("Transformer", "Pooling", "Dense")}, "has a Dense module"),
        ({"1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True}}, "pools by 'weightedmean"),
        ({"modules.json": [1]}, "must list types and paths"),
    ],
    ids=range(3),
)
def test_settings_that_are_not_supported(tmp_path, files, message):
    with pytest.raises(tg.Error, match=message):
        serve.App(write_folder(tmp_path, files))


def test_minilm_by_its_name_on_the_hub():
    import embed_sentences

    path, tokenizer = embed_sentences.download()
    sentences = [sentence for batch in embed_sentences.BATCHES for sentence in batch]
    feeds = embed_sentences.tokenize(tokenizer, sentences)
    sums = (run_onnxruntime(Path(path), feeds)[0] * feeds["attention_mask"][..., None].astype("f")).sum(1)
    with ThreadServer(embed_sentences.REPOSITORY) as server:
        body = {"model": embed_sentences.REPOSITORY, "input": sentences}
        vectors = [entry["embedding"] for entry in server.ask("/v1/embeddings", body).json["data"]]
    assert_close(np.float32(vectors), np.float32(list(map(unit, sums))))


def test_schemathesis_finds_no_server_error(server):
    check_with_schemathesis(server, 8)
