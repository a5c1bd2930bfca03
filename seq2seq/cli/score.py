"""`seq2seq score`."""

import json
import logging
from collections.abc import Iterator

from seq2seq.cli.loading import load_translator
from seq2seq.cli.output import Output
from seq2seq.cli.streams import as_they_come
from seq2seq.corpus.cleaning import Pair
from seq2seq.errors import DataError
from seq2seq.readers.locating import locate
from seq2seq.readers.reading import read_lines, read_rows
from seq2seq.readers.rows import Reading
from seq2seq.settings.schema import Config, Request
from seq2seq.translation.translator import CHUNK, Translator

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Write the model's log-probability of each pair in the input that `request` names."""
    config = request.config
    translator = load_translator(config)
    output = Output(config.output, request, (translator.source, translator.target))
    if config.input in (None, "-"):
        pairs = _pairs_from_standard_input(config)
    else:
        pairs = _pairs_from_files(config, translator)
    with output.open() as file:
        for chunk in as_they_come(pairs, CHUNK):
            for pair, log_prob in zip(chunk, translator.score(chunk), strict=True):
                print(_line(pair, log_prob, config.format), file=file)
            file.flush()


def _line(pair: Pair, log_prob: float, output_format: str) -> str:
    if output_format == "text":
        return f"{log_prob:.4f}"
    source, target = pair
    record = {"source": source, "target": target, "log_prob": log_prob}
    return json.dumps(record, ensure_ascii=False)


def _pairs_from_standard_input(config: Config) -> Iterator[Pair]:
    for number, line in enumerate(read_lines(None, config.data.encoding, keep_tabs=True), 1):
        if line.strip() and line.count("\t") != 1:
            raise DataError(
                f"Standard input, line {number} is not a source, a tab and a target. "
                "For other formats, name the file with input=."
            )
        source, _, target = line.partition("\t")
        yield source, target


def _pairs_from_files(config: Config, translator: Translator) -> Iterator[Pair]:
    data = config.data
    source = data.source or translator.source
    target = data.target or translator.target
    reading = Reading(source, target, data.columns, data.encoding)
    for _, row in read_rows(locate(config.input, reading, "test"), reading):
        yield row.source, row.target
    skipped = [f"{count} {kind} got no score." for kind, count in reading.passed_over.items()]
    for note in reading.notes + skipped:
        log.warning(note)
