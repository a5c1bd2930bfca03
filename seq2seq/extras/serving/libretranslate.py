"""LibreTranslate's API, which Weblate and many other tools have a client for."""

from typing import Any, Literal, NamedTuple

from babel import Locale
from fastapi import HTTPException
from pydantic import BaseModel, Field

from seq2seq.extras.documents.html import translate_html
from seq2seq.extras.documents.passages import DOCUMENT_SEARCH
from seq2seq.extras.serving.schemas import MAX_TRANSLATIONS
from seq2seq.extras.typed_text.results import Translation
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.text import languages
from seq2seq.text.directions import Direction, listing, matching_directions
from seq2seq.text.languages import UNNAMED


class LibreQuestion(BaseModel):
    """A request in LibreTranslate's form. Other fields are ignored, as they are there."""

    q: str | list[str] = Field(min_length=1, description="The text to translate, or a list of them")
    source: str = Field(
        min_length=1, max_length=40, description="The code of its language, or auto"
    )
    target: str = Field(min_length=1, max_length=40, description="The code of the language wanted")
    format: Literal["text", "html"] = Field("text", description="What q is: text or html")
    alternatives: int = Field(
        0, description="How many other translations to add: at most 9, and none for html"
    )
    api_key: str | None = Field(None, description="The server's key, if it has one")

    @property
    def texts(self) -> list[str]:
        """`q` as a list."""
        return [self.q] if isinstance(self.q, str) else self.q

    @property
    def n_best(self) -> int:
        """How many translations of each text to search for."""
        return 1 if self.format == "html" else min(max(self.alternatives, 0) + 1, MAX_TRANSLATIONS)

    @property
    def is_weblate_check(self) -> bool:
        """Whether this is the test request that must succeed before Weblate saves a service."""
        return (self.texts, self.source, self.target) == (["test"], "en", "de")


class DetectedLanguage(BaseModel):
    """The language that was assumed for `source=auto`."""

    language: str = Field(description="The one that the model translates into the target")
    confidence: float = Field(description="The percentage of the text that looks like it")


class LibreAnswer(BaseModel):
    """The answer to a request with `q`. If that was a list, each field is a list."""

    translatedText: str | list[str] = Field(description="The translation")
    alternatives: list[str] | list[list[str]] | None = Field(
        None, description="Other translations, if any were asked for"
    )
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = Field(
        None, description="Only if source was auto"
    )


class Language(BaseModel):
    """An item of `/languages`."""

    code: str = Field(description="What to send as source or target")
    name: str = Field(description="Its name in English")
    targets: list[str] = Field(description="The codes that it can be translated into")


class TextResult(NamedTuple):
    """The translations of one text, and the confidence that it is in the source language."""

    translations: list[str]
    confidence: float


def language_name(code: str) -> str:
    """Return the English name of the language `code`, or else the code."""
    known = None if code in UNNAMED else languages.identify(code)
    return str(Locale("en").languages.get(known, code))


def list_languages(translator: Translator) -> list[Language]:
    """List the model's languages, each with those that it is translated into.

    A code with a region is also listed without the region, because Weblate falls back to that.
    """

    def spellings(code: str) -> list[str]:
        return [code.replace("_", "-"), languages.canonical(code)]

    targets: dict[str, list[str]] = {}
    for source, target in translator.directions:
        for code in spellings(source):
            targets.setdefault(code, []).extend(spellings(target))
        for code in spellings(target):
            targets.setdefault(code, [])
    return [
        Language(code=code, name=language_name(code), targets=list(dict.fromkeys(found)))
        for code, found in targets.items()
    ]


def direction_of(question: LibreQuestion, translator: Translator) -> Direction:
    """Return the direction of `translator` that `question` asks for, or refuse the question."""
    source = None if question.source == "auto" else question.source
    found = matching_directions(translator.directions, source, question.target)
    if len(found) == 1:
        return found[0]
    problem = "fits several directions" if found else "is not supported"
    raise HTTPException(
        400,
        f"{question.source} to {question.target} {problem}. This server translates from "
        f"{listing(found or translator.directions)}.",
    )


def translate(
    translator: Translator, texts: list[str], text_format: str, search: dict[str, Any]
) -> list[TextResult]:
    """Translate a batch of `texts` in `text_format`, under the `search` settings."""
    if text_format == "html":
        return [_translate_html(translator, text, search) for text in texts]
    return [
        TextResult([translation.text for translation in hypotheses], _confidence(hypotheses[:1]))
        for hypotheses in translator.n_best(texts, **search)
    ]


def _translate_html(translator: Translator, page: str, search: dict[str, Any]) -> TextResult:
    passages: list[Translation] = []

    def translate_passages(texts: list[str]) -> list[str]:
        best = [
            hypotheses[0] for hypotheses in translator.n_best(texts, **DOCUMENT_SEARCH | search)
        ]
        passages.extend(best)
        return [translation.text for translation in best]

    text = translate_html(page, "q", translator.source, translator.target, translate_passages)
    return TextResult([text], _confidence(passages))


def _confidence(translations: list[Translation]) -> float:
    """Return the percentage of source characters in sentences without the doubt `unfamiliar`."""
    familiar = total = 0
    for translation in translations:
        for sentence in translation.sentences:
            start, end = sentence.source_span
            total += end - start
            familiar += 0 if "unfamiliar" in sentence.doubts else end - start
    return round(100 * familiar / max(total, 1), 1)


def answer(question: LibreQuestion, results: list[TextResult], source: str) -> dict[str, Any]:
    """Return the response body for `question`, given the `results` of its texts in `source`."""
    fields: dict[str, list[Any]] = {
        "translatedText": [result.translations[0] for result in results]
    }
    if question.alternatives > 0:
        fields["alternatives"] = [result.translations[1:] for result in results]
    if question.source == "auto":
        fields["detectedLanguage"] = [
            {"language": source, "confidence": result.confidence} for result in results
        ]
    return {
        name: values[0] if isinstance(question.q, str) else values
        for name, values in fields.items()
    }
