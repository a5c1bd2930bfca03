"""What a `Translator` returns."""

from dataclasses import dataclass, field
from typing import Any

from seq2seq.typed_text.alignment import Alignment


@dataclass(frozen=True)
class Translation:
    """One translation of a text."""

    text: str
    score: float  # what ranks it: log_prob / tokens ** length_penalty
    log_prob: float
    alignment: Alignment | None = None
    # Reasons to distrust it, which `doubts.py` explains.
    doubts: list[str] = field(default_factory=list, hash=False)


def as_record(source: str, translations: list[Translation]) -> dict[str, Any]:
    """Return the `translations` of `source` as JSON data, for the command line and for HTTP."""
    n_best = []
    for translation in translations:
        # `asdict` would copy every weight, which takes seconds for a long text.
        fields = {name: value for name, value in vars(translation).items() if value is not None}
        if translation.alignment:
            fields["alignment"] = dict(vars(translation.alignment))
        n_best.append(fields)
    best = translations[0]
    return {"source": source, "translation": best.text, "doubts": best.doubts, "n_best": n_best}
