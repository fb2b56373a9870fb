"""Embeds sentences with all-MiniLM-L6-v2, and finds the nearest neighbour of each.

Needs huggingface_hub and tokenizers 0.20 or newer, and downloads 90 MB the first time.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tensorgraft as tg

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Each batch has its own size and length. One Session serves them all.
BATCHES = [
    ["The cat is asleep on the sofa."],
    ["Interest rates rose again.", "A kitten naps on the couch.", "How do I bake bread?"],
    [
        "The central bank raised the cost of borrowing for the third time this year, citing inflation.",
        "Knead the dough, let it rise, and put the loaf in a hot oven.",
    ],
]


def download() -> tuple[str, Any]:
    """The model's path, and its tokenizer."""
    tokenizer: Any = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
        tokenizer.padding = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
    return hf_hub_download(REPOSITORY, "onnx/model.onnx"), tokenizer


def tokenize(tokenizer: Any, sentences: list[str]) -> dict[str, npt.NDArray[np.int64]]:
    """The sentences, padded with zeros to the length of the longest."""
    rows = [encoding.ids for encoding in tokenizer.encode_batch(sentences)]
    ids, mask = np.zeros((2, len(rows), max(map(len, rows))), np.int64)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
        mask[index, : len(row)] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def embed(session: tg.Session, feeds: dict[str, npt.NDArray[np.int64]]) -> Any:
    """A unit vector for each sentence: the direction of the mean of its tokens."""
    tokens = session.run(feeds)["last_hidden_state"]
    sums = (tokens * feeds["attention_mask"][..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    path, tokenizer = download()
    session = tg.Session(path)
    vectors = np.concatenate([embed(session, tokenize(tokenizer, batch)) for batch in BATCHES])
    sentences = [sentence for batch in BATCHES for sentence in batch]
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -1)
    for sentence, row in zip(sentences, similarity):
        print(f"{sentence}\n    {row.max():.2f}  {sentences[row.argmax()]}")


if __name__ == "__main__":
    main()
