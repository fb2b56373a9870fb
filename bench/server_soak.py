"""Sends a server good, malformed, oversized and abandoned requests while its model is reloaded.

Exits with 1 if one gets anything but its own answer or a clear error, or if the server's memory grows.
"""

import argparse
import asyncio
import contextlib
import json
import random
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import tensorgraft as tg
from http_client import Connection, encode
from live_server import LiveServer
from tensorgraft import ops

WORDS, WIDTH, LONGEST = 50, 32, 20
BODY_BYTES = 20_000
STRETCHES = 10
# What the heaps may gain after the first stretch, as threads meet larger batches together.
SLACK_BYTES = 8 * 10**6
INFER = "/v2/models/soak/infer"

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((WORDS, WIDTH), np.float32)
# Odd versions of the model have the second.
WEIGHTS = RANDOM.standard_normal((2, WIDTH, WIDTH), np.float32) / WIDTH
TOKENIZER = {
    "version": "1.0",
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {str(word): word for word in range(WORDS)}, "unk_token": "0"},
}


def write_model(path: Path, version: int) -> None:
    b = tg.Builder("soak")
    x = ops.gather(b.constant(TABLE), b.input("input_ids", "int64", ["rows", "tokens"]))
    weight = WEIGHTS[version % 2]
    b.output("last_hidden_state", ops.softmax(x @ weight @ ops.transpose(x, perm=[0, 2, 1])) @ x @ weight)
    b.graph.save(path)


def expected_for(ids: list[int], version: int) -> Any:
    x, weight = TABLE[ids].astype(np.float64), WEIGHTS[version % 2]
    scores = np.exp(x @ weight @ x.T)
    return scores / scores.sum(1, keepdims=True) @ x @ weight


def is_close(got: Any, wanted: Any) -> bool:
    return np.size(got) == wanted.size and bool(np.abs(np.ravel(got) - wanted.ravel()).max() < 1e-4)


def inference(ids: list[int], **changes: object) -> bytes:
    given = {"name": "input_ids", "datatype": "INT64", "shape": [1, len(ids)], "data": ids}
    return encode(INFER, {"inputs": [given | changes]})


class Client:
    """Each kind of request says whether it got what it should."""

    def __init__(self, port: int, seed: int) -> None:
        self.connection = Connection(port)
        self._random = random.Random(seed)

    async def attempt(self) -> tuple[str, bool]:
        kinds = {self.text: 25, self.json: 25, self.binary: 25, self.malformed: 10, self.failing: 5}
        kinds |= {self.oversized: 5, self.abandoned: 5}
        (kind,) = self._random.choices(list(kinds), list(kinds.values()))
        return kind.__name__, await kind(
            self._random.choices(range(WORDS), k=self._random.randint(1, LONGEST))
        )

    async def text(self, ids: list[int]) -> bool:
        _, body = await self.connection.ask(encode("/v1/embeddings", {"input": " ".join(map(str, ids))}))
        means = [expected_for(ids, version).mean(0) for version in (0, 1)]
        return any(is_close(json.loads(body)["data"][0]["embedding"], x / np.linalg.norm(x)) for x in means)

    async def json(self, ids: list[int]) -> bool:
        answer = json.loads((await self.connection.ask(inference(ids)))[1])
        return is_close(answer["outputs"][0]["data"], expected_for(ids, int(answer["model_version"])))

    async def binary(self, ids: list[int]) -> bool:
        given = {"name": "input_ids", "datatype": "INT64", "shape": [1, len(ids)]}
        sized = given | {"parameters": {"binary_data_size": 8 * len(ids)}}
        head = json.dumps({"inputs": [sized], "parameters": {"binary_data_output": True}}).encode()
        header = f"Inference-Header-Content-Length: {len(head)}\r\n"
        _, body = await self.connection.ask(encode(INFER, head + np.array(ids, np.int64).tobytes(), header))
        start = len(body) - 4 * len(ids) * WIDTH
        version = int(json.loads(body[:start])["model_version"])
        return is_close(np.frombuffer(body[start:], np.float32), expected_for(ids, version))

    async def _is_refused(self, request: bytes, status: int, words: str) -> bool:
        got, body = await self.connection.ask(request)
        return got == status and words in str(json.loads(body)["error"])

    async def malformed(self, ids: list[int]) -> bool:
        request, words = self._random.choice(
            [
                (encode(INFER, b"{" + self._random.randbytes(len(ids)) + b"["), "not JSON"),
                (inference(ids, shape=[2, len(ids)]), "its data has the shape"),
                (inference(ids, datatype="FP32"), "must be INT64"),
                (inference(ids, name=f"no{ids[0]}"), f"no input 'no{ids[0]}'"),
                (encode("/v1/embeddings", {"input": "1", f"no{ids[0]}": 1}), "is not supported"),
            ]
        )
        return await self._is_refused(request, 400, words)

    async def failing(self, ids: list[int]) -> bool:
        stranger = self._random.randint(WORDS, 10**6)
        return await self._is_refused(inference([*ids, stranger]), 400, f"index {stranger} ")

    async def oversized(self, ids: list[int]) -> bool:
        large = encode(INFER, bytes(BODY_BYTES + len(ids)))
        request = self._random.choice([large, inference([], shape=[0, 2**40]), inference([1] * 3000)])
        return await self._is_refused(request, 413, "limit")

    async def abandoned(self, ids: list[int]) -> bool:
        request = inference(ids)
        await self.connection.send(request[: self._random.choice([20, len(request) - 5, len(request)])])
        self.connection.close()
        return True


