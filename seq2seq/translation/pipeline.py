"""The one path from text to text. The modules that it names are in `typed_text`.

1. `layout` separates line breaks, indentation and list markers from passages.
2. `protection` finds numbers, codes and links, and `masking` hides them.
3. `markup` takes out tags, emphasis and emoji.
4. `passages` splits what is left into sentences.
5. `standardizing` gives each the corpus's case, spelling and final mark, and masks its names.
6. `segments` cuts a sentence that is too long, and shows the model placeholders for the masks.
7. This file searches, and searches again where a `drafts.Draft` has faults.
8. `placing` puts the masks into the translation, `standardizing` restores the typed style, and
   `projection` the markup.

`search.verbatim=true` leaves out steps 1, 3, 4 and 5, and the second search.
"""

import math
from dataclasses import dataclass, replace

from seq2seq.search.rows import Hypothesis
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation import mbr
from seq2seq.translation.backend import Backend
from seq2seq.translation.results import Repair, Sentence, Translation
from seq2seq.typed_text.alignment import Aligned, side_by_side
from seq2seq.typed_text.drafts import Draft
from seq2seq.typed_text.passages import Passage, Text, TextReader
from seq2seq.typed_text.segments import ModelInput, Segment

_RETRY_BEAM = 8
_RETRY_MARGIN = 6.0  # as `search.prune`
_FAULT_COST = 0.5  # in the score of a hypothesis, when the second search chooses among them


