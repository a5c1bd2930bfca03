"""The routes: the page, the API, its documentation and a health check."""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException as AnyHTTPException

from seq2seq import __version__
from seq2seq.errors import ConfigError, Seq2SeqError
from seq2seq.extras.serving import libretranslate, pages
from seq2seq.extras.serving.access import check_key, check_site
from seq2seq.extras.serving.bodies import (
    CLIENT_DISCONNECTED,
    check_count,
    check_length,
    error_message,
    read_fields,
    validate_fields,
)
from seq2seq.extras.serving.libretranslate import Language, LibreAnswer, LibreQuestion, TextResult
from seq2seq.extras.serving.responses import json_response, translate_to_json
from seq2seq.extras.serving.scheduler import Scheduler
from seq2seq.extras.serving.schemas import MAX_ALIGNED_CHARACTERS, Answer, Question
from seq2seq.extras.typed_text.translator import Translator, interruptible, search_width
from seq2seq.settings.schema import ServeConfig
from seq2seq.text.directions import Direction, choose_direction

_OVERHEAD_CHARACTERS = 10  # added to the cost of each text, since even the shortest needs a search
_LOOPBACK = ["127.0.0.1", "localhost"]
_ERRORS: dict[int | str, dict[str, Any]] = {
    400: {"description": "With q: a field is missing or wrong, or there is too much text"},
    403: {"description": "The key is missing or wrong, or another site's page sent the request"},
    413: {"description": "With texts: too many texts or characters"},
    422: {"description": "With texts: a field is missing or wrong. Or the body cannot be read."},
    500: {"description": "With q: the queue is full; try again"},
    503: {"description": "With texts: the queue is full; try again"},
}
# LibreTranslate answers every faulty request with 400. After a 503 or a 429, Weblate does not use
# a service for 30 minutes, whereas a 500 fails only that one request.
_LIBRETRANSLATE_STATUSES = {413: 400, 422: 400, 503: 500}
_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"oneOf": [Question.model_json_schema(), LibreQuestion.model_json_schema()]}
        },
        "application/x-www-form-urlencoded": {"schema": LibreQuestion.model_json_schema()},
        "multipart/form-data": {"schema": LibreQuestion.model_json_schema()},
    },
}


