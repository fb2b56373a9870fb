"""/v1/audio/transcriptions"""

import asyncio
import dataclasses
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from tensorgraft._errors import InterruptedRunError
from tensorgraft.serve._exchange import Exchange
from tensorgraft.serve._openai import check_model
from tensorgraft.serve._refusals import RefusalError
from tensorgraft.serve._schema import TEXT, check, number, one_of, record
from tensorgraft.serve._served import Served
from tensorgraft.text import Transcript

REQUEST = record(
    {"file": {"format": "binary"}},
    model=TEXT,
    language=TEXT,
    prompt=TEXT,
    temperature=number(0, 1),
    response_format=one_of("json", "text", "srt", "vtt", "verbose_json"),
    stream=one_of("false"),
    **{"timestamp_granularities[]": one_of("segment")},
)

# Apart from asyncio's own threads, which long recordings would keep from tokenising and reloading.
_threads = ThreadPoolExecutor(8, "transcribe")


async def _read_form(exchange: Exchange) -> dict[str, Any]:
    body = await exchange.read()
    if not exchange.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise RefusalError(415, "the body must be multipart/form-data")

    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(Headers(exchange.headers), stream(), max_files=1, max_fields=32)
    parser.spool_max_size = len(body)  # So that no recording is written to disk.
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError, LookupError) as error:
        raise RefusalError(400, f"the body is not a form: {error}") from None
    fields: dict[str, Any] = {}
    try:
        for name, value in form.multi_items():
            if name in fields:
                raise RefusalError(400, f"'{name}' is given twice", name)
            if isinstance(value, UploadFile) != (name == "file"):
                raise RefusalError(400, "'file', and no other field, must be an uploaded file", name)
            fields[name] = await value.read() if isinstance(value, UploadFile) else value or None
    finally:
        await form.close()
    try:
        fields["temperature"] = float(fields.get("temperature") or 0)
    except ValueError:
        raise RefusalError(400, "'temperature' must be a number", "temperature") from None
    check(fields, REQUEST)
    return fields


def _verbose(transcript: Transcript) -> dict[str, Any]:
    segments = [
        {"id": index, "seek": round(100 * segment.start), **dataclasses.asdict(segment)}
        for index, segment in enumerate(transcript.segments)
    ]
    whole = {"language": transcript.language, "duration": transcript.duration, "text": transcript.text}
    return {"task": "transcribe", **whole, "segments": segments}


async def transcribe(exchange: Exchange, served: Served, name: str) -> None:
    model = served.speech
    assert model is not None
    request = await _read_form(exchange)
    check_model(request, name)
    options = {key: request[key] for key in ("language", "prompt", "temperature") if key in request}
    abandoned = threading.Event()

    def work() -> Transcript:
        heard = [0.0]

        def progress(seconds: float, _: float) -> None:
            if abandoned.is_set():
                raise InterruptedRunError("nobody waits for the transcript")
            heard[0] = seconds

        segments = list(model.segments(request["file"], progress=progress, **options))
        return Transcript.of(segments, heard[0], options.get("language"))

    try:
        transcript = await asyncio.wrap_future(_threads.submit(work))
    finally:
        abandoned.set()
    form = request.get("response_format", "json")
    if form.endswith("json"):
        await exchange.answer_json({"text": transcript.text} if form == "json" else _verbose(transcript))
    else:
        text = {"srt": transcript.srt(), "vtt": transcript.vtt(), "text": transcript.text + "\n"}[form]
        await exchange.answer(text.encode(), "text/plain")
