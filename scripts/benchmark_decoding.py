"""What each way of decoding does to a run's scores. Further runs join it in an ensemble."""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

from seq2seq import Translator
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.search.constraints import has_loop
from seq2seq.settings.schema import EvaluateConfig

SEARCHES: list[dict[str, Any]] = [
    {},
    {"beam_size": 1},
    {"prune": None},
    {"max_repeats": None},
    {"protect": False},
    {"sample": True},
    {"sample": True, "temperature": 0.5},
    {"sample": True, "top_k": 5},
    {"sample": True, "top_p": 0.7},
]
SPANS = [
    "https://example.org/a?b=1",
    "ana.ruiz@example.org",
    "{name}",
    "%s",
    "48,213",
    "Łódź",
    "🦊",
]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def mine_glossary(sources: list[str], references: list[str], agreement: float) -> dict[str, str]:
    """Pairs of words that mostly occur in the same test pairs (Dice coefficient over 0.7).

    At least `agreement` of the references whose source has the one must have the other.
    """
    sides = [
        [{w for w in words(t) if len(w) > 3 and w.islower()} for t in texts]
        for texts in (sources, references)
    ]
    left, right = (Counter(word for bag in side for word in bag) for side in sides)
    both = Counter((a, b) for one, two in zip(*sides, strict=True) for a in one for b in two)
    ranked = sorted(
        (2 * n / (left[a] + right[b]), a, b)
        for (a, b), n in both.items()
        if n > 1 and n >= agreement * left[a]
    )
    return {source: target for dice, source, target in ranked if dice > 0.7}


def count_terms(
    glossary: dict[str, str], sources: list[str], plain: list[str], guided: list[str]
) -> str:
    wanted = [[glossary[w] for w in words(text.lower()) if w in glossary] for text in sources]
    before, after = (
        sum(
            t in words(text.lower())
            for terms, text in zip(wanted, found, strict=True)
            for t in terms
        )
        for found in (plain, guided)
    )
    same = [a == b for terms, a, b in zip(wanted, plain, guided, strict=True) if not terms]
    return (
        f"of {sum(map(len, wanted))} terms, {before} are present without the glossary and {after} "
        f"with it; {sum(same)} of the {len(same)} sentences with no term are unchanged"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    options = parser.parse_args()
    test, translator = (
        TestSet.of_run(Run(options.runs[0]), options.split),
        Translator.load(options.runs[0]),
    )
    sources, scorer = test.sources or [], Scorer(EvaluateConfig(), translator.target)

    def row(label: str, model: Translator, **search: Any) -> list[str]:
        started = time.perf_counter()
        found = model.translate(sources, **search)
        seconds, loops = (
            time.perf_counter() - started,
            sum(has_loop(text.split(), 3) for text in found),
        )
        print(f"| {label} | {scorer.bleu(found, test.references):.2f} | {seconds:.1f} | {loops} |")
        return found

    print("| search | BLEU | seconds | outputs with a loop |\n| --- | --- | --- | --- |")
    labels = [" ".join(f"{k}={v}" for k, v in search.items()) or "defaults" for search in SEARCHES]
    plain, *_ = [
        row(label, translator, **search) for label, search in zip(labels, SEARCHES, strict=True)
    ]
    if len(options.runs) > 1:
        row(f"ensemble of {len(options.runs)}", Translator.load(options.runs))
    glossaries = {share: mine_glossary(sources, test.references[0], share) for share in (1.0, 0.5)}
    outputs = {
        share: row(
            f"{len(terms)} terms, agreement {share}",
            Translator.load(options.runs[0], glossary=terms),
        )
        for share, terms in glossaries.items()
    }
    for share, terms in glossaries.items():
        print(f"Agreement {share}: {count_terms(terms, sources, plain, outputs[share])}")

    lists = [[t.text for t in group] for group in translator.n_best(sources, 5)]
    oracle = [
        max(zip(scorer.sentence_chrf(group, [[reference] * len(group)]), group, strict=True))[1]
        for group, reference in zip(lists, test.references[0], strict=True)
    ]
    print(f"BLEU of the best of 5-best, chosen by chrF: {scorer.bleu(oracle, test.references):.2f}")
    pairs = list(zip(sources, test.references[0], strict=True))
    shifted = list(zip(sources, [*test.references[0][1:], test.references[0][0]], strict=True))
    wins = sum(
        a > b for a, b in zip(translator.score(pairs), translator.score(shifted), strict=True)
    )
    print(f"References that `score` puts above the next line's: {wins} of {len(pairs)}")

    dice, spans = random.Random(0), [SPANS[n % len(SPANS)] for n in range(len(sources))]
    marked = []
    for text, span in zip(sources, spans, strict=True):
        parts = text.split()
        parts[dice.randrange(len(parts))] = span
        marked.append(" ".join(parts))
    for protect in (False, True):
        intact = sum(
            s in t
            for s, t in zip(spans, translator.translate(marked, protect=protect), strict=True)
        )
        print(f"Inserted spans intact with protect={protect}: {intact} of {len(spans)}")


if __name__ == "__main__":
    main()
