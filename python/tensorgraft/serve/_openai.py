"""What OpenAI's endpoints have in common."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from tensorgraft.serve._exchange import Exchange, parse_json
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import Schema

_T = TypeVar("_T")

# Tokenising is slower than copying, and no context is nearly so long.
_TEXT_BYTES = 4_000_000
# Such a request is tokenised sooner than a thread would take it over.
_BRIEF_BYTES = 4000


def check_model(request: dict[str, Any], name: str) -> None:
    if request.get("model", name) != name:
        raise RefusalError(404, f"this server has only the model '{name}'", "model", "model_not_found")


async def read_request(
    exchange: Exchange, schema: Schema, name: str, prepare: Callable[[dict[str, Any]], _T]
) -> tuple[dict[str, Any], _T]:
    """The request, and what `prepare` makes of it, which for a long one it does on another thread."""
    body = await exchange.read(_TEXT_BYTES)

    def understand() -> tuple[dict[str, Any], _T]:
        request = parse_json(body, schema)
        check_model(request, name)
        return request, prepare(request)

    return understand() if len(body) <= _BRIEF_BYTES else await asyncio.to_thread(understand)


async def all_or_none(*work: Any) -> None:
    """Awaits the coroutines side by side. If one fails, or this is cancelled, the rest are cancelled."""
    if len(work) == 1:
        await work[0]
        return
    tasks = list(map(asyncio.ensure_future, work))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
