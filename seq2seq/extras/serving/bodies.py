"""Reading the fields of a request, from JSON, a form or the query string."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from python_multipart.multipart import parse_options_header
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from seq2seq.settings.schema import ServeConfig

Model = TypeVar("Model", bound=BaseModel)

CLIENT_DISCONNECTED = "The client closed the connection."

_BYTES_PER_CHARACTER = 12  # at most: two \uXXXX escapes in JSON, or four %XX in a form
_BYTES_PER_FIELD = 200  # for its name and, in a multipart form, its boundary and headers
_MAX_EXTRA_FIELDS = 100  # in addition to the texts
_JSON_OBJECT = TypeAdapter(dict[str, Any])


async def read_fields(request: Request, limits: ServeConfig) -> dict[str, Any]:
    """Return the fields of `request`. A body that is too large is refused before it is parsed."""
    content_type = request.headers.get("content-type", "")
    # Multipart forms are parsed in the event loop, so they may be only as large as one text needs.
    max_texts = 1 if _is_multipart(content_type) else limits.max_texts
    max_fields = limits.max_texts + _MAX_EXTRA_FIELDS
    max_bytes = _BYTES_PER_CHARACTER * limits.max_characters * max_texts
    body = await _read_body(request, max_bytes + _BYTES_PER_FIELD * max_fields)
    try:
        # `curl -d` labels every body as a form, so the body itself shows whether it is JSON.
        if "json" in content_type or body.lstrip().startswith((b"{", b"[")):
            fields = await asyncio.to_thread(_JSON_OBJECT.validate_json, body)
        else:
            fields = await _form_fields(request, body, max_fields)
    except ValidationError as error:
        raise _malformed(error) from error
    except UnicodeError as error:
        raise HTTPException(422, "The request is not valid UTF-8.") from error
    except MultiPartException as error:
        raise HTTPException(422, f"The form cannot be read. {error.message}") from error
    if len(fields) > max_fields:  # Validation would build an error for each of them.
        raise _too_many_fields(max_fields)
    return fields


async def _read_body(request: Request, max_bytes: int) -> bytes:
    """Read at most `max_bytes`. `Request.body` would hold a body of any size in memory."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise HTTPException(413, f"The body is over {max_bytes} bytes. Send fewer texts.")
    except ClientDisconnect as error:
        raise HTTPException(400, CLIENT_DISCONNECTED) from error
    return bytes(body)


async def _form_fields(request: Request, body: bytes, max_fields: int) -> dict[str, Any]:
    """Return the fields of the query string and of the form in `body`. A repeated `q` is a list."""
    text = body.decode()  # This rejects invalid UTF-8, which Starlette would read as Latin-1.
    pairs = _url_encoded_pairs(request.url.query, max_fields)
    if _is_multipart(request.headers.get("content-type", "")):
        pairs += await _multipart_pairs(request, body)
    else:  # Parsing a large form in the event loop would delay every other request.
        pairs += await asyncio.to_thread(_url_encoded_pairs, text, max_fields)
    fields: dict[str, Any] = dict(pairs)
    if len(texts := [value for name, value in pairs if name == "q"]) > 1:
        fields["q"] = texts
    return fields


def _is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/form-data")


def _url_encoded_pairs(text: str, max_fields: int) -> list[tuple[str, str]]:
    """Parse a query string or a URL-encoded form.

    Starlette's parser for these reads unescaped bytes as Latin-1, which would garble the UTF-8 that
    `curl -d q=été` sends.
    """
    if text.count("&") >= max_fields:
        raise _too_many_fields(max_fields)
    return parse_qsl(text, keep_blank_values=True, errors="strict")


async def _multipart_pairs(request: Request, body: bytes) -> list[tuple[str, str]]:
    """Parse a multipart form. An uploaded file, as from `curl -F q=@a.txt`, counts as its text."""
    _, options = parse_options_header(request.headers["content-type"])
    # The parser would silently drop the last field of a truncated form.
    if b"--%b--" % options.get(b"boundary", b"") not in body:
        raise HTTPException(422, "The form cannot be read. Its closing boundary is missing.")

    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    # The size of the body is already limited, and the caller limits the number of fields.
    parser = MultiPartParser(
        request.headers, stream(), max_fields=math.inf, max_part_size=len(body)
    )
    form = await parser.parse()
    try:
        return [
            (name, value if isinstance(value, str) else (await value.read()).decode())
            for name, value in form.multi_items()
        ]
    finally:
        await form.close()


def validate_fields(fields: dict[str, Any], model: type[Model]) -> Model:
    """Return `fields` as an instance of `model`, or raise a 422 error that lists the problems."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise _malformed(error) from error


def check_count(texts: object, limits: ServeConfig) -> None:
    """Raise a 413 error if `texts`, which may not be validated yet, is a list that is too long."""
    if isinstance(texts, list) and len(texts) > limits.max_texts:
        raise HTTPException(
            413, f"Send at most {limits.max_texts} texts at a time (serve.max_texts)."
        )


def check_length(length: int, subject: str, limits: ServeConfig) -> None:
    """Raise a 413 error if `length` characters is over the limit. `subject` names the text."""
    if length > limits.max_characters:
        raise HTTPException(
            413,
            f"{subject} has {length} characters. "
            f"Send at most {limits.max_characters} characters (serve.max_characters).",
        )


def _too_many_fields(max_fields: int) -> HTTPException:
    return HTTPException(413, f"The body has over {max_fields} fields. Send fewer texts.")


def _malformed(error: ValidationError) -> HTTPException:
    return HTTPException(422, json.loads(error.json(include_input=False, include_url=False))[:10])


def error_message(error_detail: Any) -> str:
    """Return an `error_detail` as one sentence. It may be a list of problems with the fields."""
    if isinstance(error_detail, str):
        return error_detail
    problem = error_detail[0]
    name = problem["loc"][0] if problem["loc"] else "the body"
    if problem["type"] == "missing":
        return f"Invalid request: missing {name} parameter"
    return f"Invalid request: {name}: {problem['msg']}"
