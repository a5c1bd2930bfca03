"""What a `Translator` returns."""

from dataclasses import dataclass, field
from typing import Any

from seq2seq.extras.typed_text.alignment import Alignment
from seq2seq.extras.typed_text.doubts import Sentence
from seq2seq.extras.typed_text.reader import Repair


@dataclass(frozen=True)
class Translation:
    """One translation of a text."""

    text: str
    score: float  # Translations are ranked by this: log_prob / tokens ** length_penalty
    log_prob: float
    alignment: Alignment | None = None
    # Reasons to distrust it, which `doubts.py` explains.
    doubts: list[str] = field(default_factory=list, hash=False)
    # The source words that were changed before translating.
    repairs: list[Repair] = field(default_factory=list, hash=False)
    # Where each sentence is, and what doubts there are about it.
    sentences: list[Sentence] = field(default_factory=list, hash=False)


def as_record(source: str, translations: list[Translation]) -> dict[str, Any]:
    """Return the `translations` of `source` as JSON data, for the command line and for HTTP."""
    n_best = []
    for translation in translations:
        # `asdict` would copy every weight, which takes seconds for a long text.
        fields = {name: value for name, value in vars(translation).items() if value is not None}
        if translation.alignment:
            fields["alignment"] = dict(vars(translation.alignment))
        fields["repairs"] = [repair._asdict() for repair in translation.repairs]
        fields["sentences"] = [
            sentence._asdict()
            | {"source_span": [*sentence.source_span], "target_span": [*sentence.target_span]}
            for sentence in translation.sentences
        ]
        n_best.append(fields)
    details = {name: n_best[0][name] for name in ("doubts", "repairs", "sentences")}
    return {"source": source, "translation": translations[0].text, **details, "n_best": n_best}
