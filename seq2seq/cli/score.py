"""`seq2seq score`."""

import json
import logging
from collections.abc import Iterator

from seq2seq.cli.loading import load_translator
from seq2seq.cli.streams import as_they_come, output_to
from seq2seq.corpus.cleaning import Pair
from seq2seq.errors import DataError
from seq2seq.readers.locating import locate
from seq2seq.readers.reading import read_lines, read_rows
from seq2seq.readers.rows import Reading
from seq2seq.settings.schema import Config, Request
from seq2seq.translation.translator import CHUNK, Translator

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    config = request.config
    translator = load_translator(config)
    inputs = config.input if isinstance(config.input, list) else [config.input]
    with output_to(config.output, inputs) as output:
        for pairs in as_they_come(_pairs(config, translator), CHUNK):
            for (source, target), log_prob in zip(pairs, translator.score(pairs), strict=True):
                record = {"source": source, "target": target, "log_prob": log_prob}
                as_json = config.format != "text"
                print(
                    json.dumps(record, ensure_ascii=False) if as_json else f"{log_prob:.4f}",
                    file=output,
                )
            output.flush()


def _pairs(config: Config, translator: Translator) -> Iterator[Pair]:
    data = config.data
    if config.input in (None, "-"):
        for number, line in enumerate(read_lines(None, data.encoding, keep_tabs=True), 1):
            if line.strip() and line.count("\t") != 1:
                raise DataError(
                    f"Standard input, line {number} is not a source, a tab and a target."
                )
            yield line.partition("\t")[::2]
        return
    languages = data.source or translator.source, data.target or translator.target
    reading = Reading(*languages, data.columns, data.encoding)
    for _, row in read_rows(locate(config.input, reading, "test"), reading):
        yield row.source, row.target
    passed_over = [f"{n} {what} got no score." for what, n in reading.passed_over.items()]
    for note in reading.notes + passed_over:
        log.warning(note)
