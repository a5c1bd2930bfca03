"""Checks for signs that a corpus is not what the user intended, made after it is encoded."""

from collections import Counter

from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import REASONS, TOO_LONG, UNUSED, Pair
from seq2seq.corpus.inputs import Corpus
from seq2seq.errors import DataError
from seq2seq.settings.schema import CleanConfig, Config
from seq2seq.text import preprocessing_marks

_MARKS_SAMPLE_SIZE = 2000  # pairs


def check_dropped_pairs(cleaned: CleanedPairs, corpus: Corpus, config: Config) -> list[str]:
    """Return a warning for each training corpus that lost more than half of its pairs.

    Duplicates, empty pairs and pairs left out by `data.train_size` are not counted. If the loss is
    due to limits that the user did not set, this raises a `DataError` instead.
    """
    default_rules = ["slipped"]
    if config.max_length is None:
        default_rules.append(TOO_LONG)
    if config.clean.max_ratio == CleanConfig().max_ratio:
        default_rules.append("ratio")

    warnings = []
    for files, n_read in zip(corpus.train, cleaned.rows_read, strict=True):
        if not files:
            continue
        name = files[0].name
        by_file = cleaned.drops.by_file
        dropped = Counter(
            {reason: sum(by_file[file.name, reason] for file in files) for reason in REASONS}
        )
        usable = n_read - dropped.pop("duplicate") - dropped.pop("empty") - dropped.pop(UNUSED)
        if not usable:
            warnings.append(f"{name} adds nothing: its pairs lack a side, or are duplicates.")
        elif dropped.total() > usable / 2:
            main_reason = REASONS[dropped.most_common(1)[0][0]]
            problem = (
                f"{dropped.total():,} of the {usable:,} pairs in {name} are dropped. The main "
                f"reason is: {main_reason.description}. {main_reason.remedy}."
            )
            if sum(dropped[reason] for reason in default_rules) > usable / 2:
                raise DataError(problem)
            warnings.append(problem)
    return warnings


def check_preprocessing_marks(pairs: list[Pair], languages: tuple[str, str]) -> list[str]:
    """Return warnings if a side of `pairs` has another toolkit's subword marks or escapes."""
    sides = zip(*pairs[:_MARKS_SAMPLE_SIZE], strict=True)
    return [
        warning
        for language, texts in zip(languages, sides, strict=True)
        for warning in preprocessing_marks.warnings_about(f"the {language} training text", texts)
    ]
