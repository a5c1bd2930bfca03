"""Deciding, for each word of a sentence, how the model is to read it, or whether it is copied."""

import unicodedata

import regex

from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import (
    APOSTROPHES,
    LETTERS,
    PLACEHOLDERS,
    fold,
    is_unspaced,
    script_of,
    without_accents,
)
from seq2seq.typed_text.spelling import Speller
from seq2seq.typed_text.structure import Role, Word

_RARE_NAME = 5  # occurrences, below which a model has not learnt to write a name
_FAMILIAR_NAME = 50  # the same, for a name that is several tokens
_COMMON_WORD = 20  # occurrences, from which a capital alone does not make a word a name
_LOW_UNKNOWN_RATE = 0.03  # above this, an unknown word is probably a form of a known one
_MINOR_WORD = 4  # letters; a heading may leave words this short in lower case
# The vowel marks of Hebrew and Arabic, which most text leaves out, and the stroke that stretches.
_OPTIONAL_MARK = regex.compile(r"[[\u0591-\u05c7\u064b-\u065f\u0670]&&\p{M}]|\u0640", regex.V1)
_SYMBOL = regex.compile(r"[[\p{S}&*/\\@#%_§†‡•·]--[´`]]", regex.V1)


class WordReader:
    """Reads words by what one model's corpus has."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        conventions = vocabulary.conventions
        self._conventions = conventions
        self._known = conventions.source_words
        self._casing = conventions.source_typography.casing
        self._speller = Speller(self._known)
        self._form = vocabulary.form
        self._tokens = vocabulary.tokens
        self._names = {
            word: word for word in vocabulary.copied if word.istitle()
        } | conventions.names
        lang = vocabulary.lang
        # A byte token does not count: it can spell a character, but the model never saw it.
        tokens = [token for token in lang.word2int if not regex.fullmatch("<0x[0-9A-F]{2}>", token)]
        self.alphabet = frozenset("".join(map(lang.tokenizer.surface, tokens))) - {*PLACEHOLDERS}

    def read(self, words: list[Word], is_upper: bool, protect: bool) -> list[Word]:
        """Return a sentence's `words` in the corpus's spelling, with each name as one word.

        `is_upper` says that it is all in capitals. With `protect`, names are hidden.
        """
        ordinary = self._known.ordinary
        for term in words:
            if term.role is Role.TERM:
                self._spell_term(term, is_upper)
        places = [at for at, word in enumerate(words) if word.typed not in ordinary]
        places = [at for at in places if words[at].role is Role.PLAIN and _is_spelt(words[at])]
        first = next((word for word in words if word.is_content), None)
        capitals_count = not (is_upper or self._is_title(words, places, first))
        for at in places:
            word = words[at]
            is_first = word is first or (at > 0 and words[at - 1].typed[-1] in '?!:…"“«„¿¡')
            self._spell(words, at, is_first, capitals_count)
            if protect and self._is_copied(words, at, is_first, capitals_count):
                word.hide(self._names.get(word.shown) if not word.is_unknown else None)
                word.is_unknown &= is_first or not capitals_count or not word.typed[0].isupper()
            elif capitals_count and word.typed.isupper() and word.shown.islower():
                word.role = Role.SHOUTED if len(word.typed) > 1 else Role.PLAIN
        is_name = capitals_count and any(words[at].role is Role.HIDDEN for at in places)
        return self._with_whole_names(words) if is_name else words

    def hide_unreadable(self, words: list[Word], rare_symbols: bool) -> list[Word]:
        """Return `words`, hiding those with a character that the model never saw.

        Neighbours become one word. `rare_symbols` says whether to hide symbols that it hardly saw.
        """
        common = self._conventions.common_marks
        kept: list[Word] = []
        for word in words:
            if word.shown not in self._known.ordinary and not word.output:
                if word.shown in APOSTROPHES and word.shown not in self.alphabet:
                    word.shown = next((own for own in APOSTROPHES if own in self.alphabet), "'")
                is_rare = rare_symbols and word.shown[0] not in common and _SYMBOL.match(word.shown)
                if is_rare or not self.is_readable(word.shown):
                    if kept and kept[-1].output and not self.is_readable(kept[-1].shown):
                        word = word if kept[-1].span else Word.joined([kept.pop(), word])
                    word.hide()
                    word.is_unknown = word.is_content and not word.typed[0].isupper()
            kept.append(word)
        return kept

    def is_readable(self, text: str) -> bool:
        """Return whether the model has seen each character of `text`."""
        if self.alphabet.issuperset(text):
            return True
        if normalized := normalize(text, self._form):
            return self.alphabet.issuperset(normalized.replace(" ", ""))
        return text.isascii()  # the ascii form drops punctuation on purpose, but not other scripts

    def _is_title(self, words: list[Word], places: list[int], first: Word | None) -> bool:
        """Whether common words have capitals that no name explains, as in an English heading."""
        odd = [
            at
            for at in places
            if words[at] is not first and words[at].typed.istitle()
            if self._known.count(words[at].typed) and not self._known.is_attested(words[at].typed)
        ]
        lower = [word.typed for word in words if word.space and word.typed.islower()]
        if not odd or any(len(word) > _MINOR_WORD for word in lower):
            return False
        if lower or words[-1].is_content or words[-1].typed == ",":
            odd = [at for at in odd if not self._follows_name(words, at)]
        return len(odd) > len(lower) / 2 and not self._follows_title(words, odd[0])

    def _spell(self, words: list[Word], at: int, is_first: bool, capitals_count: bool) -> None:
        """Give a word the spelling that the corpus has, if there is one."""
        known = self._known
        word = words[at]
        spelling = word.typed
        if not (spelling.isascii() or known.count(spelling)):
            spelling = self._without_ornament(spelling)
        usual = known.usual_spelling(spelling)
        if usual is None and not _is_attached(words, at):
            may_be_name = capitals_count and not spelling.islower() and known.has_lower_case
            usual = self._repaired(spelling, words, may_be_name and not is_first)
            usual = None if may_be_name and usual in self._names else usual
            word.is_unknown = usual is None
        if usual is None:
            is_kept = known.has_lower_case and capitals_count
            recase = self._casing.lower if known.has_lower_case else str.upper  # as in Cherokee
            word.shown = spelling if is_kept or not known.script else recase(spelling)
        elif capitals_count and known.is_attested(spelling):
            word.shown = spelling
        else:  # folding makes two letters of Turkish one
            lower = self._casing.lower(spelling)
            word.shown = lower if usual.islower() and lower in known.counts else usual
        word.is_repaired = word.shown != word.typed and fold(word.shown) != fold(word.typed)

    def _spell_term(self, term: Word, is_upper: bool) -> None:
        """The model reads a term if it knows it, so that the words round it agree with it."""
        known = self._known

        def spelling(word: regex.Match[str]) -> str:
            is_kept = known.is_attested(word[0]) and not is_upper
            return word[0] if is_kept else known.usual_spelling(word[0]) or word[0]

        term.shown = LETTERS.sub(spelling, term.typed)
        if known.unknown_rate < 1 and not all(map(known.count, LETTERS.findall(term.typed))):
            term.hide(term.output)

    def _without_ornament(self, spelling: str) -> str:
        """Without ligatures and presentation forms, or vowel marks that the corpus does not use."""
        spelling = unicodedata.normalize("NFKC", spelling)
        common = self._conventions.common_marks
        bare = _OPTIONAL_MARK.sub("", spelling)
        if self._known.count(bare):
            return bare
        return (
            _OPTIONAL_MARK.sub(lambda mark: mark[0] if mark[0] in common else "", spelling) or "-"
        )

    def _repaired(self, spelling: str, words: list[Word], is_name: bool) -> str | None:
        if (is_name and self._known.capitals_mark_names) or not (
            spelling[1:].islower() or spelling.isupper()
        ):
            return None
        marked = self._speller.with_marks(spelling)
        if marked and all(_is_bare(word.typed) for word in words):
            return marked
        return self._speller.corrected(spelling)

    def _is_copied(self, words: list[Word], at: int, is_first: bool, capitals_count: bool) -> bool:
        """Whether a word is a name, or another that is better copied than guessed at."""
        known = self._known
        word = words[at]
        has_capital = capitals_count and not word.typed.islower() and known.has_lower_case
        is_marked = has_capital and not is_first and known.capitals_mark_names
        if not word.is_unknown:
            count = known.count(word.shown)
            if word.shown in self._names:
                is_in_pieces = count < _FAMILIAR_NAME and len(self._tokens(word.shown)) > 1
                return 0 < count < _RARE_NAME or is_in_pieces
            if not (is_marked and word.typed.istitle() and word.shown.islower()):
                return False
            is_evident = self._follows_title(words, at) or self._follows_name(words, at)
            is_in_use = self._conventions.capitalised_share > 0.1
            return is_in_use and (is_evident or count < _COMMON_WORD)  # the Baker of Mr. Baker
        if script_of(word.shown[0]) != known.script:
            return True
        # In a list of words, or with a model that kept no counts, being unknown says nothing.
        if not (known.has_lower_case and self._conventions.final_marks.usual):
            return False
        if known.unknown_rate >= 1:
            return False
        if is_marked or (has_capital and not word.typed.istitle()):  # the last: NASA, iPhone
            return True
        # A copy of any other word helps only a reader of the same letters.
        may_help = has_capital or known.script == self._conventions.target_words.script
        is_new = has_capital or known.unknown_rate < _LOW_UNKNOWN_RATE
        return may_help and is_new and not known.resembles_known(word.typed)

    def _follows_title(self, words: list[Word], at: int) -> bool:
        before = [word.typed for word in words[max(at - 2, 0) : at] if word.typed != "."][-1:]
        return any(own.istitle() and self._known.is_abbreviation(own) for own in before)

    def _follows_name(self, words: list[Word], at: int) -> bool:
        before = words[at - 1].typed if at else ""
        return before.istitle() and (before in self._names or not self._known.count(before))

    def _with_whole_names(self, words: list[Word]) -> list[Word]:
        """Extend each hidden name over the capitalised words next to it: Jean-Luc O'Brien."""
        kept: list[Word] = []
        for word in words:
            kept.append(word)
            while len(kept) > 1 and word.span is None and word.typed[0].isupper():
                is_linked = len(kept) > 2 and _links_names(kept[-3], kept[-2], word)
                before = kept[-3] if is_linked else kept[-2]
                if not self._are_one_name(before, word, is_linked):
                    break
                word = Word.joined(kept[-3 if is_linked else -2 :])
                word.hide()
                kept[-3 if is_linked else -2 :] = [word]
        return kept

    def _are_one_name(self, first: Word, second: Word, is_linked: bool) -> bool:
        roles = (first.role, second.role)
        if first.span or not first.typed[0].isupper() or Role.TERM in roles:
            return False
        if first.role is Role.HIDDEN:
            return first.output == first.typed and (is_linked or len(second.typed) > 1)
        is_part = first.typed in self._names or first.is_unknown
        is_part |= is_linked and not self._known.starts_sentences(first.typed)
        return second.role is Role.HIDDEN and second.output == second.typed and is_part


def _is_spelt(word: Word) -> bool:
    """Whether it is letters of a script with spaces."""
    return word.typed[0].isalpha() and not is_unspaced(word.typed)


def _is_bare(text: str) -> bool:
    return text not in APOSTROPHES and without_accents(text) == text


def _is_attached(words: list[Word], at: int) -> bool:
    """Whether a word is only part of one: the t of don't, the rd of 3rd, or Pa~ges."""
    word = words[at]
    before = words[at - 1].typed[-1] if at and not word.space else " "
    is_ending = len(word.typed) <= 2 and (before in APOSTROPHES or before.isdigit())
    return is_ending or "~" in word.typed or before == "_"


def _links_names(first: Word, mark: Word, second: Word) -> bool:
    if mark.typed == ".":
        return len(first.typed) == 1  # an initial
    return mark.typed in f"-{APOSTROPHES}" and not (mark.space or second.space)
