"""From a search's tokens to text, and from attention to word alignments."""

from dataclasses import dataclass, field
from typing import Any

from seq2seq.search.hypothesis import Hypothesis
from seq2seq.text.lang import UNK, Lang
from seq2seq.text.sentences import WORD, join_parts
from seq2seq.translation.placing import Slot, place


@dataclass(frozen=True)
class Alignment:
    """Attention between words; in scripts without spaces, between characters."""

    source: list[str]
    target: list[str]
    weights: list[list[float]]  # a row for each target word, which sums to 1

    @property
    def links(self) -> list[tuple[int, int]]:
        """(source position, target position) for the word that each target word attends to most."""
        return [(row.index(max(row)), n) for n, row in enumerate(self.weights) if row]


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # what ranks it: log_prob / tokens ** length_penalty
    log_prob: float
    alignment: Alignment | None = None


def as_record(source: str, translations: list[Translation]) -> dict[str, Any]:
    """A text's translations as JSON data, the same on the command line and over HTTP."""
    n_best = []
    for translation in translations:
        # `asdict` would copy every weight, which takes seconds for a long text.
        fields = {name: value for name, value in vars(translation).items() if value is not None}
        if translation.alignment:
            fields["alignment"] = dict(vars(translation.alignment))
        n_best.append(fields)
    return {"source": source, "translation": translations[0].text, "n_best": n_best}


@dataclass
class Draft:
    """A segment's translation, still as tokens."""

    source: list[str]  # tokens, with unknown words as they were written
    slots: list[Slot]
    found: Hypothesis
    attention: list[list[float]] = field(default_factory=list)  # [found.tokens, source]

    def target_texts(self, lang: Lang) -> list[str]:
        """The text that each token adds, with UNK replaced and the spans in their places."""
        words = lang.words(self.found.tokens)
        for n, row in enumerate(self.attention):
            if self.found.tokens[n] == UNK and row:
                words[n] = _attended_word(row, self.source)
        texts = lang.tokenizer.texts(words)
        return place(texts, self.attention, self.slots, len(self.source)) if self.slots else texts

    def source_texts(self, lang: Lang) -> list[str]:
        """The same for the source, with the spans back in place of their stand-ins."""
        texts = lang.tokenizer.texts(self.source)
        for span, shown, tokens in self.slots:
            if span.kind != "term" and tokens and tokens.stop <= len(texts):
                whole = "".join(texts[tokens.start : tokens.stop]).replace(shown, span.output, 1)
                texts[tokens.start : tokens.stop] = [whole] + [""] * (len(tokens) - 1)
        return texts


def _attended_word(weights: list[float], words: list[str]) -> str:
    """The most attended source word; punctuation only if there is nothing else."""
    return max(zip(weights, words, strict=True), key=lambda x: (x[1][-1].isalnum(), x[0]))[1]


def align(source: list[str], target: list[str], attention: list[list[float]]) -> Alignment:
    """Pool attention between tokens, given by their texts, into attention between words."""
    (source_words, source_tokens), (target_words, target_tokens) = _words(source), _words(target)
    weights = []
    for rows in target_tokens:
        pooled = [sum(attention[t][s] for t in rows for s in group) for group in source_tokens]
        weights.append([weight / (sum(pooled) or 1) for weight in pooled])
    return Alignment(source_words, target_words, weights)


def _words(texts: list[str]) -> tuple[list[str], list[set[int]]]:
    """The words that the tokens spell, and the tokens of each."""
    owners = [n for n, text in enumerate(texts) for _ in text]
    words = list(WORD.finditer("".join(texts)))
    return [word[0] for word in words], [set(owners[slice(*word.span())]) for word in words]


def copied_alignment(source: str, target: str) -> Alignment:
    """For text that went around the model: word by word, in order."""
    first, second = WORD.findall(source), WORD.findall(target)
    last = len(first) - 1
    weights = [[float(s == min(t, last)) for s in range(len(first))] for t in range(len(second))]
    return Alignment(first, second, weights)


def joined(segments: list[tuple[Translation, int]], length_penalty: float) -> Translation:
    """The translation of a line, from those of its segments and their numbers of tokens."""
    parts, lengths = [part for part, _ in segments], [length for _, length in segments]
    log_prob = sum(part.log_prob for part in parts)
    alignments = [part.alignment for part in parts if part.alignment]
    return Translation(
        join_parts(part.text for part in parts),
        log_prob / max(sum(lengths), 1) ** length_penalty,
        log_prob,
        _side_by_side(alignments) if alignments else None,
    )


def _side_by_side(alignments: list[Alignment]) -> Alignment:
    source = [word for alignment in alignments for word in alignment.source]
    weights, done = [], 0
    for alignment in alignments:
        rest = len(source) - done - len(alignment.source)
        weights += [[0.0] * done + row + [0.0] * rest for row in alignment.weights]
        done += len(alignment.source)
    return Alignment(source, [word for a in alignments for word in a.target], weights)
