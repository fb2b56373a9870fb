"""An HTTP client for asyncio that costs little, as it shares the cores with the server that it loads."""

import asyncio
import json
import re
from typing import Any


def encode(path: str, body: Any, headers: str = "") -> bytes:
    """A POST. A body other than bytes goes as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n{headers}\r\n"
    return head.encode() + data


class Connection:
    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, request: bytes) -> asyncio.StreamReader:
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        self._streams[1].write(request)
        return self._streams[0]

    async def ask(self, request: bytes) -> tuple[int, bytes]:
        """The status and the body."""
        reader = await self.send(request)
        head = await reader.readuntil(b"\r\n\r\n")
        if length := re.search(rb"\ncontent-length: (\d+)", head):
            return int(head[9:12]), await reader.readexactly(int(length[1]))
        chunks = []
        while size := int(await reader.readline(), 16):
            chunks.append((await reader.readexactly(size + 2))[:-2])
        await reader.readline()
        return int(head[9:12]), b"".join(chunks)

    def close(self) -> None:
        """The next request opens another."""
        if self._streams is not None:
            self._streams[1].close()
            self._streams = None
