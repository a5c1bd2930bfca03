"""Taking a text apart and putting it together again, without a model."""

import re

import numpy as np
from preparing import prepare
from support import write_tsv

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.glossary import Glossary
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.reader import Output, Reader
from seq2seq.settings.schema import SearchConfig


class Bench:
    """Reads a text, and restores it from translations that the test gives. @ is a placeholder."""

    def __init__(self, vocabulary, glossary=None):
        self.vocabulary = vocabulary
        self.conventions = Conventions.of(vocabulary)
        terms = glossary and Glossary(glossary, "en", "fr")
        self.reader = Reader(vocabulary, self.conventions, 50, terms)

    @classmethod
    def of(cls, pairs, glossary=None):
        """Return a bench for a corpus with ten variants of each of `pairs`.

        The variants repeat their first word a different number of times, so that none is removed as
        a duplicate.
        """
        firsts = [f"{source.split()[0]} " * n for n in range(10) for source, _ in pairs]
        write_tsv(
            "a.tsv",
            [(f"{s} {first}{s}", t) for first, (s, t) in zip(firsts, pairs * 10, strict=True)]
            + pairs,
        )
        write_tsv("held.tsv", [("Held out.", "Mis de côté.")])
        words = "data.train=a.tsv data.dev=held.tsv data.test=held.tsv clean.max_ratio=null"
        bench = cls(prepare(*words.split(), "data.check_alignment=false").vocabulary, glossary)
        bench.conventions.sentences_per_line = 1
        return bench

    def read(self, text, **settings):
        return self.reader.read(text, SearchConfig(**settings), word_by_word=True)

    def given(self, text, **settings):
        """Return the text that the model is given for each segment, with @ for a placeholder."""
        join = self.vocabulary.lang.tokenizer.join
        segments = self.read(text, **settings).segments
        return [
            re.sub(f"[{''.join(PLACEHOLDERS)}]", "@", join(segment.tokens)) for segment in segments
        ]

    def restored(self, text, *translations, looks_at=None):
        """Restore `text` from `translations`, one for each segment.

        `looks_at` gives, for each target word, the index of the source word that it attends to.
        """
        document = self.read(text)
        outputs = {}
        for segment, translation in zip(document.segments, translations, strict=True):
            translation = re.sub(r"@(\d)", lambda n: PLACEHOLDERS[int(n[1]) - 1], translation)
            tokens = self.vocabulary.tokens(translation)
            attention = None
            if looks_at:
                source, target = (
                    np.cumsum([t[0] == "▁" for t in side]) - 1 for side in (segment.tokens, tokens)
                )
                attention = (np.array(looks_at)[target, None] == source).astype(np.float32)
            outputs[segment] = Output(tokens, -0.1, attention)
        return document.restore(outputs, doubts=True, alignment=False)
