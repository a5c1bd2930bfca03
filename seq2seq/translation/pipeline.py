"""The one path from text to text: take it apart, search each segment, and put it together.

What comes before and after the search is in `typed_text`.
"""

from dataclasses import dataclass, replace

from seq2seq.search.rows import Hypothesis
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS
from seq2seq.translation import mbr
from seq2seq.translation.backend import Backend
from seq2seq.translation.ensemble import Ids
from seq2seq.translation.results import Translation
from seq2seq.typed_text.completeness import missing_words, must_appear
from seq2seq.typed_text.reader import Document, Output, Reader, needs_attention
from seq2seq.typed_text.segments import Segment
from seq2seq.typed_text.structure import Role, Word

_WIDTH = 8  # of the search for a translation that has a name or value which the best one lacks


@dataclass
class Pipeline:
    """The settings of one call, with the parts of a translator that do the work."""

    backend: Backend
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
            found = self.backend.search(self._sources(segments), self.settings, self.seed)
        else:
            best = self._best(_segments_of(documents))
            documents = self._with_lost_names_hidden(documents, best)
            segments = _segments_of(documents)
            found = self._with_alternatives(segments, best)
        outputs = self._outputs(segments, self._sources(segments), found)
        return [self._translations(document, outputs) for document in documents]

    def _sources(self, segments: list[Segment]) -> list[Ids]:
        return [[*self._lang.ids(segment.tokens), EOS] for segment in segments]

    def _best(self, segments: list[Segment]) -> dict[Segment, Hypothesis]:
        """The best hypothesis of each segment, of those that lose the fewest names and values."""
        settings = self.settings
        sources = self._sources(segments)
        if settings.mbr:
            samples = self.backend.search(sources, mbr.sampling_settings(settings), self.seed)
            complete = map(self._most_complete, segments, samples)
            agreed = (found[mbr.most_agreed(self._texts(found))] for found in complete)
            return dict(zip(segments, agreed, strict=True))
        found = self.backend.search(sources, replace(settings, n_best=1), self.seed)
        best = {segment: first for segment, (first,) in zip(segments, found, strict=True)}
        if settings.beam_size > 1:
            lacking = [segment for segment in segments if self._missing(segment, best[segment])]
            for segment, others in zip(lacking, self._search_widely(lacking, _WIDTH), strict=True):
                best[segment] = self._most_complete(segment, [best[segment], *others])[0]
        return best

    def _missing(self, segment: Segment, hypothesis: Hypothesis) -> list[Word]:
        if not any(map(must_appear, segment.words)):
            return []
        translation = self._lang.decode(hypothesis.tokens)
        return missing_words(segment.words, translation, self.reader.vocabulary)

    def _most_complete(self, segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        counts = [len(self._missing(segment, hypothesis)) for hypothesis in hypotheses]
        return [found for found, n in zip(hypotheses, counts, strict=True) if n == min(counts)]

    def _search_widely(self, segments: list[Segment], width: int) -> list[list[Hypothesis]]:
        width = max(self.settings.beam_size, width)
        wide = replace(self.settings, prune=None, beam_size=width, n_best=width)
        return self.backend.search(self._sources(segments), wide, self.seed)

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
        self, segments: list[Segment], sources: list[Ids], found: list[list[Hypothesis]]
    ) -> dict[Segment, list[Output]]:
        """Each segment's hypotheses as tokens, with their attention where it is needed."""
        outputs: dict[Segment, list[Output]] = {}
        wanted = {}
        for segment, source, hypotheses in zip(segments, sources, found, strict=True):
            outputs[segment] = []
            for rank, (ids, log_prob, _) in enumerate(hypotheses):
                tokens = self._lang.words(ids)
                outputs[segment].append(Output(tokens, log_prob))
                if self.alignments or needs_attention(segment, tokens, self.reader.vocabulary):
                    wanted[segment, rank] = (source, [*ids, EOS])
        if self.backend.has_attention:
            forced = self.backend.force(list(wanted.values()), attention=True)
            for (segment, rank), own in zip(wanted, forced, strict=True):
                attention = None if own.attention is None else own.attention[:-1, :-1]
                outputs[segment][rank] = outputs[segment][rank]._replace(attention=attention)
        return outputs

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
