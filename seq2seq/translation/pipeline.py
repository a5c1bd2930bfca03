"""Lines to translations: segment, search, and render."""

from dataclasses import dataclass, replace

from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, UNK
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation import rendering
from seq2seq.translation.backend import Backend, pause
from seq2seq.translation.protection import Terms
from seq2seq.translation.rendering import Draft, Translation
from seq2seq.translation.segments import Segment, Segmenter


@dataclass
class Pipeline:
    """One call's settings, over a translator's lasting parts."""

    backend: Backend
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
            [first, *(draft for draft in others if draft.found.score <= first.found.score)]
            for (first, *_), others in zip(best, wide, strict=True)
        ]

    def _search(self, segments: list[Segment], settings: SearchConfig) -> list[list[Draft]]:
        inputs = list(map(self.segmenter.present, segments))
        found = self.backend.search(
            [self._ids(tokens) for tokens, _ in inputs], settings, self.seed
        )
        drafts = [
            [Draft(tokens, slots, hypothesis) for hypothesis in group]
            for (tokens, slots), group in zip(inputs, found, strict=True)
        ]
        self._attend([draft for group in drafts for draft in group])
        return drafts

    def _attend(self, drafts: list[Draft]) -> None:
        """Fill in attention, where it is asked for or needed to place a span or unknown word."""
        drafts = [d for d in drafts if self.alignments or d.slots or UNK in d.found.tokens]
        results = self.backend.force(
            [(self._ids(d.source), [*d.found.tokens, EOS]) for d in drafts], attention=True
        )
        for draft, (_, attention) in zip(drafts, results, strict=True):
            if attention is not None:
                draft.attention = attention[:-1, :-1].tolist()

    def _ids(self, tokens: list[str]) -> list[int]:
        return [*self.vocabulary.lang.ids(tokens), EOS]

    def _assemble(self, parts: list[tuple[Segment, list[Draft]]]) -> list[Translation]:
        """The line's n best: the nth takes each segment's nth, or its last."""
        options = [self._options(segment, drafts) for segment, drafts in parts]
        lines = []
        for rank in range(max(map(len, options), default=1)):
            pause()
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
        options: dict[object, tuple[Translation, int]] = {}
        for n, draft in enumerate(drafts):
            pause()
            translation = self._render(segment, draft)
            key = n if self.settings.sample else translation.text  # two cuts may spell one text
            options.setdefault(key, (translation, len(draft.found.tokens) + 1))
        return list(options.values())[: self.settings.n_best]

    def _render(self, segment: Segment, draft: Draft) -> Translation:
        lang, alignment = self.vocabulary.lang, None
        texts = draft.target_texts(lang)
        if self.alignments:
            alignment = rendering.align(draft.source_texts(lang), texts, draft.attention)
        text = segment.surrounding(normalize("".join(texts)))
        return Translation(text, draft.found.score, draft.found.log_prob, alignment)
