"""From text to text: take it apart, have the core translate each segment, and put it together."""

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

_WIDTH = 8  # of the search for a translation that has a name or value which the best one lacks


@dataclass
class Pipeline:
    """The settings of one call, with the parts of a translator that do the work."""

    plain: PlainTranslator
    reader: Reader
    settings: SearchConfig
    seed: int
    alignments: bool = False
    doubts: bool = False  # whether to look for them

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
            documents = self._with_lost_names_hidden(documents, best)
            segments = _segments_of(documents)
            found = self._with_alternatives(segments, best)
        outputs = self._outputs(segments, found)
        return [self._translations(document, outputs) for document in documents]

    def _search(self, segments: list[Segment], settings: SearchConfig) -> list[list[Hypothesis]]:
        sources = [[*self._lang.ids(segment.tokens), EOS] for segment in segments]
        # Only a vocabulary of words or characters has UNK, for which attention finds the source.
        attention = self.alignments or self._lang.tokenizer.kind != "subword"
        attention = attention or any(segment.has_parts_to_place for segment in segments)
        return self.plain.search(sources, settings, self.seed, attention)

    def _best(self, segments: list[Segment]) -> dict[Segment, Hypothesis]:
        """The best hypothesis of each segment, of those that lose the fewest names and values."""
        settings = self.settings
        found = self._search(segments, replace(settings, n_best=1))
        if settings.mbr:
            complete = map(self._most_complete, segments, found)
            return dict(zip(segments, map(self.plain.choose, complete), strict=True))
        best = {segment: first for segment, (first,) in zip(segments, found, strict=True)}
        if settings.beam_size > 1:
            lacking = [segment for segment in segments if self._missing(segment, best[segment])]
            for segment, others in zip(lacking, self._search_widely(lacking, _WIDTH), strict=True):
                complete = self._most_complete(segment, [best[segment], *others])
                # A hypothesis that rambles until it has the word must not win by its length.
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

    def _most_complete(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        counts = [len(self._missing(segment, hypothesis)) for hypothesis in hypotheses]
        return [found for found, n in zip(hypotheses, counts, strict=True) if n == min(counts)]

    def _search_widely(self, segments: list[Segment], width: int) -> list[list[Hypothesis]]:
        width = max(self.settings.beam_size, width)
        wide = replace(self.settings, prune=None, mbr=None, beam_size=width, n_best=width)
        return self._search(segments, wide)

    def _with_lost_names_hidden(
        self, documents: list[Document], best: dict[Segment, Hypothesis]
    ) -> list[Document]:
        """Read `documents` again where the model cannot write a name, and add to `best`."""
        reread = []
        for document in documents:
            missing = (word for s in document.segments for word in self._missing(s, best[s]))
            if lost := {word.start for word in missing if word.role is Role.PLAIN}:
                found = {(s.words[0].start, *s.tokens): best[s] for s in document.segments}
                document = self.reader.read(document.text, self.settings, True, lost)
                keys = {s: (s.words[0].start, *s.tokens) for s in document.segments}
                best |= {segment: found[key] for segment, key in keys.items() if key in found}
            reread.append(document)
        best |= self._best([segment for segment in _segments_of(reread) if segment not in best])
        return reread

    def _with_alternatives(
        self, segments: list[Segment], best: dict[Segment, Hypothesis]
    ) -> list[list[Hypothesis]]:
        """Each list starts with the best, so that asking for more never changes the translation."""
        count = self.settings.n_best
        if count == 1:
            return [[best[segment]] for segment in segments]
        # Several hypotheses may spell one text, so more are sought than are needed.
        found = zip(segments, self._search_widely(segments, count + min(count, 50)), strict=True)
        return [self._ranked(best[segment], others) for segment, others in found]

    def _ranked(self, first: Hypothesis, others: list[Hypothesis]) -> list[Hypothesis]:
        """`first`, and then those of `others` that spell another text."""
        if not self.settings.mbr:  # or the first was not chosen for its score
            others = [other for other in others if other.score <= first.score]
        distinct: dict[str, Hypothesis] = {}
        for text, hypothesis in zip(self._texts([first, *others]), [first, *others], strict=True):
            distinct.setdefault(text, hypothesis)
        return list(distinct.values())

    def _texts(self, hypotheses: list[Hypothesis]) -> list[str]:
        return [self._lang.decode(hypothesis.tokens) for hypothesis in hypotheses]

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
        """The nth takes each segment's nth output, or else its last. Samples may repeat."""
        translations: dict[object, Translation] = {}
        options = {segment: outputs[segment] for segment in document.segments}
        for rank in range(max(map(len, options.values()), default=1)):
            chosen = {segment: own[min(rank, len(own) - 1)] for segment, own in options.items()}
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


def _segments_of(documents: list[Document]) -> list[Segment]:
    return [segment for document in documents for segment in document.segments]
