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
from seq2seq.typed_text.reader import Document, Output, Reader, needs_attention
from seq2seq.typed_text.segments import Segment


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
        segments = [segment for document in documents for segment in document.segments]
        sources = [[*self._lang.ids(segment.tokens), EOS] for segment in segments]
        outputs = self._outputs(segments, sources, self._search(sources))
        return [self._translations(document, outputs) for document in documents]

    def _search(self, sources: list[Ids]) -> list[list[Hypothesis]]:
        """Each list starts with the best, so that asking for more never changes the translation."""
        settings = self.settings
        if settings.sample:
            return self.backend.search(sources, settings, self.seed)
        if settings.mbr:
            samples = self.backend.search(sources, mbr.sampling_settings(settings), self.seed)
            best = [[own[mbr.most_agreed(self._texts(own))]] for own in samples]
        else:
            best = self.backend.search(sources, replace(settings, n_best=1), self.seed)
        if settings.n_best == 1:
            return best
        # Several hypotheses may spell one text, so more are sought than are needed.
        beam = max(settings.beam_size, settings.n_best + min(settings.n_best, 50))
        wide = replace(settings, prune=None, beam_size=beam, n_best=beam)
        found = zip(best, self.backend.search(sources, wide, self.seed), strict=True)
        return [self._ranked(first, others) for (first,), others in found]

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
