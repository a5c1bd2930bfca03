"""Reading the files that the `data` settings name, and preparing their pairs for training."""

from collections.abc import Sequence

from seq2seq.corpus import preparation
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.store import Prepared
from seq2seq.extras.exporting.shareable import ShareableExtension
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.learning.extension import TypedTextExtension
from seq2seq.readers.directions import find_sources
from seq2seq.readers.sources import ModelInUse
from seq2seq.runs import Run
from seq2seq.settings.schema import Config, DataConfig, Request
from seq2seq.text.directions import matching_directions
from seq2seq.text.vocabulary import Vocabulary


def read_corpora(config: Config, models: Sequence[ModelInUse] = ()) -> list[Corpus]:
    """Find the files that `config` trains and tests on, for each direction.

    `models` describes each direction of the model to fine-tune, if there is one.
    """

    def model_for(data: DataConfig) -> ModelInUse | None:
        directions = [model.vocabulary.direction for model in models]
        alike = matching_directions(directions, *data.languages) or directions
        return models[directions.index(alike[0])] if models else None

    return [sources.corpus() for sources in find_sources(config, model_for)]


def prepare(config: Config, corpora: list[Corpus], inherited: Inherited | None = None) -> Prepared:
    """Clean, split and encode `corpora`, and learn what typed text and exports need to know."""
    extensions = [TypedTextExtension(config), ShareableExtension()]
    return preparation.prepare(config, corpora, inherited, extensions)


def model_in_use(
    vocabulary: Vocabulary, run: Run | None = None, request: Request | None = None
) -> ModelInUse:
    """Describe an existing model to the readers, which use it to tell the sides of new data apart.

    If the model's `run` read its files in reverse, new files are read in reverse too, unless
    `request` sets `data.reverse` itself.
    """
    word_counts = Conventions.of(vocabulary).source_words.folded_counts
    if run is None or request is None or "data.reverse" in request.given:
        return ModelInUse(vocabulary, word_counts)
    run = run.in_direction(vocabulary.direction.name)
    listing = DataReport.load(run.data).inventory if run.data.is_dir() else []
    columns = [entry["columns"] for entry in listing if entry["role"] == "train"]
    is_backwards = any(source > target for source, target in columns)
    return ModelInUse(vocabulary, word_counts, run.config().data.reverse or is_backwards)
