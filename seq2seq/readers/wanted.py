"""The languages and columns that are wanted, and how tags in files are matched against them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.identification import CommonWords, Language, Text
from seq2seq.readers.rows import Columns
from seq2seq.text import languages

SETTINGS = ("data.source", "data.target")
OVERRIDE_HINT = "If the settings are right, set data.check_languages=false."

Tags = Sequence[str | None]


class OtherLanguagesError(NotParallelError):
    """A file holds pairs, but not in the wanted languages."""


@dataclass
class Wanted:
    """The languages and columns that the settings ask for.

    A language that they leave open is taken from the first file that states it. The source is side
    0, and the target is side 1.
    """

    codes: list[str | None]
    columns: list[str] | None = None
    checks_languages: bool = True  # whether a name or a text may contradict the settings
    common_words: list[CommonWords | None] = field(default_factory=lambda: [None, None])
    word_counts: list[Mapping[str, int]] = field(default_factory=lambda: [{}, {}])  # by side
    is_term_list: bool = False  # whether a dictionary or a glossary is being read
    # For each side, the tags in files that have been matched to its language.
    tags_read: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    # For a model of several directions, all of its languages. Their files may be beside these.
    all_codes: Sequence[str] = ()

    def __str__(self) -> str:
        settings = [f"{name}={code}" for name, code in zip(SETTINGS, self.codes, strict=True)]
        return " and ".join(settings).replace("=None", "=null")

    @property
    def named(self) -> list[str]:
        """The codes of the source and target languages, without any that is unknown."""
        return [code for code in self.codes if code and code not in languages.UNNAMED]

    @property
    def known(self) -> list[str]:
        """The codes that count as languages in names and headers, however rare they are."""
        return list(dict.fromkeys([*self.named, *self.all_codes]))

    def language(self, side: int) -> Language:
        """Return what is known of the language of that `side`."""
        return Language(self.codes[side], self.common_words[side])

    def learn(self, texts: Sequence[Text]) -> None:
        """Record the common words of each side from `texts`, unless they are known already."""
        for side, text in enumerate(texts):
            self.common_words[side] = self.common_words[side] or CommonWords.of(text.counts)
            self.word_counts[side] = self.word_counts[side] or text.counts

    def fits(self, tag: str | None, side: int) -> bool:
        """Return whether text with the language `tag`, or with no tag, can be that `side`."""
        code = self.codes[side]
        return not tag or code not in self.named or languages.matches(tag, str(code))

    def orders(self, tags: Tags) -> list[Columns]:
        """List the ways to take two sides with these `tags` as source and target."""
        both = ((0, 1), (1, 0))
        return [(a, b) for a, b in both if self.fits(tags[a], 0) and self.fits(tags[b], 1)]

    def matching(self, tags: Tags) -> list[list[str]] | None:
        """Return the `tags` that match each side, or None unless both sides have a match."""
        if len(self.named) < 2:
            return None
        found = [
            languages.matching(
                (tag for tag in tags if tag and not languages.same(tag, other)), code
            )
            for code, other in (self.named, self.named[::-1])
        ]
        return found if all(found) and found[0] != found[1] else None

    def closest(self, side: int, tags: list[str], place: object) -> str:
        """Return the one of the matching `tags` that is closest to the language of `side`.

        It is an error, which names `place`, if several are equally close.
        """
        found = languages.closest(tags, str(self.codes[side]))
        # A bare code such as `zh` matches several tags, but their scripts must not be mixed.
        read = self.tags_read[side]
        if read and languages.script(found[0]) != languages.script(read[0]):
            found = [read[0], *found]
        if len(found) > 1:
            raise DataError(
                f"{place}: {SETTINGS[side]}={self.codes[side]} could mean {' or '.join(found)}. "
                "Give the full language tag of the one that you want, or set data.columns."
            )
        if not any(languages.matches(found[0], tag) for tag in read):
            read.append(found[0])
        return found[0]

    def adopt(self, tags: Tags) -> None:
        """Take the languages that are not set from the `tags` of a source and its target."""
        codes = [tag and languages.canonical(tag) for tag in tags]
        for side, tag in enumerate(tags):
            # `en-US` is shortened to `en`, unless the other side is in the same language.
            self.codes[side] = self.codes[side] or (tag if codes[0] == codes[1] else codes[side])
