"""Encoding and sending translations, in pieces.

With alignments, an answer can come to hundreds of megabytes. Encoding, copying or freeing that much
in one call would stop every other thread for seconds.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi.responses import Response, StreamingResponse

from seq2seq.extras.typed_text.results import Translation, as_record
from seq2seq.extras.typed_text.translator import Translator, interruptible

EncodedRecord = list[bytes]  # the pieces of one text's JSON object

_MAX_JOINED_BYTES = 2**20  # a larger answer is sent piece by piece


def translate_to_json(
    translator: Translator, texts: list[str], options: dict[str, Any], pause: Callable[[], None]
) -> list[EncodedRecord]:
    """Translate a batch, and encode each text's record as `translate format=jsonl` gives it.

    Args:
        translator: The model.
        texts: The texts to translate.
        options: Keyword arguments for `Translator.n_best`.
        pause: Is called often, so that other work can go first.
    """
    found = interruptible(translator, pause).n_best(texts, **options)
    # Each text's translations are removed from the list, and so freed, once they are encoded.
    return [_encode_record(text, found.pop(0), pause) for text in texts]


def json_response(records: list[EncodedRecord]) -> Response:
    """Return the response that holds `records` as `{"translations": [...]}`."""
    pieces = [b'{"translations":[', *_with_commas(records), b"]}"]
    size = sum(map(len, pieces))
    if size <= _MAX_JOINED_BYTES:
        return Response(b"".join(pieces), media_type="application/json")
    headers = {"Content-Length": str(size)}
    return StreamingResponse(_one_at_a_time(pieces), headers=headers, media_type="application/json")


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
    pieces: list[bytes] = []
    for item in items:
        if pieces:
            pieces.append(b",")
        pieces += item
    return pieces


async def _one_at_a_time(pieces: list[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)  # let the event loop serve other connections
