"""Reading the fields of a request, from JSON, a form or the query string."""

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
_JSON_OBJECT = TypeAdapter(dict[str, Any])


async def read_fields(request: Request, limits: ServeConfig) -> dict[str, Any]:
    """Return the fields of `request`. FastAPI would hold any body in memory, however large."""
    max_bytes = _BYTES_PER_CHARACTER * (limits.max_characters + limits.max_texts) + 4096
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise _too_large(limits)
    except ClientDisconnect as error:
        raise HTTPException(400, BROKEN_OFF) from error
    content_type = request.headers.get("content-type", "")
    # `curl -d` calls everything a form, so the body itself tells whether it is JSON.
    if "json" in content_type or body.lstrip().startswith((b"{", b"[")):
        try:
            return _JSON_OBJECT.validate_json(body)
        except ValidationError as error:
            raise _malformed(error) from error
    try:
        pairs = parse_qsl(request.url.query, errors="strict") + _form(body, content_type)
    except UnicodeError as error:
        raise HTTPException(422, "The request is not valid UTF-8.") from error
    fields: dict[str, Any] = dict(pairs)
    if len(texts := [value for name, value in pairs if name == "q"]) > 1:
        fields["q"] = texts
    return fields


def _form(body: bytes, content_type: str) -> list[tuple[str, str]]:
    if not content_type.lower().startswith("multipart/form-data"):
        return parse_qsl(body.decode(), errors="strict")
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


def check_size(texts: list[str], limits: ServeConfig) -> None:
    """Refuse `texts` that are over the `limits`."""
    if len(texts) > limits.max_texts or sum(map(len, texts)) > limits.max_characters:
        raise _too_large(limits)


def _too_large(limits: ServeConfig) -> HTTPException:
    return HTTPException(
        413,
        f"Send at most {limits.max_texts} texts and {limits.max_characters} characters at a time.",
    )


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
