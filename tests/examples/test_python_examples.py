import embed_sentences
import pytest
import read_digits
import serve_sentences

import tensorgraft as tg
from harness import ENGINES, assert_close, run_onnxruntime


@pytest.fixture(scope="module")
def minilm():
    from huggingface_hub import errors

    try:
        return embed_sentences.download()
    except (OSError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        pytest.skip(f"{embed_sentences.REPOSITORY} cannot be downloaded: {error}")


def test_read_digits(capsys):
    read_digits.main()
    assert "Read 31415926535897," in capsys.readouterr().out


@pytest.mark.parametrize("engine", ENGINES)
def test_minilm_agrees_with_onnxruntime(minilm, engine):
    path, tokenizer = minilm
    session = tg.Session(path, engine=engine)
    batches = [embed_sentences.tokenize(tokenizer, batch) for batch in embed_sentences.BATCHES]
    assert len({feeds["input_ids"].shape[1] for feeds in batches}) > 1
    for feeds in batches:
        assert_close(list(session.run(feeds).values()), run_onnxruntime(path, feeds), rtol=0, atol=1e-4)


def test_embed_sentences_pairs_the_paraphrases(minilm, capsys):
    embed_sentences.main()
    lines = capsys.readouterr().out.splitlines()
    nearest = dict(zip(lines[::2], lines[1::2]))
    assert "kitten" in nearest["The cat is asleep on the sofa."]
    assert "central bank" in nearest["Interest rates rose again."]
    assert "dough" in nearest["How do I bake bread?"]


def test_serve_sentences_finds_the_topics(minilm, capsys):
    serve_sentences.main()
    topics = [line.split()[0] for line in capsys.readouterr().out.splitlines()[:6]]
    assert topics == ["pets", "money", "cooking", "money", "pets", "cooking"]
