"""Train on six unlike corpora, and print their scores and the faults that BLEU hardly sees.

Measure every change to the model or its defaults with this. docs/benchmarks.md says what the
corpora are. Further arguments, such as model.coverage=false, are settings for every run.
"""

import argparse
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import regex
from measuring import SEQ2SEQ, measure, table_header, table_row

from seq2seq import storage

# Each is a folder with files such as train.en, dev.en and test.en, and has these further settings.
CORPORA = {
    "en-fr": [],  # many short sentences
    "en-fi": [],  # many word forms
    "en-de": [],  # compounds, and another word order
    "en-ja": ["evaluate.tokenize=char"],  # no spaces
    "es-bzd": [],  # a small corpus
    "en-vi": ["evaluate.tokenize=none"],  # long sentences
}
COMMON_WORDS = 60  # these, and short words, may well occur twice
MIN_WORD_LENGTH = 4
MIN_LENGTH_RATIO = 0.7
MIN_MISSING_CHARACTERS = 15
# A script without spaces has no words to count, so there every run of so many letters is one.
UNSPACED_WORD = regex.compile(rf"[\p{{Han}}\p{{Katakana}}]{{{MIN_WORD_LENGTH}}}")
SPACED_WORD = regex.compile(r"[[\p{L}\p{M}]--\p{Line_Break=ID}]+", regex.V1)


def count_words(text: str) -> Counter[str]:
    """Count the words of `text`, in lower case."""
    unspaced = UNSPACED_WORD.findall(text, overlapped=True)
    return Counter(SPACED_WORD.findall(text.lower()) + unspaced)


def doubled_share(texts: list[str], others: list[str], common: set[str]) -> float:
    """Return the share of `texts` that repeat a word more often than their `others` do."""

    def is_doubled(text: str, other: str) -> bool:
        counts = count_words(text)
        surplus = counts - count_words(other)
        return any(counts[w] > 1 and len(w) >= MIN_WORD_LENGTH and w not in common for w in surplus)

    return fmean(map(is_doubled, texts, others))


def short_share(texts: list[str], others: list[str]) -> float:
    """Return the share of `texts` that are far shorter than their `others`."""
    return fmean(
        len(text) < MIN_LENGTH_RATIO * len(other)
        and len(other) - len(text) >= MIN_MISSING_CHARACTERS
        for text, other in zip(texts, others, strict=True)
    )


def ungrammatical_share(texts: list[str], checker: str) -> float:
    """Return the share of `texts` that the command `checker` prints, when given all as lines."""
    faulty = subprocess.check_output(shlex.split(checker), input="\n".join(texts), encoding="utf-8")
    return len(faulty.splitlines()) / len(texts)


def fault_cells(translations: list[str], references: list[str], checker: str | None) -> list[str]:
    """Return each fault's percentage, and in brackets that of the references."""
    common = {word for word, _ in count_words(" ".join(references)).most_common(COMMON_WORDS)}
    both_ways = ((translations, references), (references, translations))
    faults = [
        [doubled_share(texts, others, common) for texts, others in both_ways],
        [short_share(texts, others) for texts, others in both_ways],
        [ungrammatical_share(texts, checker) for texts, _ in both_ways] if checker else [],
    ]
    return [f"{100 * f[0]:.1f} ({100 * f[1]:.1f})" if f else "" for f in faults]


def train(name: str, seed: int, options: argparse.Namespace) -> Path:
    """Train on the corpus of that `name`, unless that is done, and return the run's folder."""
    source, target = name.split("-")
    corpus: Path = options.corpora / name
    run: Path = options.output / f"{name}-{options.split}-{seed}"
    settings = [
        *(f"data.train={corpus}", f"data.source={source}", f"data.target={target}"),
        *([f"data.test={corpus / 'dev'}"] if options.split == "dev" else []),
        *(f"train.max_minutes={options.minutes}", f"seed={seed}", f"run={run}"),
    ]
    command = [options.python, *SEQ2SEQ[1:], "train", *settings, *CORPORA[name], *options.settings]
    measure(command, run.with_suffix(".log"))
    return run


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help=f"has the folders {', '.join(CORPORA)}")
    parser.add_argument("output", type=Path, help="a folder for the runs")
    parser.add_argument("settings", nargs="*", help="of `seq2seq train`")
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--minutes", type=float, default=1, help="of training on each corpus")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="the one to score")
    parser.add_argument("--python", default=sys.executable, help="one with another seq2seq")
    parser.add_argument("--french-checker", help="a command that prints the faulty input lines")
    return parser.parse_args()


def main() -> None:
    """Print a row for each corpus and seed."""
    options = parse_options()
    faults = ("doubled, %", "short, %", "grammar, %")
    print(table_header("corpus", "seed", "epochs", "BLEU", "chrF", *faults))
    for name in options.only:
        for seed in options.seeds:
            run = train(name, seed, options)
            scores = storage.read_json(run / "scores.json")
            figures = (scores["training"]["epochs"], scores["bleu"], scores["chrf"])
            cells = fault_cells(
                storage.read_lines(run / "test.translations"),
                storage.read_lines(run / "data/test.target"),
                options.french_checker if name.endswith("-fr") else None,
            )
            print(table_row(name, seed, *(f"{x:.1f}" for x in figures), *cells), flush=True)


if __name__ == "__main__":
    main()