def create_app(translator: Translator, limits: ServeConfig, search: dict[str, Any]) -> FastAPI:
    """Build the application.

    Args:
        limits: The `serve` section of the config.
        search: Search settings for every request, which the request may override.
    """
    if limits.key is not None and not limits.key.strip():
        raise ConfigError("serve.key is empty. Give a key, or leave the setting out.")
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(title="seq2seq", version=__version__, docs_url=None, redoc_url=None)
    if limits.host in _LOOPBACK:  # otherwise a web page could reach the server by DNS rebinding
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK)
    service = _Service(translator, limits, search)
    server = pages.describe_server(translator, limits)
    id_header = {"X-Server-Id": server["id"]}

    @app.exception_handler(AnyHTTPException)
    async def error_response(_: Request, error: AnyHTTPException) -> Response:
        body = {"error": error_message(error.detail), "detail": error.detail}
        return JSONResponse(body, error.status_code, {**id_header, **(error.headers or {})})

    @app.post(
        "/translate",
        response_model=Answer | LibreAnswer,
        responses=_ERRORS,
        openapi_extra={"requestBody": _BODY},
    )
    async def translate(request: Request) -> Response:
        """Translate `texts`, or `q` as LibreTranslate does."""
        check_site(request)
        fields = await read_fields(request, limits)
        if "texts" in fields or fields.keys().isdisjoint(LibreQuestion.model_fields):
            response = await service.answer(request, fields)
            response.headers.update(id_header)
            return response
        try:
            return await service.answer_as_libretranslate(request, fields)
        except HTTPException as error:
            status = _LIBRETRANSLATE_STATUSES.get(error.status_code, error.status_code)
            return JSONResponse({"error": error_message(error.detail)}, status, error.headers)

    @app.get("/languages")
    async def languages() -> list[Language]:
        """The model's languages and directions, as LibreTranslate lists them."""
        return libretranslate.list_languages(translator)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Whether the model is ready, and its languages or else its several directions."""
        first, *others = directions = [direction._asdict() for direction in translator.directions]
        return {"status": "ok", **({"directions": directions} if others else first)}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return pages.render("translate.html", server)

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        return pages.render("docs.html", server, api=app.openapi(), url=request.base_url)

    return app


class _Service:
    """Handles both forms of `/translate`, ours and LibreTranslate's, with one scheduler."""

    def __init__(self, translator: Translator, limits: ServeConfig, search: dict[str, Any]) -> None:
        self._translator = translator
        self._limits = limits
        self._search = search
        self._scheduler = Scheduler(self._translate_batch, limits.max_queue)

    async def answer(self, request: Request, fields: dict[str, Any]) -> Response:
        check_key(request, fields.get("api_key"), self._limits.key)
        check_count(fields.get("texts"), self._limits)
        question = validate_fields(fields, Question)
        check_length(sum(map(len, question.texts)), "The request", self._limits)
        if question.alignments and any(
            len(text) > MAX_ALIGNED_CHARACTERS for text in question.texts
        ):
            raise HTTPException(
                413, f"Alignments are for texts of up to {MAX_ALIGNED_CHARACTERS} characters."
            )
        try:
            direction = choose_direction(
                self._translator.directions, question.source, question.target
            )
        except ConfigError as error:
            raise HTTPException(422, str(error)) from error
        options = question.model_dump(
            include={"n_best", "beam_size", "alignments"}, exclude_none=True
        )
        return json_response(await self._translate(request, question.texts, direction, options))

    async def answer_as_libretranslate(self, request: Request, fields: dict[str, Any]) -> Response:
        check_key(request, fields.get("api_key"), self._limits.key)
        given = {name: value for name, value in fields.items() if value not in (None, "")}
        check_count(given.get("q"), self._limits)
        question = validate_fields(given, LibreQuestion)
        for number, text in enumerate(question.texts, 1):  # LibreTranslate does not limit their sum
            check_length(len(text), f"Text {number}", self._limits)
        try:
            direction = libretranslate.direction_of(question, self._translator)
        except HTTPException:
            if not question.is_weblate_check:
                raise
            # Weblate only checks that there is no error.
            return JSONResponse(libretranslate.answer(question, [TextResult([""], 0)], "en"))
        options = {"n_best": question.n_best, "format": question.format}
        results = await self._translate(request, question.texts, direction, options)
        return JSONResponse(libretranslate.answer(question, results, direction.source))

    async def _translate(
        self, request: Request, texts: list[str], direction: Direction, options: dict[str, Any]
    ) -> list[Any]:
        options = self._search | options | {"direction": direction}
        try:
            future = self._scheduler.submit(texts, options, self._cost(texts, options))
            return await _unless_disconnected(future, request)
        except queue.Full as error:
            raise HTTPException(
                503, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from error
        except Seq2SeqError as error:
            raise HTTPException(422, str(error)) from error

    def _cost(self, texts: list[str], options: dict[str, Any]) -> int:
        """Estimate the work of a request, as its number of characters times the search width."""
        others = ("alignments", "format", "direction")
        search = {name: value for name, value in options.items() if name not in others}
        width = search_width(self._translator.direction(*options["direction"]), search)
        if options["n_best"] > 1:  # alternatives come from a second and wider search
            width += max(width, 2 * options["n_best"])
        if options.get("alignments"):  # the alignment of each alternative is extra work
            width += options["n_best"]
        return width * sum(len(text) + _OVERHEAD_CHARACTERS for text in texts)

    def _translate_batch(
        self, texts: list[str], options: dict[str, Any], pause: Callable[[], None]
    ) -> list[Any]:
        search = dict(options)
        translator = self._translator.direction(*search.pop("direction"))
        if (text_format := search.pop("format", None)) is None:
            return translate_to_json(translator, texts, search, pause)
        return libretranslate.translate(
            interruptible(translator, pause), texts, text_format, search
        )


async def _unless_disconnected(future: "Future[list[Any]]", request: Request) -> list[Any]:
    """Wait for the result of `future`, and cancel it if the client leaves first."""
    result = asyncio.wrap_future(future)
    # The body has been read, so the only message still to come is `http.disconnect`.
    disconnect = asyncio.ensure_future(request.receive())
    try:
        futures: list[asyncio.Future[Any]] = [result, disconnect]
        await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise HTTPException(400, CLIENT_DISCONNECTED)
        return result.result()
    finally:
        result.cancel()
        disconnect.cancel()
