"""The routes: the page, the API, its documentation and a health check."""

import asyncio
import json
import queue
from concurrent.futures import Future
from functools import partial
from typing import Any

import jinja2
from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from seq2seq import __version__
from seq2seq.errors import Seq2SeqError
from seq2seq.serving.responses import EncodedRecord, json_response, translate_to_json
from seq2seq.serving.scheduler import Scheduler
from seq2seq.settings.schema import ServeConfig
from seq2seq.translation import results
from seq2seq.translation.translator import Translator, search_width

_BYTES_PER_CHARACTER = 12  # at most, in JSON: two \uXXXX escapes
_MAX_ALIGNED = 1000  # characters in a text; the number of weights is quadratic in this
_COST_OF_A_TEXT = 10  # characters to add to each, since even the shortest is searched
_LOOPBACK = ["127.0.0.1", "localhost"]
_BROKEN_OFF = "The client closed the connection."
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'"
)
_ERRORS: dict[int | str, dict[str, Any]] = {
    413: {"description": "Too many texts or characters"},
    422: {"description": "Not JSON, or not of this form"},
    503: {"description": "The queue is full; try again"},
}


class Question(BaseModel):
    """The body of a request."""

    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str] = Field(description="The texts to translate")
    n_best: int = Field(1, ge=1, le=10, description="How many translations of each, up to 10")
    beam_size: int | None = Field(
        None, ge=1, le=20, description="Up to 20; by default the server's"
    )
    alignments: bool = Field(False, description="Add attention between source and target words")


class Result(BaseModel):
    """The translations of one text."""

    source: str
    translation: str
    doubts: list[str] = Field(description="Any of dropped, invented, unfamiliar and unsure")
    n_best: list[results.Translation]


class Answer(BaseModel):
    """The body of a response."""

    translations: list[Result] = Field(description="One for each text, in order")


def create_app(translator: Translator, limits: ServeConfig, search: dict[str, Any]) -> FastAPI:
    """Build the application.

    Args:
        translator: The model to serve.
        limits: The `serve` section of the config.
        search: Search settings for every request, unless it gives its own.
    """
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(title="seq2seq", version=__version__, docs_url=None, redoc_url=None)
    if limits.host in _LOOPBACK:  # otherwise a web page could reach the server by DNS rebinding
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK)
    scheduler = Scheduler(partial(translate_to_json, translator), limits.max_queue)
    body = {
        "required": True,
        "content": {"application/json": {"schema": Question.model_json_schema()}},
    }

    @app.post(
        "/translate", response_model=Answer, responses=_ERRORS, openapi_extra={"requestBody": body}
    )
    async def translate(request: Request) -> Response:
        """Translate texts."""
        question = await _read_question(request, limits)
        options = search | question.model_dump(exclude={"texts", "alignments"}, exclude_none=True)
        try:
            cost = _cost(question, search_width(translator, options))
            future = scheduler.submit(
                question.texts, options | {"alignments": question.alignments}, cost
            )
            records = await _unless_disconnected(future, request)
        except queue.Full as error:
            raise HTTPException(
                503, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from error
        except Seq2SeqError as error:
            raise HTTPException(422, str(error)) from error
        return json_response(records)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the model is ready, and its languages."""
        return {"status": "ok", "source": translator.source, "target": translator.target}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return _html("translate.html", translator=translator, most_aligned=_MAX_ALIGNED)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return _html("docs.html", api=app.openapi(), limits=limits)

    return app


async def _read_question(request: Request, limits: ServeConfig) -> Question:
    """Read and check the body. FastAPI would hold all of it in memory, however large it was."""
    too_large = HTTPException(
        413,
        f"Send at most {limits.max_texts} texts and {limits.max_characters} characters at a time.",
    )
    max_bytes = _BYTES_PER_CHARACTER * (limits.max_characters + limits.max_texts) + 4096
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise too_large
    except ClientDisconnect as error:
        raise HTTPException(400, _BROKEN_OFF) from error
    try:
        question = Question.model_validate_json(body)
    except ValidationError as error:
        problems = json.loads(error.json(include_input=False, include_url=False))
        raise HTTPException(422, problems[:10]) from error
    if (
        len(question.texts) > limits.max_texts
        or sum(map(len, question.texts)) > limits.max_characters
    ):
        raise too_large
    if question.alignments and any(len(text) > _MAX_ALIGNED for text in question.texts):
        raise HTTPException(413, f"Alignments are for texts of up to {_MAX_ALIGNED} characters.")
    return question


def _cost(question: Question, width: int) -> int:
    """Estimate the work in `question`, as its characters times the `width` of the search."""
    if question.n_best > 1:  # alternatives come from a second and wider search
        width += max(width, 2 * question.n_best)
    if question.alignments:  # each alternative goes through the model once more
        width += question.n_best
    return width * sum(len(text) + _COST_OF_A_TEXT for text in question.texts)


async def _unless_disconnected(
    future: "Future[list[EncodedRecord]]", request: Request
) -> list[EncodedRecord]:
    """Wait for the result of `future`, and cancel it if the client leaves first."""
    result = asyncio.wrap_future(future)
    # The body has been read, so the only message still to come is `http.disconnect`.
    disconnect = asyncio.ensure_future(request.receive())
    try:
        either: list[asyncio.Future[Any]] = [result, disconnect]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise HTTPException(400, _BROKEN_OFF)
        return result.result()
    finally:
        result.cancel()
        disconnect.cancel()


def _html(template: str, **context: Any) -> HTMLResponse:
    # The pages extend the report's `page.html`.
    loaders = [jinja2.PackageLoader(f"seq2seq.{name}") for name in ("serving", "evaluation")]
    environment = jinja2.Environment(loader=jinja2.ChoiceLoader(loaders), autoescape=True)
    return HTMLResponse(environment.get_template(template).render(context, policy=_POLICY))
