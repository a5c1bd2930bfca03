"""The migrations that have to read a run's corpus again, or to use the extras.

They compute what an earlier release did not store. Each returns up-to-date input unchanged. The
formats, and the conversions that need only the stored values, are in `seq2seq/migrations.py`.
"""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seq2seq import migrations, storage
from seq2seq.corpus import store
from seq2seq.corpus.chunks import chunks_of
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError, DataError
from seq2seq.evaluation.evaluate import evaluate
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.exporting.shareable import FILE_NAME, Shareable, find_shareable, shareable_of
from seq2seq.extras.reports.model_scores import with_known_words
from seq2seq.jobs import preparing
from seq2seq.jobs.changed_data import changed_files
from seq2seq.readers.files import files_at
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import Vocabulary, load_vocabularies
from seq2seq.translation.model_folder import ModelDescription

log = logging.getLogger(__name__)


def data_folder(run: Run, config: Config, scratch: Path | None) -> Path:
    """Return the data folder of `run`, after adding the token ids that formats 1 and 2 lack.

    The ids are added to the run itself or, if `scratch` is given, to a copy in that folder.
    """
    folder = run.data
    if not migrations.lacks_token_ids(folder):
        return folder
    report = DataReport.load(folder)
    prepared = store.open_cached(report.key)
    if not prepared or prepared.report.fingerprint != report.fingerprint:
        if changed := changed_files(run, config):
            raise DataError(
                f"The data is not what {run.path} was started on: {changed} differs. Restore it, "
                f"or give a new run= folder, with train.init_from={run.path} to start from its "
                "model."
            )
        prepared = _prepare_again(run, config)
    if scratch:
        folder = shutil.copytree(folder, scratch / "data", copy_function=shutil.copyfile)
        folder.chmod(0o700)
    elif any(storage.is_private(Path(file["file"])) for file in prepared.report.files):
        storage.make_private(run.path)
        storage.make_private(prepared.folder)
    migrations.add_token_ids(folder, prepared.folder)
    return folder


def _prepare_again(run: Run, config: Config) -> Prepared:
    """Prepare the corpus of `run` from its files, keeping its vocabulary, dev set and test set."""
    held_out = {split: store.read_split(run.data, split) for split in ("dev", "test")}
    inherited = Inherited(load_vocabularies(run.data)[0], held_out=held_out)
    return preparing.prepare(config, preparing.read_corpora(config), inherited)


def with_lexicon(vocabulary: Vocabulary, run: Run | None) -> Vocabulary:
    """Return a model's `vocabulary` with a lexicon, which formats 1 and 2 lack.

    It is learnt from the corpus of the model's `run`, and stays empty if that is not possible.
    """
    if vocabulary.lexicon.counts or run is None or not run.data.is_dir():
        return vocabulary
    try:
        return replace(vocabulary, lexicon=_lexicon_of_corpus(run))
    except (ConfigError, DataError) as error:
        log.info(f"{run.path} has no lexicon, and none can be learnt from its corpus: {error}")
        return vocabulary


def _lexicon_of_corpus(run: Run) -> Lexicon:
    """Preparing a corpus learns its lexicon, and caches it for the next call."""
    config = run.config()
    if config.train.init_from:
        raise DataError("the model was fine-tuned, so it has also learnt from another corpus.")
    report = DataReport.load(run.data)
    for file in report.files:  # This comes first, or a named data set would be downloaded again.
        if not (report.synthetic or files_at(storage.expanded(file["file"]))):
            raise DataError(f"{file['file']} is gone.")
    if changed := changed_files(run, config):
        raise DataError(f"{changed} has changed.")
    return _prepare_again(run, config).vocabularies[0].lexicon


def scores(run: Run) -> dict[str, Any]:
    """Return the scores of a finished `run`, with the figures that releases before 0.3 lack."""
    stored = run.read_scores()
    if "known_words" in stored or "directions" in stored or not run.model.is_dir():
        return stored
    config = run.config()
    test = TestSet.of_run(run)
    translations = storage.read_lines(run.translations)
    scorer = Scorer(config.evaluate, test.target, config.normalize.form)
    computed = evaluate(translations, test, scorer)
    notes = list(dict.fromkeys([*stored["notes"], *computed["notes"]]))
    vocabulary = with_lexicon(ModelDescription.read(run.model).vocabulary(), run)
    return with_known_words(computed | stored | {"notes": notes}, translations, test, vocabulary)


def shareable(vocabulary: Vocabulary, run: Run | None) -> Shareable:
    """Return what an export of the model with this `vocabulary` may contain.

    Before format 4 a model did not record that. It is counted from the training pairs if the
    model's `run` has them, and otherwise estimated.
    """
    if FILE_NAME in vocabulary.attachments or run is None or migrations.lacks_token_ids(run.data):
        return shareable_of(vocabulary)
    storage.verify_checksums(run.data)
    (data,) = Prepared.open(run.data).directions

    def pairs(start: int, end: int) -> Iterator[Pair]:
        for index in range(start, end):
            source, target = map(data.vocabulary.lang.decode, data.train[index])
            yield source, target

    end = data.report.kept  # The augmented pairs come after this. They are copies of others.
    dictionary_start = end - data.report.corpora[-1].kept * data.report.has_dictionary
    dictionary = list(pairs(dictionary_start, end))
    found = find_shareable(partial(chunks_of, pairs(0, dictionary_start)), dictionary, vocabulary)
    return found.union(shareable_of(vocabulary)) if run.config().train.init_from else found
