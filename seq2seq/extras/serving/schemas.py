"""The schemas of our requests and responses. `/docs` and `/openapi.json` are built from them."""

from pydantic import BaseModel, ConfigDict, Field

MAX_ALIGNED_CHARACTERS = 1000  # per text; the number of attention weights is quadratic in this
MAX_TRANSLATIONS = 10

_DOUBTS = "Reasons to distrust it: dropped, invented, misplaced, number, unfamiliar or unsure"


class _NoExtraFields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Question(BaseModel):
    """A request for translations with their scores and doubts."""

    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str] = Field(description="The texts to translate")
    source: str | None = Field(
        None, max_length=40, description="The code of their language, if the model has several"
    )
    target: str | None = Field(
        None, max_length=40, description="The code of the language wanted, if the model has several"
    )
    n_best: int = Field(
        1, ge=1, le=MAX_TRANSLATIONS, description="How many translations of each, up to 10"
    )
    beam_size: int | None = Field(
        None, ge=1, le=20, description="The beam size, up to 20; by default the server's setting"
    )
    alignments: bool = Field(
        False,
        description=f"Add attention between words, for texts of up to {MAX_ALIGNED_CHARACTERS:,} "
        "characters",
    )
    api_key: str | None = Field(None, description="The server's key, if it has one")


class Alignment(_NoExtraFields):
    """Attention between words; in scripts without spaces, between characters."""

    source: list[str] = Field(description="The words of the text, without markup")
    target: list[str] = Field(description="The words of the translation")
    weights: list[list[float]] = Field(description="A row for each target word, which sums to 1")


class Repair(_NoExtraFields):
    """A word that was changed before it was translated."""

    typed: str = Field(description="The word as it was sent")
    read: str = Field(description="The word that the model was given")


class Sentence(_NoExtraFields):
    """The position of one sentence, and any doubts about its translation."""

    source_span: list[int] = Field(description="Its start and end in the text, in code points")
    target_span: list[int] = Field(description="Its start and end in the translation")
    doubts: list[str] = Field(description=_DOUBTS)
    unknown: list[str] = Field(description="Its words that the training data lacks")
    untranslated: list[str] = Field(description="Its words that the translation seems to leave out")


class _Diagnostics(_NoExtraFields):
    doubts: list[str] = Field(description=_DOUBTS)
    repairs: list[Repair] = Field(description="The words that were taken for typing mistakes")
    sentences: list[Sentence] = Field(description="Each sentence's position and doubts")


class Translation(_Diagnostics):
    """One translation of a text."""

    text: str = Field(description="The translation")
    score: float = Field(description="The ranking score: log_prob, normalised for length")
    log_prob: float = Field(description="The natural logarithm of its probability")
    alignment: Alignment | None = Field(None, description="Only if alignments was true")


class Result(_Diagnostics):
    """The translations of one text."""

    source: str = Field(description="The text as it was sent")
    translation: str = Field(description="The best translation")
    n_best: list[Translation] = Field(description="Every translation, the best first")


class Answer(_NoExtraFields):
    """The answer to a request with `texts`."""

    translations: list[Result] = Field(description="One for each text, in order")
