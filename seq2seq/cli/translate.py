"""`seq2seq translate`."""

import json
import logging
import sys

from seq2seq.cli.loading import load_translator, search_settings
from seq2seq.cli.overwriting import check_output
from seq2seq.cli.streams import as_they_come, output_to
from seq2seq.errors import ConfigError
from seq2seq.readers.reading import read_lines
from seq2seq.settings.schema import Request
from seq2seq.translation.rendering import Translation, as_record
from seq2seq.translation.translator import CHUNK

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Translate the input that `request` names, writing one line for each line."""
    config = request.config
    search = search_settings(request)
    if isinstance(config.input, list):
        raise ConfigError("`translate` takes one input= file.")
    if config.alignments and config.format == "text":
        raise ConfigError("alignments=true needs format=jsonl.")
    lines = read_lines(config.input, config.data.encoding)
    translator = load_translator(config)
    check_output(config.output, request, translator)
    if config.input is None and sys.stdin.isatty():
        log.info(f"Type {translator.source} text, a line at a time. Ctrl-D ends.")
    as_json = config.format != "text"
    with output_to(config.output) as output:
        for chunk in as_they_come(lines, CHUNK):
            found = translator.n_best(chunk, alignments=config.alignments, **search)
            for source, translations in zip(chunk, found, strict=True):
                record = as_record(source, translations)
                print(
                    json.dumps(record, ensure_ascii=False) if as_json else _plain(translations),
                    file=output,
                )
            output.flush()


def _plain(translations: list[Translation]) -> str:
    """Alternatives share a line, between tabs, so that output and input lines still match."""
    return "\t".join(translation.text for translation in translations)
