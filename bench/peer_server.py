"""`tensorgraft serve` with ONNX Runtime in the place of our engine, and all else the same.

usage: peer_server.py WORKERS THREADS MODEL [OPTIONS], for so many runs at once on so many threads each.
"""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import onnxruntime

import tensorgraft as tg
from tensorgraft import _commands


class PeerSession:
    def __init__(self, graph: tg.Graph, **_: object) -> None:
        self.inputs, self.outputs = graph.inputs, graph.outputs
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(sys.argv[2])
        self._session = onnxruntime.InferenceSession(graph.to_bytes(), options)
        self._workers = ThreadPoolExecutor(int(sys.argv[1]))

    async def run_async(self, feeds: dict[str, Any]) -> dict[str, Any]:
        results = await asyncio.get_running_loop().run_in_executor(
            self._workers, self._session.run, None, feeds
        )
        return {info.name: result for info, result in zip(self.outputs, results)}


if __name__ == "__main__":
    with mock.patch("tensorgraft.serve._loading.BatchingSession", PeerSession):
        sys.exit(_commands.run("serve", sys.argv[3:]))
