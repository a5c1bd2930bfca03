"""Hiding the words that are better copied than translated: names, and those in unseen letters."""

from collections import Counter

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import SYMBOL, name_features
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import APOSTROPHES, is_unspaced, script_of

_FAMILIAR = 50  # occurrences, below which a model has not learnt to write a symbol
_COMMON_WORD = 20  # occurrences, from which a capital alone does not make a word a name
_LOW_UNKNOWN_RATE = 0.03  # above this, an unknown word is probably a form of a known one
_MINOR_WORD = 4  # letters; a heading may leave words this short in lower case
# Over a letter for each word, from `_letter_for`: a name and its neighbours, or copied words.
_ONE_UNIT = regex.compile(r"(?:N-?|C-)*H(?:-?[HNC])*|h(?:-?h)+")


class Names:
    """Knows the names of one model's corpus, and the characters that the model can read."""

    def __init__(self, vocabulary: Vocabulary, conventions: Conventions) -> None:
        self._vocabulary = vocabulary
        self._conventions = conventions
        self._known = conventions.source_words
        copied = {word: word for word in conventions.copied if word.istitle()}
        self._names = copied | conventions.names
        self._copies = conventions.copying.copies
        self._plain_words = self._known.ordinary.union(
            word for word in self._known.counts if len(word) == 1 and self._known.is_attested(word)
        )
        lang = vocabulary.lang
        # A byte token does not count: it can spell a character, but the model never saw it.
        self.alphabet: Counter[str] = Counter()  # how often the model saw each character
        for token, count in lang.word2count.items():
            if token not in PLACEHOLDERS and not (len(token) == 6 and token.startswith("<0x")):
                for character in lang.tokenizer.surface(token):
                    self.alphabet[character] += count
        self._characters = frozenset([" ", *self.alphabet])

    def are_plain(self, text: str, words: list[str]) -> bool:
        """Return whether the `words` of `text` are all ordinary words, and no names."""
        first = words[0] if len(words[0]) == 1 else words[0][0].lower() + words[0][1:]
        is_plain = words[0] not in self._names and self._plain_words.issuperset([first, *words[1:]])
        return is_plain and self.is_readable(text)

    def is_title_case(self, words: list[Word]) -> bool:
        """Return whether common `words` have capitals that no name explains, as in a heading."""
        known = self._known
        odd = [
            at
            for at, word in enumerate(words[1:], 1)
            if word.typed.istitle()
            and known.count(word.typed)
            and not known.is_attested(word.typed)
        ]
        lower = [word.typed for word in words if word.space and word.typed.islower()] if odd else []
        if lower or words[-1].is_content or "." in (word.typed for word in words[:-1]):
            # Mary Brown is a name, but "Tom Left." is a sentence.
            odd = [at for at in odd if not self._follows_name(words, at)]
        return len(odd) > len(lower) / 2 and all(len(word) <= _MINOR_WORD for word in lower)

    def hide_names(self, words: list[Word], capitals_count: bool) -> None:
        """Hide the names among `words`, and other words that the model could only guess at.

        `capitals_count` says whether a capital tells anything about its word.
        """
        known = self._known
        for at, word in enumerate(words):
            if word.typed in known.ordinary or word.output or word.span or not word.is_content:
                continue
            has_capital = capitals_count and word.typed != word.typed.lower()
            has_capital &= known.has_lower_case
            is_marked = has_capital and not word.is_first and known.capitals_mark_names
            count = known.count(word.shown)
            is_copied_kind = word.typed[0].isalpha() and self._copies(name_features(word.typed))
            if word.is_unknown and is_copied_kind and self._is_copied(word, has_capital, is_marked):
                word.hide()
                word.is_unknown = not is_marked
            elif count and word.shown in self._names:
                word.may_be_name = len(word.shown) > 1
            elif count and is_copied_kind and self._has_odd_capital(word):
                word.may_be_name = sum(map(self._has_odd_capital, words)) == 1
                is_surname = word.typed.istitle() and self._follows_name(words, at)  # Mr. Baker
                if is_marked and (is_surname or self._is_rare_word(word)):
                    word.hide()

    def _is_rare_word(self, word: Word) -> bool:
        return self._known.count(word.shown) < _COMMON_WORD and word.shown.islower()

    def _has_odd_capital(self, word: Word) -> bool:
        """Whether `word` has a capital inside its sentence, and usually has none."""
        known = self._known
        if (
            word.is_first
            or word.typed == word.typed.lower()
            or len(word.typed) < 2
            or not known.capitals_mark_names
        ):
            return False
        is_usually_lower = (known.usual_spelling(word.typed) or "").islower()
        return is_usually_lower and self._conventions.capitalised_share > 0.1

    def _is_copied(self, word: Word, has_capital: bool, is_marked: bool) -> bool:
        """Whether an unknown word is to be copied."""
        known = self._known
        if script_of(word.shown[0]) != known.script:
            return True
        if has_capital and not word.typed.istitle() and known.unknown_rate < 1:  # NASA, iPhone
            return True
        # In a list of words, or with a model that kept no counts, being unknown says nothing.
        if (
            not (known.has_lower_case and self._conventions.final_marks.usual)
            or known.unknown_rate >= 1
        ):
            return False
        # A copy of a word that is no name helps only a reader of the same letters.
        shares_script = known.script == self._conventions.target_words.script
        if is_marked or (shares_script and known.unknown_rate < _LOW_UNKNOWN_RATE):
            return True
        return has_capital and not known.resembles_known(word.typed)

    def _follows_name(self, words: list[Word], at: int) -> bool:
        """Or an initial, or a title such as Mr."""
        before = words[at - 2 if at > 1 and words[at - 1].typed == "." else at - 1].typed
        is_name = before in self._names or not self._known.count(before)
        return before.istitle() and (is_name or self._known.is_abbreviation(before))

    def hide_unreadable(
        self, words: list[Word], rare_symbols: bool, capitals_count: bool
    ) -> list[Word]:
        """Hide the `words` with a character that the model never saw, and if asked `rare_symbols`.

        Return the words, with neighbours that are copied together as one: Jean-Luc O'Brien.
        """
        for word in words:
            if word.shown in self._known.ordinary or word.output:
                continue
            if word.shown in APOSTROPHES and word.shown not in self.alphabet:
                word.shown = next((own for own in APOSTROPHES if own in self.alphabet), "'")
            is_rare = rare_symbols and self.alphabet[word.shown[0]] < _FAMILIAR
            is_symbol = not word.span and SYMBOL.match(word.shown) and self._copies(word.shown[0])
            if (is_rare and is_symbol) or not self.is_readable(word.shown):
                word.hide()
                word.is_unknown |= is_unspaced(word.typed) and word.is_content
        if any(word.output and not word.span for word in words):
            letters = "".join(map(self._letter_for, [words[0], *words], words))
            letters = letters if capitals_count else letters.replace("C", " ")
            for unit in reversed(list(_ONE_UNIT.finditer(letters))):
                whole = Word.joined(words[slice(*unit.span())])
                whole.hide()
                words[slice(*unit.span())] = [whole]
        return words

    def is_readable(self, text: str) -> bool:
        """Return whether the model has seen each character of `text`."""
        if self._characters.issuperset(text):
            return True
        if normalized := normalize(text, self._vocabulary.form):
            return self._characters.issuperset(normalized)
        return text.isascii()  # the ascii form drops punctuation on purpose, but not other scripts

    def _letter_for(self, before: Word, word: Word) -> str:
        """H and h are copied, with and without a capital. N is a name, and C has a capital."""
        if word.span or word.output not in ("", word.typed):
            return " "
        if word.role is Role.HIDDEN:
            return "H" if word.typed[0].isupper() else "h"
        if word.typed in f"-{APOSTROPHES}" or (word.typed == "." and len(before.typed) == 1):
            return " " if word.space else "-"
        if word.typed.istitle() and (word.is_unknown or word.typed in self._names):
            return "N"
        is_short_word = len(word.typed) == 1 and self._known.starts_sentences(word.typed)  # I, L'
        is_plain = word.role is Role.PLAIN and not is_short_word
        return "C" if is_plain and word.typed.istitle() else " "
