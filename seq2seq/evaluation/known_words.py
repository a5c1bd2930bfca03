"""Does a model translate the words that its corpus teaches, and which words does the corpus lack?

BLEU is carried by common words, and meaning by rare ones. A source word is taught if it and another
target word are each other's likeliest translation. It counts in a test sentence whose reference
has that translation, so looking words up in the corpus would score 100%.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

from seq2seq import storage
from seq2seq.corpus import run_data, store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.sources import Sources
from seq2seq.corpus.splitting import are_among
from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.errors import ConfigError, DataError
from seq2seq.evaluation.testset import TestSet
from seq2seq.readers.files import files_at
from seq2seq.runs import Run
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_BANDS = {"2-4": (2, 4), "5-19": (5, 19), "20-99": (20, 99), "100+": (100, math.inf)}
_RARE = (2, 19)
_LISTED = 20  # of the words that the corpus lacks


def known_words(translations: list[str], test: TestSet, vocabulary: Vocabulary) -> dict[str, Any]:
    """Return how many taught words are in the `translations` of `test`, and the words untaught.

    `vocabulary` is the model's, with the lexicon of its corpus.
    """
    assert test.sources is not None
    lexicon = vocabulary.lexicon

    def words_of(text: str) -> set[str]:
        return set(vocabulary.words(text))

    cases = []  # for each taught word in a sentence: its count in the corpus, and its success
    lacking: Counter[str] = Counter()
    sentences_lacking = 0
    for source, translation, *references in zip(
        test.sources, translations, *test.references, strict=True
    ):
        if not (expected := words_of(" ".join(references))):
            continue
        given = words_of(source)
        written = words_of(translation)
        cases += [
            (lexicon.counts.get(word, 0), lexicon.mutual[word] in written)
            for word in given
            if lexicon.mutual.get(word) in expected - {word}
        ]
        # A word that the reference keeps, such as a name, needs no teaching.
        absent = [word for word in sorted(given - expected) if _is_lacking(word, lexicon)]
        lacking.update(absent)
        sentences_lacking += bool(absent)

    def tally(least: float, most: float) -> dict[str, int]:
        found = [success for count, success in cases if least <= count <= most]
        return {"words": len(found), "translated": sum(found)}

    return {
        "by_count": [{"count": name, **tally(*band)} for name, band in _BANDS.items()],
        "rare": tally(*_RARE),
        "lacking": [{"word": word, "sentences": n} for word, n in lacking.most_common(_LISTED)],
        "sentences_lacking": sentences_lacking,
    }


def _is_lacking(word: str, lexicon: Lexicon) -> bool:
    is_known = word in lexicon.counts or word in lexicon.translations  # as from a dictionary
    return not is_known and not any(map(str.isdigit, word))


def as_table(known: dict[str, Any]) -> list[list[str]]:
    """Return the result `known` of `known_words` as cells, after a header."""
    rows = {band["count"]: band for band in known["by_count"]}
    rows[f"rare: {_RARE[0]}-{_RARE[1]}"] = known["rare"]
    table = [["times in the corpus", "test words", "translated"]]
    for name, row in rows.items():
        share = f"{row['translated'] / row['words']:.0%}" if row["words"] else "-"
        table.append([name, f"{row['words']:,}", share])
    return table


def with_lexicon(vocabulary: Vocabulary, run: Run | None) -> Vocabulary:
    """Return a model's `vocabulary`. If it has no lexicon, learn one from the corpus of its `run`.

    Releases before 0.3 stored none. If the corpus is gone, the lexicon stays empty.
    """
    if vocabulary.lexicon.counts or run is None or not run.data.is_dir():
        return vocabulary
    report = DataReport.load(run.data)
    path = storage.cache_folder() / "lexicons" / f"{report.fingerprint}.json"
    if not path.is_file():
        try:
            lexicon = learn_lexicon(_training_pairs(run, report), vocabulary.lang.tokenizer)
        except (ConfigError, DataError) as error:
            log.info(f"{run.path} has no lexicon, and its corpus cannot give one: {error}")
            return vocabulary
        with storage.writing(path.parent):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # a corpus may be private
        lexicon.save(path)
    with storage.reading_stored(path):
        return replace(vocabulary, lexicon=Lexicon(**storage.read_json(path)))


def _training_pairs(run: Run, report: DataReport) -> Iterator[Pair]:
    """Read the files of `run` again, and yield the pairs whose sources it was trained on."""
    config = run.config()
    if config.train.init_from:
        raise DataError("it is only a part of what this fine-tuned model has learnt.")
    for file in report.files:  # first, since a named data set would be downloaded
        if not (report.synthetic or files_at(storage.expanded(file["file"]))):
            raise DataError(f"{file['file']} is gone.")
    if changed := run_data.changed_files(run, config):
        raise DataError(f"{changed} has changed.")
    log.info(f"Learning the lexicon of {run.path} from its corpus, once")
    sources = Sources.find(config)
    keys = store.seen_keys(run.data)
    form = config.normalize.form
    pairs = dict.fromkeys(
        (normalize(row.source, form), normalize(row.target, form))
        for corpus in sources.corpora
        for bitext in corpus
        for row in sources.rows(bitext)
    )
    yield from compress(pairs, are_among([source for source, _ in pairs], keys))
