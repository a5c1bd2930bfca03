"""The steps of translating: read each text, have the core search each segment, and restore."""

from dataclasses import dataclass, replace

from seq2seq.extras.typed_text.completeness import missing_words, must_appear
from seq2seq.extras.typed_text.reader import Document, Output, Reader
from seq2seq.extras.typed_text.results import Translation
from seq2seq.extras.typed_text.segments import Segment
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.search.rows import Hypothesis
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS
from seq2seq.translation.translator import PlainTranslator

# The beam size of the second search, which runs if the best hypothesis lacks a name or a value.
_RETRY_BEAM_SIZE = 8
# How much less probable a hypothesis may be, in nats, and still win for having that name or value.
# Past this, it has usually gained the word by losing the sentence.
_MAX_LOG_PROB_LOSS = 3.0


@dataclass
class Pipeline:
    """Translates texts with the settings of one call to a `Translator`."""

    plain: PlainTranslator
    reader: Reader
    settings: SearchConfig
    seed: int
    alignments: bool = False
    doubts: bool = False  # whether to examine each translation for doubts

    def __post_init__(self) -> None:
        self._lang = self.reader.vocabulary.lang

    def run(self, texts: list[str]) -> list[list[Translation]]:
        """Return the `n_best` translations of each of `texts`."""
        documents = [self.reader.read(text, self.settings, self.doubts) for text in texts]
        if self.settings.sample:
            segments = _segments_of(documents)
            found = self._search(segments, self.settings)
        else:
            best = self._best(_segments_of(documents))
            documents = self._retry_lost_names(documents, best)
            segments = _segments_of(documents)
            found = self._with_alternatives(segments, best)
        outputs = self._outputs(segments, found)
        return [self._translations(document, outputs) for document in documents]

    def _search(self, segments: list[Segment], settings: SearchConfig) -> list[list[Hypothesis]]:
        sources = [[*self._lang.ids(segment.tokens), EOS] for segment in segments]
        # Attention is also needed to replace UNK by a source word. A subword vocabulary has no UNK.
        attention = self.alignments or self._lang.tokenizer.kind != "subword"
        attention = attention or any(segment.has_parts_to_place for segment in segments)
        return self.plain.search(sources, settings, self.seed, attention)

    def _best(self, segments: list[Segment]) -> dict[Segment, Hypothesis]:
        """Return each segment's best hypothesis, preferring one that keeps names and values."""
        settings = self.settings
        found = self._search(segments, replace(settings, n_best=1))
        if settings.mbr:
            candidates = map(self._keep_most_complete, segments, found)
            return dict(zip(segments, map(self.plain.choose, candidates), strict=True))
        best = {segment: first for segment, (first,) in zip(segments, found, strict=True)}
        # Verbatim text has no names marked, so a hypothesis could gain a value by losing a name.
        if settings.beam_size > 1 and not settings.verbatim:
            lacking = [segment for segment in segments if self._missing(segment, best[segment])]
            for segment, others in zip(
                lacking, self._search_widely(lacking, _RETRY_BEAM_SIZE), strict=True
            ):
                floor = best[segment].log_prob - _MAX_LOG_PROB_LOSS
                likely = [other for other in others if other.log_prob >= floor]
                complete = self._keep_most_complete(segment, [best[segment], *likely])
                # Rank by total log-probability. With length normalisation, a hypothesis that
                # rambles on until it has the missing word could win.
                if complete[0] is not best[segment]:
                    best[segment] = max(complete, key=lambda hypothesis: hypothesis.log_prob)
        return best

    def _missing(self, segment: Segment, hypothesis: Hypothesis) -> list[Word]:
        if not any(map(must_appear, segment.words)):
            return []
        translation = self._lang.decode(hypothesis.tokens)
        return missing_words(
            segment.words, translation, self.reader.vocabulary.lexicon, self.reader.conventions
        )

    def _keep_most_complete(
        self, segment: Segment, hypotheses: list[Hypothesis]
    ) -> list[Hypothesis]:
        """Return those of `hypotheses` that lack the smallest number of names and values."""
        counts = [len(self._missing(segment, hypothesis)) for hypothesis in hypotheses]
        return [found for found, n in zip(hypotheses, counts, strict=True) if n == min(counts)]

    def _search_widely(self, segments: list[Segment], width: int) -> list[list[Hypothesis]]:
        width = max(self.settings.beam_size, width)
        wide = replace(self.settings, prune=None, mbr=None, beam_size=width, n_best=width)
        return self._search(segments, wide)

    def _retry_lost_names(
        self, documents: list[Document], best: dict[Segment, Hypothesis]
    ) -> list[Document]:
        """Translate again, with a placeholder for each name that the best hypothesis left out.

        Return the documents, of which some have been read again. `best` gains their new segments.
        """
        documents = [self._hide_lost_names(document, best) for document in documents]
        best |= self._best([segment for segment in _segments_of(documents) if segment not in best])
        return documents

    def _hide_lost_names(self, document: Document, best: dict[Segment, Hypothesis]) -> Document:
        """Read `document` again with its lost names hidden, or return it as it is if it has none.

        A new segment that is the same as an old one takes over that one's hypothesis in `best`.
        """
        lost_name_starts = {
            word.start
            for segment in document.segments
            for word in self._missing(segment, best[segment])
            if word.role is Role.PLAIN
        }
        if not lost_name_starts:
            return document
        searched = {_position_and_tokens(segment): best[segment] for segment in document.segments}
        reread = self.reader.read(
            document.text, self.settings, word_by_word=True, hidden=lost_name_starts
        )
        for segment in reread.segments:
            if (key := _position_and_tokens(segment)) in searched:
                best[segment] = searched[key]
        return reread

    def _with_alternatives(
        self, segments: list[Segment], best: dict[Segment, Hypothesis]
    ) -> list[list[Hypothesis]]:
        """Return the n-best list of each segment.

        Each list starts with the hypothesis in `best`, so that asking for alternatives never
        changes the translation.
        """
        count = self.settings.n_best
        if count == 1:
            return [[best[segment]] for segment in segments]
        # Several hypotheses may spell one text, so more are sought than are needed.
        found = zip(segments, self._search_widely(segments, count + min(count, 50)), strict=True)
        return [self._ranked(best[segment], others) for segment, others in found]

    def _ranked(self, first: Hypothesis, others: list[Hypothesis]) -> list[Hypothesis]:
        """Return `first`, followed by those of `others` that spell a different text."""
        # The list must be in order of score, except under MBR, which does not choose by score.
        if not self.settings.mbr:
            others = [other for other in others if other.score <= first.score]
        distinct: dict[str, Hypothesis] = {}
        for hypothesis in [first, *others]:
            distinct.setdefault(self._lang.decode(hypothesis.tokens), hypothesis)
        return list(distinct.values())

    def _outputs(
        self, segments: list[Segment], found: list[list[Hypothesis]]
    ) -> dict[Segment, list[Output]]:
        """Return the hypotheses of each segment as tokens, with their attention on its tokens."""
        return {
            segment: [
                Output(
                    self._lang.words(ids),
                    log_prob,
                    None if attention is None else attention[:, : len(segment.tokens)],
                )
                for ids, log_prob, _, attention in hypotheses
            ]
            for segment, hypotheses in zip(segments, found, strict=True)
        }

    def _translations(
        self, document: Document, outputs: dict[Segment, list[Output]]
    ) -> list[Translation]:
        """Combine the outputs of the segments into the n-best translations of `document`.

        The nth translation takes the nth output of each segment, or its last if it has fewer.
        Duplicate texts are dropped, except when sampling.
        """
        translations: dict[object, Translation] = {}
        options = {segment: outputs[segment] for segment in document.segments}
        for rank in range(max(map(len, options.values()), default=1)):
            chosen = {
                segment: ranked[min(rank, len(ranked) - 1)] for segment, ranked in options.items()
            }
            text, sentences, alignment = document.restore(chosen, self.doubts, self.alignments)
            log_prob = sum((output.log_prob for output in chosen.values()), 0.0)
            length = max(sum(len(output.tokens) + 1 for output in chosen.values()), 1)
            score = log_prob / length**self.settings.length_penalty
            doubts = sorted({doubt for sentence in sentences for doubt in sentence.doubts})
            translation = Translation(
                text, score, log_prob, alignment, doubts, document.repairs, sentences
            )
            translations.setdefault(rank if self.settings.sample else text, translation)
            if len(translations) == self.settings.n_best:
                break
        return list(translations.values())


def _position_and_tokens(segment: Segment) -> tuple[int, tuple[str, ...]]:
    """Return what identifies `segment` across two readings of the same text."""
    return segment.words[0].start, tuple(segment.tokens)


def _segments_of(documents: list[Document]) -> list[Segment]:
    return [segment for document in documents for segment in document.segments]
