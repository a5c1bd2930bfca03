"""The routes: the page, the API, its documentation and a health check."""

import asyncio
import json
import queue
from typing import Any

import jinja2
from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from seq2seq import __version__
from seq2seq.errors import Seq2SeqError
from seq2seq.serving.batcher import Batcher
from seq2seq.settings.schema import ServeConfig
from seq2seq.translation import rendering
from seq2seq.translation.translator import Translator

_BYTES_PER_CHARACTER = 12  # at most, in JSON: two \uXXXX escapes
_MOST_ALIGNED = 1000  # characters in a text; its weights grow with the square
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'"
)
_ERRORS: dict[int | str, dict[str, Any]] = {
    413: {"description": "Too many texts or characters"},
    422: {"description": "Not JSON, or not of this form"},
    503: {"description": "The queue is full; try again"},
}


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str] = Field(description="The texts to translate")
    n_best: int = Field(1, ge=1, le=10, description="How many translations of each, up to 10")
    beam_size: int | None = Field(
        None, ge=1, le=20, description="Up to 20; by default the server's"
    )
    alignments: bool = Field(False, description="Add attention between source and target words")


class Result(BaseModel):
    source: str
    translation: str
    n_best: list[rendering.Translation]


class Answer(BaseModel):
    translations: list[Result] = Field(description="One for each text, in order")


def create_app(translator: Translator, limits: ServeConfig, search: dict[str, Any]) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(title="seq2seq", version=__version__, docs_url=None, redoc_url=None)
    if limits.host in ("127.0.0.1", "localhost"):  # or a web page could reach it by DNS rebinding
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    batcher = Batcher(translator.n_best, limits.max_queue)
    body = {
        "required": True,
        "content": {"application/json": {"schema": Question.model_json_schema()}},
    }

    @app.post(
        "/translate", response_model=Answer, responses=_ERRORS, openapi_extra={"requestBody": body}
    )
    async def translate(request: Request) -> JSONResponse:
        """Translate texts."""
        question = await _read_question(request, limits)
        options = search | question.model_dump(exclude={"texts"}, exclude_none=True)
        try:
            found = await asyncio.wrap_future(batcher.submit(question.texts, options))
        except queue.Full as error:
            raise HTTPException(
                503, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from error
        except Seq2SeqError as error:
            raise HTTPException(422, str(error)) from error
        return JSONResponse({"translations": list(map(rendering.as_record, question.texts, found))})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the model is ready, and its languages."""
        return {"status": "ok", "source": translator.source, "target": translator.target}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return _html("translate.html", translator=translator, most_aligned=_MOST_ALIGNED)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return _html("docs.html", api=app.openapi(), limits=limits)

    return app


async def _read_question(request: Request, limits: ServeConfig) -> Question:
    """Read and check the body here, so that one which is too large is never held whole."""
    too_large = HTTPException(
        413,
        f"Send at most {limits.max_texts} texts and {limits.max_characters} characters at a time.",
    )
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _BYTES_PER_CHARACTER * (limits.max_characters + limits.max_texts) + 4096:
                raise too_large
    except ClientDisconnect as error:
        raise HTTPException(400, "The request broke off.") from error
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
    if question.alignments and any(len(text) > _MOST_ALIGNED for text in question.texts):
        raise HTTPException(413, f"Alignments are for texts of up to {_MOST_ALIGNED} characters.")
    return question


def _html(template: str, **context: Any) -> HTMLResponse:
    # The frame and style are the report's.
    loaders = [jinja2.PackageLoader(f"seq2seq.{name}") for name in ("serving", "evaluation")]
    environment = jinja2.Environment(loader=jinja2.ChoiceLoader(loaders), autoescape=True)
    return HTMLResponse(environment.get_template(template).render(context, policy=_POLICY))
