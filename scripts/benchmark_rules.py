"""Take out each rule for typed text in turn, and print the chrF that is lost without it.

Each argument is a run, which is scored on its dev set; or RUN,FILE for other pairs, such as those
of another domain. A cell has the loss on the sentences as they are, and then on the same sentences
retyped in capitals, as chat, with a typo and so on. A rule that helps nowhere should be deleted.
"""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

from measuring import table_header, table_row
from sacrebleu import CHRF

from seq2seq import Translator, read_pairs
from seq2seq.corpus.store import read_split
from seq2seq.extras.reports.robustness import ways_of_typing
from seq2seq.extras.typed_text.conventions.casing import Casing
from seq2seq.runs import Run
from seq2seq.translation.translator import PlainTranslator


def returning(value: Any) -> Callable[..., Any]:
    """Return a function that ignores its arguments and gives `value`."""
    return lambda *_, **__: value


def unchanged(_self: Any, value: Any, *_: Any, **__: Any) -> Any:
    """A method that returns its first argument."""
    return value


# For each rule, the function that applies it, and one that does nothing.
RULES: dict[str, tuple[str, Callable[..., Any]]] = {
    "splitting into sentences": ("segments.sentence_starts", returning([])),
    "cutting at rare marks": ("segments.Segmenter._punctuation_cuts", returning([])),
    "cutting out quoted speech": ("segments._quoted_speech_cuts", returning([])),
    "a first word in lower case": ("segments.Segmenter._as_first_word", unchanged),
    "a known number for a rare one": (
        "segments.Segmenter._is_untaught_count",
        returning(False),
    ),
    "recognising ALL CAPS": ("segments.is_upper", returning(False)),
    "recognising Title Case": ("names.Names.is_title_case", returning(False)),
    "guessing a final mark": ("conventions.final_marks.FinalMarks.guess", returning("")),
    "recasing words": ("spelling.Speller._recased", unchanged),
    "repairing typos": ("spelling.Speller._repaired", returning(None)),
    "copying unknown words": ("names.Names._should_copy_unknown", returning(False)),
    "sparing forms of known words": (
        "conventions.known_words.KnownWords.resembles_known",
        returning(False),
    ),
    "copying surnames": ("names.Names._follows_name", returning(False)),
    "copying rare words with a capital": ("names.Names._is_rare_word", returning(False)),
    "joining the parts of a name": ("names.Names._class_letter", returning(" ")),
    "copying unseen characters": ("names.Names.hide_unreadable", unchanged),
    "choosing a complete translation": ("pipeline.must_appear", returning(False)),
    "the corpus's typography": ("conventions.typography.Typography.apply", unchanged),
}


def remember_searches(translator: PlainTranslator) -> None:
    """Have `translator` search each source once, since a rule changes few of them."""
    search = translator.search
    found: dict[Any, Any] = {}

    def remembering(
        sources: list[list[int]], settings: Any, seed: int, _attention: bool
    ) -> list[Any]:
        settings_key = repr(settings)
        keys = [(settings_key, tuple(source)) for source in sources]
        new = [key for key in dict.fromkeys(keys) if key not in found]
        found.update(
            zip(new, search([list(ids) for _, ids in new], settings, seed, True), strict=True)
        )
        return [found[key] for key in keys]

    translator.search = remembering  # type: ignore[method-assign, assignment]


def losses(argument: str, size: int) -> dict[str, str]:
    """Return the table's column for one `argument`, from up to `size` of its pairs."""
    run, _, file = argument.partition(",")
    translator = Translator.load(run)
    remember_searches(translator._choose().plain)
    languages = (translator.source, translator.target)
    pairs = list(read_pairs(file, *languages)) if file else read_split(Run(Path(run)).data, "dev")
    sources, references = map(list, zip(*pairs[:: len(pairs) // size + 1], strict=True))
    forms = cycle(ways_of_typing(Casing.learn(sources), Casing.learn(references)).values())
    retyped = [
        (form.source([source])[0], form.reference([reference])[0], form.lenient)
        for source, reference, form in zip(sources, references, forms, strict=False)
    ]
    as_typed: list[Any] = [(*pair, list) for pair in zip(sources, references, strict=True)]
    sets = [
        (rows, CHRF(references=[[lenient([reference])[0] for _, reference, lenient in rows]]))
        for rows in (as_typed, retyped)
    ]

    def scores(rule: tuple[str, Callable[..., Any]] | None, **search: Any) -> list[float]:
        found = []
        with patch(f"seq2seq.extras.typed_text.{rule[0]}", rule[1]) if rule else nullcontext():
            for rows, metric in sets:
                texts = zip(
                    translator.translate([row[0] for row in rows], **search), rows, strict=True
                )
                output = [lenient([text])[0] for text, (_, _, lenient) in texts]
                found.append(metric.corpus_score(output, None).score)
        return found

    default = scores(None)
    without = {name: scores(rule) for name, rule in RULES.items()}
    without["the shortlist"] = scores(None, shortlist=False)
    without["everything: the network alone"] = scores(
        None, verbatim=True, protect=False, shortlist=False
    )
    return {
        name: ", ".join(f"{a - b:.2f}" for a, b in zip(default, found, strict=True))
        for name, found in without.items()
    }


def main() -> None:
    """Print a row for each rule."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN[,FILE]")
    parser.add_argument("--size", type=int, default=500, help="the maximum number of pairs of each")
    options = parser.parse_args()
    columns = [losses(argument, options.size) for argument in options.runs]
    print(table_header("without", *options.runs))
    for name in columns[0]:
        print(table_row(name, *(column[name] for column in columns)))


if __name__ == "__main__":
    main()
