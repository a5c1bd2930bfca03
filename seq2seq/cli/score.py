"""`seq2seq score`."""

import json
import logging
from collections.abc import Iterator

from seq2seq.cli.loading import load_translator, model_in_use
from seq2seq.cli.output import Output
from seq2seq.cli.streams import checked_standard_input, read_in_chunks
from seq2seq.corpus.cleaning import Pair, Row
from seq2seq.errors import DataError
from seq2seq.extras.typed_text.translator import CHUNK
from seq2seq.readers.evaluation_sets import check_direction
from seq2seq.readers.reading import read_lines
from seq2seq.readers.sources import ModelInUse, Sources
from seq2seq.readers.tables import Malformed
from seq2seq.settings.schema import Config, Request

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Write the model's log-probability for each line of the input that `request` names."""
    config = request.config
    is_stdin = config.input in (None, "-")
    model = None if is_stdin else model_in_use(request)
    translator = load_translator(config, model and model.vocabulary.direction).direction()
    output = Output(config.output, request, (translator.source, translator.target))
    pairs = _pairs_from_files(config, model) if model else _pairs_from_standard_input(config)
    with output.open() as file:
        for chunk in read_in_chunks(pairs, CHUNK):
            log_probs = iter(translator.score(filter(any, chunk)))
            for pair in chunk:
                print(_line(pair, next(log_probs) if any(pair) else None, config.format), file=file)
            file.flush()


def _line(pair: Pair, log_prob: float | None, output_format: str) -> str:
    if output_format == "text":
        return "nan" if log_prob is None else f"{log_prob:.4f}"
    source, target = pair
    record = {"source": source, "target": target, "log_prob": log_prob}
    return json.dumps(record, ensure_ascii=False)


def _pairs_from_standard_input(config: Config) -> Iterator[Pair]:
    encoding = config.data.encoding
    lines = checked_standard_input(read_lines(None, encoding), encoding)
    for number, line in enumerate(lines, 1):
        if line.strip() and line.count("\t") != 1:
            raise DataError(
                f"Standard input, line {number} is not a source, a tab and a target. "
                "For other formats, name the file with input=."
            )
        first, _, second = line.partition("\t") if line.strip() else ("", "", "")
        yield (second, first) if config.data.reverse else (first, second)


def _pairs_from_files(config: Config, model: ModelInUse) -> Iterator[Pair]:
    """Yield a pair for every row. It is empty for a header or any other row that is not a pair."""
    sources = Sources(config, model)
    bitexts = sources.bitexts_at(config.input, "test")
    check_direction(sources, model)
    for warning in sources.inventory.warnings():
        log.warning(warning)
    for bitext in bitexts:
        for line, item in bitext.items():
            if isinstance(item, Malformed):
                raise bitext.malformed_row_error(line, item)
            yield (item.source, item.target) if isinstance(item, Row) else ("", "")
