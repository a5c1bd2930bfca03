"""Encoding translations as JSON and sending them, in chunks.

With alignments, a response can reach hundreds of megabytes. Encoding, copying or freeing that much
in one call would block every other thread for seconds.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi.responses import Response, StreamingResponse

from seq2seq.extras.typed_text.results import Translation, as_record
from seq2seq.extras.typed_text.translator import Translator, interruptible

EncodedRecord = list[bytes]  # the chunks of one text's JSON object

_MAX_JOINED_BYTES = 2**20  # a larger response is streamed chunk by chunk


def translate_to_json(
    translator: Translator, texts: list[str], options: dict[str, Any], pause: Callable[[], None]
) -> list[EncodedRecord]:
    """Translate a batch, and encode each text's record as `translate format=jsonl` gives it.

    Args:
        options: Keyword arguments for `Translator.n_best`.
        pause: Called often, so that the scheduler can let cheaper requests go first.
    """
    n_best_lists = interruptible(translator, pause).n_best(texts, **options)
    # Each text's translations are removed from the list, and so freed, once they are encoded.
    return [_encode_record(text, n_best_lists.pop(0), pause) for text in texts]


def json_response(records: list[EncodedRecord]) -> Response:
    """Return the response that holds `records` as `{"translations": [...]}`."""
    chunks = [b'{"translations":[', *_with_commas(records), b"]}"]
    size = sum(map(len, chunks))
    if size <= _MAX_JOINED_BYTES:
        return Response(b"".join(chunks), media_type="application/json")
    headers = {"Content-Length": str(size)}
    return StreamingResponse(_stream(chunks), headers=headers, media_type="application/json")


def _encode_record(
    text: str, translations: list[Translation], pause: Callable[[], None]
) -> EncodedRecord:
    record = as_record(text, translations)
    alternatives = []
    for alternative in record.pop("n_best"):
        pause()
        alternatives.append([_encode(alternative)])
    other_fields = _encode(record).removesuffix(b"}")
    return [other_fields, b',"n_best":[', *_with_commas(alternatives), b"]}"]


def _encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def _with_commas(items: list[list[bytes]]) -> list[bytes]:
    chunks: list[bytes] = []
    for item in items:
        if chunks:
            chunks.append(b",")
        chunks += item
    return chunks


async def _stream(chunks: list[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
        await asyncio.sleep(0)  # let the event loop serve other connections
