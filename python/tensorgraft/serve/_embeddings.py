"""/v1/embeddings"""

import base64
from typing import Any

from prometheus_client import Counter

from tensorgraft.serve._exchange import Exchange
from tensorgraft.serve._openai import all_or_none, read_request
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import FLAG, IGNORED, TEXT, array, either, integer, one_of, record
from tensorgraft.serve._served import Served

_MOST_INPUTS = 2048
# So many of a request's texts wait for the model at once. They fill a batch, and let other requests in.
_LANES = 32

_TOKENS = array(integer(), 1)
REQUEST = record(
    {"input": either(TEXT, array(TEXT, 1, _MOST_INPUTS), _TOKENS, array(_TOKENS, 1, _MOST_INPUTS))},
    model=TEXT,
    encoding_format=one_of("float", "base64"),
    dimensions=integer(1),
    truncate=FLAG,
    user=IGNORED,
)


async def embed(exchange: Exchange, served: Served, name: str, tokens: Counter) -> None:
    embedder = served.embedder
    assert embedder is not None

    def tokenise(request: dict[str, Any]) -> list[list[int]]:
        given = request["input"]
        texts = [given] if isinstance(given, str) or isinstance(given[0], int) else given
        return [embedder.tokens_of(text, request.get("truncate", False)) for text in texts]

    request, rows = await read_request(exchange, REQUEST, name, tokenise)
    data: list[dict[str, Any]] = [{"object": "embedding", "index": index} for index in range(len(rows))]
    waiting = zip(data, rows)

    async def work() -> None:
        for entry, row in waiting:
            vector = await embedder.embed(row)
            if request.get("dimensions", len(vector)) != len(vector):
                raise RefusalError(400, f"this model's vectors have {len(vector)} dimensions", "dimensions")
            is_packed = request.get("encoding_format") == "base64"
            entry["embedding"] = base64.b64encode(vector.tobytes()).decode() if is_packed else vector

    await all_or_none(*(work() for _ in range(min(_LANES, len(rows)))))
    count = sum(map(len, rows))
    tokens.labels("prompt").inc(count)
    usage = {"prompt_tokens": count, "total_tokens": count}
    await exchange.answer_json({"object": "list", "data": data, "model": name, "usage": usage})
