"""Lines to translations: segment, search, see that protected text is there, and render."""

from dataclasses import dataclass, replace
from itertools import islice

from seq2seq.config import SearchConfig
from seq2seq.search.steps import Hypothesis
from seq2seq.text.lang import EOS, UNK
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation import rendering
from seq2seq.translation.engine import Engine
from seq2seq.translation.protection import Terms, holds
from seq2seq.translation.rendering import Draft, Translation
from seq2seq.translation.segments import Segment, Segmenter


@dataclass
class Pipeline:
    """One call's settings, over a translator's lasting parts."""

    engine: Engine
    segmenter: Segmenter
    vocabulary: Vocabulary
    settings: SearchConfig
    terms: Terms | None
    seed: int
    alignments: bool

    def run(self, lines: list[str]) -> list[list[Translation]]:
        by_line = [self.segmenter.split(line, self.terms, self.settings.protect) for line in lines]
        segments = [segment for group in by_line for segment in group if not segment.is_only_spans]
        found = self._search(segments, replace(self.settings, n_best=1))
        if self.settings.n_best > 1:
            found = self._with_alternatives(segments, found)
        drafts = iter(found)
        return [
            self._assemble([(s, [] if s.is_only_spans else next(drafts)) for s in group])
            for group in by_line
        ]

    def _with_alternatives(
        self, segments: list[Segment], best: list[list[Draft]]
    ) -> list[list[Draft]]:
        """Lists that start with `best`, so that asking for more never changes the translation."""
        if self.settings.sample:
            return self._search(segments, self.settings)
        beam = max(self.settings.beam_size, 2 * self.settings.n_best)
        wide = self._search(
            segments, replace(self.settings, prune=None, beam_size=beam, n_best=beam)
        )
        return [
            [first, *(draft for draft in others if self._score(draft) <= self._score(first))]
            for (first, *_), others in zip(best, wide, strict=True)
        ]

    def _search(self, segments: list[Segment], settings: SearchConfig) -> list[list[Draft]]:
        """Search freely, and again under constraints where that loses a span."""
        tokens = [self.vocabulary.tokens(segment.text) for segment in segments]
        sources = [[*self.vocabulary.lang.ids(words), EOS] for words in tokens]
        found = self.engine.search(sources, settings, self.seed)
        drafts = [
            [Draft(source, words, hypothesis.tokens, hypothesis.log_prob) for hypothesis in group]
            for source, words, group in zip(sources, tokens, found, strict=True)
        ]
        self._attend([draft for group in drafts for draft in group])
        for n, segment in enumerate(segments):
            if segment.spans:
                drafts[n] = self._holding_spans(segment, drafts[n], settings)
        return drafts

    def _holding_spans(
        self, segment: Segment, drafts: list[Draft], settings: SearchConfig
    ) -> list[Draft]:
        good = [draft for draft in drafts if holds(self._text(segment, draft), segment.spans)]
        if len(good) >= min(settings.n_best, len(drafts)) and good[0] is drafts[0]:
            return good
        text, phrases = self.segmenter.constrain(segment)
        source, words = self.vocabulary.encode(text), self.vocabulary.tokens(text)
        forced = [
            Draft(source, words, hypothesis.tokens, hypothesis.log_prob, placed)
            for hypothesis, placed in self.engine.search_with(source, phrases, settings)
        ][: settings.n_best]
        self._attend(forced)
        if settings.sample:  # each draw that lost a span gives way to the constrained search's best
            return [draft if draft in good else forced[0] for draft in drafts]
        return sorted([*good, *forced], key=lambda draft: -self._score(draft))

    def _attend(self, drafts: list[Draft]) -> None:
        """Fill in attention, where it is asked for or needed to replace an unknown word."""
        drafts = [draft for draft in drafts if self.alignments or UNK in draft.tokens]
        results = self.engine.force([(draft.source, [*draft.tokens, EOS]) for draft in drafts])
        for draft, (_, attention) in zip(drafts, results, strict=True):
            if attention is not None:
                draft.attention = attention[:-1, :-1].tolist()

    def _assemble(self, parts: list[tuple[Segment, list[Draft]]]) -> list[Translation]:
        """The line's n best: the nth takes each segment's nth, or its last."""
        options = [self._options(segment, drafts) for segment, drafts in parts]
        lines = []
        for rank in range(max(map(len, options), default=1)):
            chosen = [group[min(rank, len(group) - 1)] for group in options]
            lines.append(rendering.joined(chosen, self.settings.length_penalty))
        return lines

    def _options(self, segment: Segment, drafts: list[Draft]) -> list[tuple[Translation, int]]:
        """A segment's distinct translations, each with its number of tokens."""
        if not drafts:
            core = segment.substituted([span.output for span in segment.spans])
            text = segment.surrounding(core)
            links = rendering.copied_alignment(segment.surrounding(segment.text), text)
            return [(Translation(text, 0.0, 0.0, links if self.alignments else None), 0)]
        if not self.settings.sample:  # several cuts into tokens may spell one text
            distinct: dict[str, Draft] = {}
            for draft in drafts:
                distinct.setdefault(self._text(segment, draft), draft)
            drafts = list(islice(distinct.values(), self.settings.n_best))
        return [(self._render(segment, draft), len(draft.tokens) + 1) for draft in drafts]

    def _render(self, segment: Segment, draft: Draft) -> Translation:
        alignment = None
        if self.alignments:
            source = self.segmenter.source_texts(segment, draft.source_tokens, bool(draft.placed))
            alignment = rendering.align(source, self._texts(segment, draft), draft.attention)
        text = segment.surrounding(self._text(segment, draft))
        return Translation(text, self._score(draft), draft.log_prob, alignment)

    def _texts(self, segment: Segment, draft: Draft) -> list[str]:
        return draft.texts(self.vocabulary.lang, [span.output for span in segment.spans])

    def _text(self, segment: Segment, draft: Draft) -> str:
        return normalize("".join(self._texts(segment, draft)))

    def _score(self, draft: Draft) -> float:
        return Hypothesis.ended(draft.tokens, draft.log_prob, self.settings.length_penalty).score
