"""Reading the fields of a request, from JSON, a form or the query string."""

import asyncio
import json
from email import policy
from email.parser import BytesParser
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect

from seq2seq.settings.schema import ServeConfig

Model = TypeVar("Model", bound=BaseModel)

BROKEN_OFF = "The client closed the connection."

_BYTES_PER_CHARACTER = 12  # at most: two \uXXXX escapes in JSON, or four %XX in a form
_BYTES_PER_FIELD = 200  # for its name and, in a multipart form, its boundary and headers
_MAX_FIELDS = 100  # besides the texts
_JSON_OBJECT = TypeAdapter(dict[str, Any])


async def read_fields(request: Request, limits: ServeConfig) -> dict[str, Any]:
    """Return the fields of `request`. FastAPI would hold any body in memory, however large."""
    content_type = request.headers.get("content-type", "")
    # The parser of multipart forms is slow, so they get only the room that one text can need.
    max_texts = 1 if _is_multipart(content_type) else limits.max_texts
    max_fields = limits.max_texts + _MAX_FIELDS
    max_bytes = _BYTES_PER_CHARACTER * limits.max_characters * max_texts
    max_bytes += _BYTES_PER_FIELD * max_fields
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise HTTPException(413, f"The body is over {max_bytes} bytes. Send fewer texts.")
    except ClientDisconnect as error:
        raise HTTPException(400, BROKEN_OFF) from error
    # Parsing a large form in the event loop would hold up every other request.
    query = request.url.query
    fields = await asyncio.to_thread(_parse, bytes(body), content_type, query, max_fields)
    if len(fields) > max_fields:  # validation would build an error for each
        raise _too_many_fields(max_fields)
    return fields


def _parse(body: bytes, content_type: str, query: str, max_fields: int) -> dict[str, Any]:
    # `curl -d` calls everything a form, so the body itself tells whether it is JSON.
    if "json" in content_type or body.lstrip().startswith((b"{", b"[")):
        try:
            return _JSON_OBJECT.validate_json(body)
        except ValidationError as error:
            raise _malformed(error) from error
    try:
        pairs = _url_encoded_pairs(query, max_fields)
        if _is_multipart(content_type):
            pairs += _multipart_pairs(body, content_type)
        else:
            pairs += _url_encoded_pairs(body.decode(), max_fields)
    except UnicodeError as error:
        raise HTTPException(422, "The request is not valid UTF-8.") from error
    fields: dict[str, Any] = dict(pairs)
    if len(texts := [value for name, value in pairs if name == "q"]) > 1:
        fields["q"] = texts
    return fields


def _is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/form-data")


def _url_encoded_pairs(text: str, max_fields: int) -> list[tuple[str, str]]:
    if text.count("&") >= max_fields:
        raise _too_many_fields(max_fields)
    return parse_qsl(text, keep_blank_values=True, errors="strict")


def _multipart_pairs(body: bytes, content_type: str) -> list[tuple[str, str]]:
    header = f"Content-Type: {content_type}\r\n\r\n".encode()
    pairs = []
    for part in BytesParser(policy=policy.HTTP).parsebytes(header + body).iter_parts():
        name = part.get_param("name", header="content-disposition")
        if isinstance(content := part.get_payload(decode=True), bytes):
            pairs.append((str(name), content.decode()))
    return pairs


def checked(fields: dict[str, Any], model: type[Model]) -> Model:
    """Return `fields` as a `model`, or say what is wrong with them."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise _malformed(error) from error


def check_count(texts: object, limits: ServeConfig) -> None:
    """Refuse more `texts` than the `limits` allow. They need not have been validated."""
    if isinstance(texts, list) and len(texts) > limits.max_texts:
        raise HTTPException(
            413, f"Send at most {limits.max_texts} texts at a time (serve.max_texts)."
        )


def check_length(length: int, subject: str, limits: ServeConfig) -> None:
    """Refuse a `length` in characters that is over the `limits`. `subject` is what has it."""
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


def message_of(error_detail: Any) -> str:
    """Return an `error_detail` as one sentence. It may be a list of problems with the fields."""
    if isinstance(error_detail, str):
        return error_detail
    problem = error_detail[0]
    name = problem["loc"][0] if problem["loc"] else "the body"
    if problem["type"] == "missing":
        return f"Invalid request: missing {name} parameter"
    return f"Invalid request: {name}: {problem['msg']}"