async def stretch(
    server: LiveServer, path: Path, options: argparse.Namespace, seed: int
) -> Counter[tuple[str, bool]]:
    outcomes: Counter[tuple[str, bool]] = Counter()
    turns = iter(range(options.requests // STRETCHES))
    period = max(1, options.requests // options.reloads)
    reloading = asyncio.Lock()

    def reload(is_broken: bool) -> None:
        version, lines = int(server.metric("tensorgraft_model_version")), server.log.count("\n")
        if is_broken:
            path.write_bytes(b"half a model")
        else:
            write_model(path, version + 1)
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log(rf"\A(?:.*\n){{{lines + 1}}}")
        outcomes["reload", server.metric("tensorgraft_model_version") == version + (not is_broken)] += 1

    async def keep_asking(client: Client) -> None:
        with contextlib.closing(client.connection):
            for turn in turns:
                if turn % period == 0:
                    async with reloading:
                        await asyncio.to_thread(reload, turn // period % 4 == 3)
                outcome = await client.attempt()
                outcomes[outcome] += 1

    clients = [Client(server.port, seed * options.clients + index) for index in range(options.clients)]
    await asyncio.gather(*map(keep_asking, clients))
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--reloads", type=int, default=200)
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    outcomes: Counter[tuple[str, bool]] = Counter()
    resident = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "soak.onnx")
        write_model(path, 1)
        Path(folder, "tokenizer.json").write_text(json.dumps(TOKENIZER))
        with LiveServer(
            path, "--max-body", BODY_BYTES, "--max-tensor", "100KB", "--pooling", "mean"
        ) as server:
            for seed in range(STRETCHES):
                outcomes += asyncio.run(stretch(server, path, options, seed))
                resident.append(server.metric("process_resident_memory_bytes"))
            is_clean = "Traceback" not in server.log and "failed" not in server.log
    for (kind, is_right), count in sorted(outcomes.items()):
        print(f"{kind:10} {count:7} {'right' if is_right else 'WRONG'}")
    print("Resident MB after each tenth:", *(f"{size / 1e6:.1f}" for size in resident))
    is_flat = resident[-1] <= resident[0] + SLACK_BYTES
    return int(not (is_clean and is_flat and all(is_right for _, is_right in outcomes)))


if __name__ == "__main__":
    sys.exit(main())