@dataclass
class Pipeline:
    """The settings of one call, with the parts of a translator that do the work."""

    backend: Backend
    reader: TextReader
    vocabulary: Vocabulary
    settings: SearchConfig
    seed: int
    alignments: bool = False
    doubts: bool = False  # whether to look for them

    def run(self, texts: list[str]) -> list[list[Translation]]:
        """Return the `n_best` translations of each of `texts`."""
        read = self.reader.read_verbatim if self.settings.verbatim else self.reader.read
        trees = [read(text, self.settings.protect) for text in texts]
        segments = [_segments_of(tree) for tree in trees]
        self._translate([segment for own in segments for segment in own])
        return list(map(self._write, texts, trees, segments))

    def _translate(self, segments: list[Segment]) -> None:
        """Fill in the options of each segment."""
        for segment in segments:
            if segment.is_only_spans:
                segment.options = [Aligned.copied(segment.before + segment.text + segment.after)]
        segments = [segment for segment in segments if not segment.options]
        present = self.reader.segmenter.present
        if self.settings.sample:
            inputs = [present(segment.text, segment.masks) for segment in segments]
            groups = self._search(segments, inputs, self.settings)
        else:
            groups = self._with_alternatives(self._best_drafts(segments))
        self._attend([draft for drafts in groups for draft in drafts])
        for segment, drafts in zip(segments, groups, strict=True):
            segment.options = self._options(drafts)

    def _search(
        self, segments: list[Segment], inputs: list[ModelInput], settings: SearchConfig
    ) -> list[list[Draft]]:
        found = self.backend.search([self._ids(own) for own in inputs], settings, self.seed)
        return [
            [self._draft(segment, own, hypothesis) for hypothesis in hypotheses]
            for segment, own, hypotheses in zip(segments, inputs, found, strict=True)
        ]

    def _best_drafts(self, segments: list[Segment]) -> list[Draft]:
        """Search each segment and its variant, and search again where the better has faults."""
        present = self.reader.segmenter.present
        varied = [segment for segment in segments if segment.variant]
        inputs = [present(segment.text, segment.masks) for segment in segments]
        inputs += [present(segment.variant or "", segment.masks) for segment in varied]
        found = self._first_search(segments + varied, inputs)
        best = {draft.segment: draft for draft in found[: len(segments)]}
        if self.settings.verbatim:
            return list(best.values())
        for draft in found[len(segments) :]:
            best[draft.segment] = max(best[draft.segment], draft, key=self._merit)

        # The second search is wider, and has every span as a placeholder.
        faulty = [segment for segment, draft in best.items() if draft.count_faults(self._ratio)]
        inputs = [present(best[own].input.text, own.masks, hide_all=True) for own in faulty]
        beam = max(self.settings.beam_size, _RETRY_BEAM)
        wide = replace(self.settings, beam_size=beam, n_best=beam, prune=_RETRY_MARGIN)
        for segment, drafts in zip(faulty, self._search(faulty, inputs, wide), strict=True):
            # A name that the model got wrong can be put right only in a draft that hid it.
            if not best[segment].input.expected_names:
                drafts.append(best[segment])
            best[segment] = max(drafts, key=self._merit)
        return list(best.values())

    def _first_search(self, segments: list[Segment], inputs: list[ModelInput]) -> list[Draft]:
        if not self.settings.mbr:
            found = self._search(segments, inputs, replace(self.settings, n_best=1))
            return [best for (best,) in found]
        chosen = []
        for samples in self._search(segments, inputs, mbr.sampling_settings(self.settings)):
            texts = [self.vocabulary.lang.decode(sample.found.tokens) for sample in samples]
            chosen.append(samples[mbr.most_agreed(texts)])
        return chosen

    def _merit(self, draft: Draft) -> float:
        return draft.found.score - _FAULT_COST * draft.count_faults(self._ratio)

    @property
    def _ratio(self) -> float:
        return math.exp(self.vocabulary.conventions.length_ratio[0])

    def _with_alternatives(self, best: list[Draft]) -> list[list[Draft]]:
        """Lists that start with `best`, so that asking for more never changes the translation."""
        count = self.settings.n_best
        if count == 1:
            return [[draft] for draft in best]
        # Several hypotheses may spell one text, so more are sought than are needed.
        beam = max(self.settings.beam_size, count + min(count, 50))
        wide = replace(self.settings, prune=None, beam_size=beam, n_best=beam)
        found = self._search(
            [draft.segment for draft in best], [draft.input for draft in best], wide
        )
        if self.settings.mbr:  # the first was not chosen for its score
            return [[first, *others] for first, others in zip(best, found, strict=True)]
        return [
            [first, *(draft for draft in others if draft.found.score <= first.found.score)]
            for first, others in zip(best, found, strict=True)
        ]

    def _attend(self, drafts: list[Draft]) -> None:
        """Fill in the attention of those drafts that need it."""
        if not self.backend.has_attention:
            return
        if not self.alignments:
            drafts = [own for own in drafts if own.segment.needs_attention or own.needs_attention]
        pairs = [(self._ids(draft.input), [*draft.found.tokens, EOS]) for draft in drafts]
        for draft, forced in zip(drafts, self.backend.force(pairs, attention=True), strict=True):
            if forced.attention is not None and draft.input.tokens and draft.found.tokens:
                draft.attention = forced.attention[:-1, :-1]

    def _options(self, drafts: list[Draft]) -> list[Aligned]:
        """A segment's distinct translations. Samples may repeat."""
        options: dict[object, Aligned] = {}
        for number, draft in enumerate(drafts):
            option = draft.render(self.vocabulary.lang, tidy=not self.settings.verbatim)
            options.setdefault(number if self.settings.sample else option.target_text, option)
            if len(options) == self.settings.n_best:
                break
        return list(options.values())

    def _write(self, source: str, tree: Text, segments: list[Segment]) -> list[Translation]:
        """A text's translations. The nth takes each segment's nth option, or else its last."""
        translations: dict[object, Translation] = {}
        for rank in range(max((len(segment.options) for segment in segments), default=1)):
            translation = self._write_one(source, tree, rank)
            translations.setdefault(rank if self.settings.sample else translation.text, translation)
        return list(translations.values())

    def _write_one(self, source: str, tree: Text, rank: int) -> Translation:
        texts = []
        parts: list[Aligned] = []
        for piece in tree:
            if isinstance(piece, str):
                texts.append(piece)
                parts.append(Aligned.copied(piece))
                continue
            text, own_parts = self.reader.write(piece, rank, self.doubts)
            texts.append(piece.masks.as_output(text))
            if self.alignments:
                own_parts = [
                    p.mapped(piece.masks.as_source, piece.masks.as_output) for p in own_parts
                ]
            parts += own_parts
        log_prob = sum((part.log_prob for part in parts), 0.0)
        length = max(sum(part.token_count for part in parts), 1)
        text = "".join(texts)
        doubts = sorted({doubt for part in parts for doubt in part.doubts})
        passages = [piece for piece in tree if isinstance(piece, Passage)]
        read = [s.standardized for own in passages for s in own.sentences() if s.standardized]
        unknown = [word for own in read for word in own.unknown]
        whole = Sentence((0, len(source)), (0, len(text)), doubts, unknown, [])
        return Translation(
            text=text,
            repairs=[Repair(*repair) for own in read for repair in own.repairs],
            sentences=[whole] if passages else [],
            score=log_prob / length**self.settings.length_penalty,
            log_prob=log_prob,
            alignment=side_by_side([part.by_word() for part in parts]) if self.alignments else None,
            doubts=doubts,
        )

    def _draft(self, segment: Segment, model_input: ModelInput, found: Hypothesis) -> Draft:
        lang = self.vocabulary.lang
        return Draft(segment, model_input, found, lang.tokenizer.texts(lang.words(found.tokens)))

    def _ids(self, model_input: ModelInput) -> list[int]:
        return [*self.vocabulary.lang.ids(model_input.tokens), EOS]


def _segments_of(tree: Text) -> list[Segment]:
    return [
        segment
        for piece in tree
        if isinstance(piece, Passage)
        for sentence in piece.sentences()
        for segment in sentence.segments
    ]
