"""What each way of decoding does to a run's scores. Further runs join it in an ensemble."""

import argparse
import random
import re
import time
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

from measuring import table_header, table_row

from seq2seq import Translator
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.search.constraints import has_loop
from seq2seq.settings.schema import EvaluateConfig

SEARCHES: list[dict[str, Any]] = [
    {"beam_size": 1},
    {"prune": None},
    {"shortlist": False},
    {"max_repeats": None},
    {"verbatim": True},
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
    """Return the words of `text`, without punctuation."""
    return re.findall(r"\w+", text)


def content_words(text: str) -> set[str]:
    """Return the words of `text` that may become glossary terms."""
    return {word for word in words(text) if len(word) > 3 and word.islower()}


def mine_glossary(sources: list[str], references: list[str], agreement: float) -> dict[str, str]:
    """Pair the words that mostly occur in the same test pairs (Dice coefficient over 0.7).

    Args:
        sources: The source sentences.
        references: Their translations.
        agreement: The least share of a source word's sentences whose reference has its partner.
    """
    source_counts: Counter[str] = Counter()
    target_counts: Counter[str] = Counter()
    pair_counts: Counter[tuple[str, str]] = Counter()
    for source, reference in zip(sources, references, strict=True):
        source_counts.update(content_words(source))
        target_counts.update(content_words(reference))
        pair_counts.update(product(content_words(source), content_words(reference)))
    candidates = []
    for (source, target), count in pair_counts.items():
        dice = 2 * count / (source_counts[source] + target_counts[target])
        if dice > 0.7 and count > 1 and count >= agreement * source_counts[source]:
            candidates.append((dice, source, target))
    # A word's best partner comes last, and so replaces the others.
    return {source: target for _, source, target in sorted(candidates)}


def describe_terms(
    glossary: dict[str, str], sources: list[str], plain: list[str], guided: list[str]
) -> str:
    """Say how many glossary terms came out, and whether other sentences changed.

    Args:
        glossary: The terms.
        sources: The source sentences.
        plain: Their translations without the glossary.
        guided: Their translations with it.
    """
    counts: Counter[str] = Counter()
    for source, before, after in zip(sources, plain, guided, strict=True):
        terms = [glossary[word] for word in words(source.lower()) if word in glossary]
        counts["terms"] += len(terms)
        counts["before"] += sum(term in words(before.lower()) for term in terms)
        counts["after"] += sum(term in words(after.lower()) for term in terms)
        if not terms:
            counts["others"] += 1
            counts["unchanged"] += before == after
    return (
        f"of {counts['terms']} terms, {counts['before']} are present without the glossary and "
        f"{counts['after']} with it; {counts['unchanged']} of the {counts['others']} sentences "
        "with no term are unchanged"
    )


class DecodingBenchmark:
    """Prints measurements of `run` on its `split`, which is "dev" or "test"."""

    def __init__(self, run: Path, split: str) -> None:
        test = TestSet.of_run(Run(run), split)
        assert test.sources is not None
        self.run = run
        self.sources = test.sources
        self.references = test.references[0]
        self.translator = Translator.load(run)
        self.scorer = Scorer(EvaluateConfig(), self.translator.target)

    def bleu(self, translations: list[str]) -> float:
        """Return the BLEU of `translations` of the split."""
        return self.scorer.measure("bleu", translations, [self.references]).score()

    def row(self, label: str, translator: Translator, **search: Any) -> list[str]:
        """Print the row `label` for `translator` under `search`, and return its translations."""
        started = time.perf_counter()
        translations = translator.translate(self.sources, **search)
        seconds = time.perf_counter() - started
        loops = sum(has_loop(text.split(), 3) for text in translations)
        print(table_row(label, f"{self.bleu(translations):.2f}", f"{seconds:.1f}", loops))
        return translations

    def glossaries(self, plain: list[str]) -> None:
        """Print a row for each of two glossaries, and how they changed the `plain` translations."""
        remarks = []
        for agreement in (1.0, 0.5):
            terms = mine_glossary(self.sources, self.references, agreement)
            translator = Translator.load(self.run, glossary=terms)
            guided = self.row(f"{len(terms)} terms, agreement {agreement}", translator)
            remark = describe_terms(terms, self.sources, plain, guided)
            remarks.append(f"Agreement {agreement}: {remark}")
        print("\n".join(remarks))

    def oracle(self) -> None:
        """Print the BLEU that a perfect choice among the five best translations would give."""
        chosen = []
        n_best = self.translator.n_best(self.sources, 5)
        for options, reference in zip(n_best, self.references, strict=True):
            texts = [option.text for option in options]
            scores = self.scorer.sentence_scores(texts, [[reference] * len(texts)])
            chosen.append(texts[max(scores, key=scores.__getitem__)])
        print(f"BLEU of the best of 5-best, chosen by chrF: {self.bleu(chosen):.2f}")

    def pair_scores(self) -> None:
        """Print how often `score` prefers a sentence's own reference to the next sentence's."""
        shifted = self.references[1:] + self.references[:1]
        right = self.translator.score(zip(self.sources, self.references, strict=True))
        other = self.translator.score(zip(self.sources, shifted, strict=True))
        wins = sum(first > second for first, second in zip(right, other, strict=True))
        print(f"References that `score` puts above the next line's: {wins} of {len(right)}")

    def protection(self) -> None:
        """Put a link, number or the like in each sentence, and print how many come through."""
        generator = random.Random(0)
        spans = list(islice(cycle(SPANS), len(self.sources)))
        marked = []
        for source, span in zip(self.sources, spans, strict=True):
            parts = source.split()
            parts[generator.randrange(len(parts))] = span
            marked.append(" ".join(parts))
        for protect in (False, True):
            translations = self.translator.translate(marked, protect=protect)
            intact = sum(span in text for span, text in zip(spans, translations, strict=True))
            print(f"Inserted spans intact with protect={protect}: {intact} of {len(spans)}")


def main() -> None:
    """Print a table of searches, and then the other measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    options = parser.parse_args()
    benchmark = DecodingBenchmark(options.runs[0], options.split)
    print(table_header("search", "BLEU", "seconds", "outputs with a loop"))
    plain = benchmark.row("defaults", benchmark.translator)
    for search in SEARCHES:
        label = " ".join(f"{key}={value}" for key, value in search.items())
        benchmark.row(label, benchmark.translator, **search)
    if len(options.runs) > 1:
        benchmark.row(f"ensemble of {len(options.runs)}", Translator.load(options.runs))
    benchmark.glossaries(plain)
    benchmark.oracle()
    benchmark.pair_scores()
    benchmark.protection()


if __name__ == "__main__":
    main()
