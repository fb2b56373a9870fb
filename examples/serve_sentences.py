"""Serves all-MiniLM-L6-v2 as a pipeline that finds the nearest topic of each sentence.

Needs what embed_sentences.py needs. The path of a placement file may be given as an argument.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from embed_sentences import download, embed, tokenize

import tensorgraft as tg
from tensorgraft import flow

TOPICS = ["pets and animals", "money and the economy", "cooking and food"]
TEXTS = [
    "A kitten naps on the couch. Interest rates rose again",
    "Knead the dough and let it rise",
    "The bank cut its forecast. The dog barks at birds. Season the soup with salt",
]


@flow.stage
def split(text: str) -> Iterator[str]:
    yield from text.split(". ")


class Tokenize:
    def __init__(self) -> None:
        _, self.tokenizer = download()

    def __call__(self, sentence: str) -> tuple[Any, ...]:
        return tuple(tokenize(self.tokenizer, [sentence]).values())


class NearestTopic:
    def __init__(self, vectors: Any) -> None:
        self.vectors = vectors

    def __call__(self, tokens: Any) -> str:
        return TOPICS[int(np.argmax(self.vectors @ tokens[0].mean(axis=0)))]


def main(placement: str | None = None) -> None:
    path, tokenizer = download()
    topics = embed(tg.Session(path), tokenize(tokenizer, TOPICS))
    minilm = flow.model(path, name="minilm")
    encode = flow.stage(Tokenize, outputs=3)()
    nearest = flow.stage(NearestTopic)(topics)

    def wire(text: flow.Port) -> tuple[flow.Port, flow.Port]:
        sentence = split(text)
        return sentence, nearest(minilm(*encode(sentence)))

    with flow.Pipeline(wire, placement=placement) as pipeline:
        for sentence, topic in pipeline.map(TEXTS):
            print(f"{topic:22} {sentence}")
        print(f"\n{pipeline.report()}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
