"""Loads `tensorgraft serve` from loopback.

`embeddings` sends short texts to MiniLM from 32 clients, beside ONNX Runtime behind the same web server.
`chats` compares the tokens a second of eight streamed chats at once with those of one.
"""

import argparse
import asyncio
import base64
import contextlib
import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from http_client import Connection, encode
from live_server import LiveServer

WORDS = (
    "the a of to in is how what why can my best for near cheap old new city train ticket weather bread "
    "recipe python error battery phone garden river music school doctor price open today fix learn buy cook"
)
TOPICS = ["a lighthouse", "the ocean", "a robot", "ancient Rome", "a violin", "the desert", "bees", "a train"]


def queries(count: int) -> list[str]:
    """Of 4 to 14 words, and so of 6 to 16 tokens."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS.split(), rng.integers(4, 15))) for _ in range(count)]


async def load(
    port: int, requests: Iterator[bytes], clients: int, seconds: float
) -> tuple[float, list[float]]:
    """The requests a second, and the time of each. A client sends its next as soon as it has an answer."""
    times: list[float] = []
    start = time.perf_counter()

    async def client() -> None:
        with contextlib.closing(Connection(port)) as connection:
            while (sent := time.perf_counter()) < start + seconds:
                status, body = await connection.ask(next(requests))
                assert status == 200, body
                times.append(time.perf_counter() - sent)

    await asyncio.gather(*(client() for _ in range(clients)))
    return len(times) / (time.perf_counter() - start), times


def vectors(server: LiveServer, texts: list[str]) -> np.typing.NDArray[np.float32]:
    data = server.ask("/v1/embeddings", {"input": texts, "encoding_format": "base64"}).json["data"]
    return np.array([np.frombuffer(base64.b64decode(entry["embedding"]), np.float32) for entry in data])


def embeddings(options: argparse.Namespace) -> None:
    texts = queries(1000)
    requests = itertools.cycle([encode("/v1/embeddings", {"input": text}) for text in texts])
    cores = len(os.sched_getaffinity(0))
    peer = [sys.executable, str(Path(__file__).with_name("peer_server.py"))]
    with contextlib.ExitStack() as stack:
        servers = {"TensorGraft": stack.enter_context(LiveServer(options.encoder))}
        for workers, threads in [(cores, 1), (1, cores), (cores, cores)]:
            name = f"ONNX Runtime, {workers} runs of {threads} threads"
            servers[name] = stack.enter_context(LiveServer(workers, threads, options.encoder, command=peer))
        ours, *theirs = (vectors(server, texts[:64]) for server in servers.values())
        np.testing.assert_allclose([ours] * len(theirs), theirs, atol=1e-5)
        rates: dict[str, list[float]] = {name: [] for name in servers}
        times: dict[str, list[float]] = {name: [] for name in servers}
        for _, (name, server) in itertools.product(range(options.rounds), servers.items()):
            rate, taken = asyncio.run(load(server.port, requests, options.clients, options.seconds))
            rates[name].append(rate)
            times[name] += taken
            time.sleep(0.1)  # The peer's threads spin after a run.
    print(f"{options.clients} clients{'':26} requests/s  p50 ms  p99 ms  ours / this")
    for name in servers:
        p50, p99 = np.percentile(times[name], [50, 99]) * 1e3
        ratio = statistics.median(np.divide(rates["TensorGraft"], rates[name]))
        print(f"{name:36} {statistics.median(rates[name]):10.0f} {p50:7.1f} {p99:7.1f} {ratio:12.2f}")


async def chat(port: int, prompts: list[str], tokens: int) -> float:
    """The tokens a second of all the chats together, reading the prompts included."""

    async def one(prompt: str) -> int:
        body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": tokens}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        with contextlib.closing(Connection(port)) as connection:
            status, events = await connection.ask(encode("/v1/chat/completions", body))
        assert status == 200, events
        return int(json.loads(events.split(b"data: ")[-2])["usage"]["completion_tokens"])

    start = time.perf_counter()
    return sum(await asyncio.gather(*map(one, prompts))) / (time.perf_counter() - start)


def chats(options: argparse.Namespace) -> None:
    numbers = itertools.count()
    rates: dict[int, list[float]] = {1: [], 8: []}
    with LiveServer(
        options.decoder, *(["--quantize", options.quantize] if options.quantize else [])
    ) as server:
        asyncio.run(chat(server.port, TOPICS, 2))
        for _, count in itertools.product(range(options.rounds), rates):
            # No prompt is repeated, as the server would remember it.
            prompts = [f"{next(numbers)}. Write a long story about {topic}." for topic in TOPICS[:count]]
            rates[count].append(asyncio.run(chat(server.port, prompts, options.tokens)))
    one, eight = map(statistics.median, rates.values())
    ratio = statistics.median(np.divide(rates[8], rates[1]))
    print(f"tokens/s: {one:.0f} for one chat, {eight:.0f} for eight; ratio {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["embeddings", "chats"])
    parser.add_argument("--encoder", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--decoder", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quantize", choices=["int8", "int4"], help="for the decoder")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=64, help="of each chat")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each server's turn")
    options = parser.parse_args()
    for benchmark in (embeddings, chats):
        if options.only in (None, benchmark.__name__):
            benchmark(options)


if __name__ == "__main__":
    main()
