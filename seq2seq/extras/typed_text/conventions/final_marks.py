"""The marks that end sentences, and guessing the one that a sentence was typed without."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import regex

from seq2seq.text.words import CONTENT, fold

# Besides Unicode's, there are the Greek question mark, the Tibetan shad, which may be doubled
# across a space, and the Ethiopic full stop as it is often typed, in two halves.
FINAL_MARK = r"(?:(?<=།)[ ]།|[\p{Sentence_Terminal}…།༎]|(?<=\p{Greek} ?);|፡፡|(?<=\p{Ethiopic} ?)::)"
CLAUSE_MARKS = ",;:，；：،؛፣"
_ENDING = regex.compile(rf"(?r)\s*({FINAL_MARK}+)$")
_ONE_MARK = regex.compile(".|፡፡|::")
_ENDING_PUNCTUATION = regex.compile(r"[\p{P}--[_*/\\#@&%]]", regex.V1)
_MIN_EXAMPLES = 3
# A last word is a cue for a mark only if more than this share of its sentences end in that mark.
_MIN_LAST_WORD_SHARE = 0.8


def split_final_marks(sentence: str) -> tuple[str, str]:
    """Return `sentence` without its final marks or the space before them, and those marks."""
    ending = _ENDING.match(sentence)
    return (sentence[: ending.start()], ending[1]) if ending else (sentence, "")


@dataclass
class FinalMarks:
    """Which final marks a corpus's source lines have."""

    usual: str = ""  # the commonest final mark, or "" if most lines have none
    share: float = 0.0  # the share of lines that end in any punctuation
    clause_ends: str = ""  # the clause marks (such as , ; :) that lines often end in
    # Words that predict another mark than the usual one. A key is the first word ("where"), the
    # first two ("do you"), or the last word after a dollar sign ("$ 吗").
    cues: dict[str, str] = field(default_factory=dict)

    def guess(self, sentence: str) -> str:
        """Return the mark that `sentence` would have had in the corpus."""
        last, first_two, first = _cues_of(sentence)
        return self.cues.get(last) or self.cues.get(first_two) or self.cues.get(first, self.usual)

    @classmethod
    def learn(cls, lines: Sequence[str]) -> "FinalMarks":
        """Learn from `lines` of a corpus."""
        totals: Counter[str] = Counter()
        by_cue: list[dict[str, Counter[str]]] = [defaultdict(Counter) for _ in range(3)]
        for line in lines:
            body, marks = split_final_marks(line)
            if _ONE_MARK.fullmatch(marks):
                totals[marks] += 1
                for counts, cue in zip(by_cue, _cues_of(body), strict=True):
                    counts[cue][marks] += 1
        share = sum(bool(_ENDING_PUNCTUATION.match(line[-1:])) for line in lines) / max(
            len(lines), 1
        )
        if totals.total() < 0.4 * len(lines) or not totals:
            return cls("", share)
        endings = Counter(line[-1:] for line in lines)
        clause_ends = "".join(mark for mark in CLAUSE_MARKS if endings[mark] > len(lines) / 100)
        learnt = cls(totals.most_common(1)[0][0], share, clause_ends)
        last_words, first_pairs, first_words = by_cue
        for counts, min_share in (
            (first_words, 0.5),
            (first_pairs, 0.5),
            (last_words, _MIN_LAST_WORD_SHARE),
        ):
            for cue, marks_after in counts.items():
                mark, count = marks_after.most_common(1)[0]
                is_clear = count >= _MIN_EXAMPLES and count > min_share * marks_after.total()
                if is_clear and mark != learnt.cues.get(cue.partition(" ")[0], learnt.usual):
                    learnt.cues[cue] = mark
        return learnt


def _cues_of(sentence: str) -> tuple[str, str, str]:
    words = CONTENT.findall(sentence) or [""]
    return f"$ {fold(words[-1])}", fold(f"{words[0]} {''.join(words[1:2])}"), fold(words[0])
