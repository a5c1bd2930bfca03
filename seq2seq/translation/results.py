"""What a `Translator` returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seq2seq.typed_text.alignment import Alignment


class Repair(NamedTuple):
    """A source word that was changed before it was translated."""

    typed: str
    read: str


class Sentence(NamedTuple):
    """What is known about one sentence of a translated text."""

    source_span: tuple[int, int]  # its start and end in the text, in characters
    target_span: tuple[int, int]  # the same in the translation
    doubts: list[str]
    unknown: list[str]  # its words that the corpus lacks, as typed
    untranslated: list[str]  # its known words that nothing in the translation stands for


@dataclass(frozen=True)
class Translation:
    """One translation of a text."""

    text: str
    score: float  # what ranks it: log_prob / tokens ** length_penalty
    log_prob: float
    alignment: Alignment | None = None
    # Reasons to distrust it, which `doubts.py` explains.
    doubts: list[str] = field(default_factory=list, hash=False)
    repairs: list[Repair] = field(default_factory=list, hash=False)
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
            own._asdict() | {"source_span": [*own.source_span], "target_span": [*own.target_span]}
            for own in translation.sentences
        ]
        n_best.append(fields)
    details = {name: n_best[0][name] for name in ("doubts", "repairs", "sentences")}
    return {"source": source, "translation": translations[0].text, **details, "n_best": n_best}
