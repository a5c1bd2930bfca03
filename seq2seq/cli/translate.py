"""`seq2seq translate`."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from seq2seq.cli.loading import load_translator, search_settings
from seq2seq.cli.output import Output
from seq2seq.cli.streams import checked_standard_input, read_in_chunks
from seq2seq.errors import ConfigError
from seq2seq.extras.documents.files import check_same_kind, translate_document
from seq2seq.extras.documents.kinds import Kind, kind_of
from seq2seq.extras.documents.passages import DOCUMENT_SEARCH
from seq2seq.extras.typed_text.results import as_record
from seq2seq.extras.typed_text.translator import CHUNK, Translator, alternatives
from seq2seq.readers.reading import read_lines
from seq2seq.settings.schema import Config, Request

log = logging.getLogger(__name__)

# Some programs treat these characters as line breaks, which would misalign the output's lines.
_STRAY_BREAK = re.compile("[\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def run(request: Request) -> None:
    """Translate the input that `request` names: a document, or else line by line."""
    config = request.config
    if isinstance(config.input, list):
        raise ConfigError("`translate` takes one input= file.")
    if config.alignments and config.format == "text":
        raise ConfigError("alignments=true needs format=jsonl.")
    kind = kind_of(config.input)
    translator = load_translator(config).direction()
    languages = (translator.source, translator.target)
    merges = kind is Kind.CATALOGUE and config.format == "text"
    output = Output(config.output, request, languages, merges_catalogue=merges)
    search = search_settings(request)
    encoding = config.data.encoding
    chunks: Iterable[str]
    if kind:
        if config.format != "text":
            raise ConfigError(f"{config.input} is {kind}, and keeps its format. Leave out format=.")
        check_same_kind(config.input, kind, config.output)
        translate = partial(translator.translate, **DOCUMENT_SEARCH | search)
        existing = output.path if merges and output.has_content else None
        chunks = [translate_document(config.input, kind, encoding, languages, translate, existing)]
    else:
        if config.input is None and sys.stdin.isatty():
            log.info(f"Type {translator.source} text, a line at a time. Ctrl-D ends.")
        lines = read_lines(config.input, encoding)
        if config.input in (None, "-"):
            lines = checked_standard_input(lines, encoding)
        chunks = _translated_lines(lines, translator, config, search)
    with output.open() as file:
        for chunk in chunks:
            file.write(chunk)
            file.flush()


def _translated_lines(
    lines: Iterator[str], translator: Translator, config: Config, search: dict[str, Any]
) -> Iterator[str]:
    """Yield the output for each chunk of `lines` as soon as that chunk has been read."""
    texts = (_STRAY_BREAK.sub(" ", line) for line in lines)
    for chunk in read_in_chunks(texts, CHUNK):
        if config.format == "text":
            # Alternatives share a line, between tabs, so that output and input lines still match.
            rows = list(map("\t".join, alternatives(translator, chunk, search)))
        else:
            found = translator.n_best(chunk, alignments=config.alignments, **search)
            records = map(as_record, chunk, found)
            rows = [json.dumps(record, ensure_ascii=False) for record in records]
        yield "".join(f"{row}\n" for row in rows)
