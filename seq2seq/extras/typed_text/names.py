"""Finds the words that are better copied than translated, and hides them from the model.

These are names, unknown words, and words with characters that the model has never seen.
"""

from collections import Counter

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import SYMBOL, name_features
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import APOSTROPHES, is_unspaced, script_of

# A model has not learnt to write a symbol that it saw fewer times than this.
_MIN_SYMBOL_COUNT = 50
# A capital alone does not make a name of a word that occurs at least this often.
_MIN_COMMON_WORD_COUNT = 20
# If more words than this share are unknown, an unknown word is probably a form of a known one.
_LOW_UNKNOWN_RATE = 0.03
# A heading in title case may leave words of up to this many letters in lower case.
_MAX_MINOR_WORD_LENGTH = 4
# This is matched against a string with one letter for each word (see `_class_letter`). It finds a
# hidden name with the capitalised words next to it, or a run of hidden lower-case words.
_COPIED_PHRASE = regex.compile(r"(?:N-?|C-)*H(?:-?[HNC])*|h(?:-?h)+")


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
        # How often the model saw each character. Byte tokens are left out: they can spell a
        # character, but the model has not learnt what it means.
        self.alphabet: Counter[str] = Counter()
        for token, count in lang.word2count.items():
            if token not in PLACEHOLDERS and not (len(token) == 6 and token.startswith("<0x")):
                for character in lang.tokenizer.surface(token):
                    self.alphabet[character] += count
        self._characters = frozenset([" ", *self.alphabet])

    def are_plain(self, text: str, words: list[str]) -> bool:
        """Return whether `text` is readable, and all its `words` are ordinary and not names."""
        first = words[0] if words[0] in self._plain_words else words[0][0].lower() + words[0][1:]
        is_plain = words[0] not in self._names and self._plain_words.issuperset([first, *words[1:]])
        return is_plain and self.is_readable(text)

    def is_title_case(self, words: list[Word]) -> bool:
        """Return whether `words` are in title case, as in a heading.

        They are if common words have capitals that no name explains.
        """
        known = self._known
        unusual = [
            at
            for at, word in enumerate(words[1:], 1)
            if word.typed.istitle()
            and known.count(word.typed)
            and not known.is_attested(word.typed)
        ]
        lower = (
            [word.typed for word in words if word.space and word.typed.islower()] if unusual else []
        )
        if lower or words[-1].is_content or "." in (word.typed for word in words[:-1]):
            # A capital after a name may start a surname, as in "Mary Brown". That does not apply to
            # a whole sentence in title case, such as "Tom Left."
            unusual = [at for at in unusual if not self._follows_name(words, at)]
        if lower and len(unusual) == 1:  # as in "I saw Mark."
            return False
        only_minor_words_are_lower = all(len(word) <= _MAX_MINOR_WORD_LENGTH for word in lower)
        return len(unusual) > len(lower) / 2 and only_minor_words_are_lower

    def hide_names(self, words: list[Word], case_is_informative: bool) -> None:
        """Hide the names among `words`, and other words that the model could only guess at.

        A possible name that the model knows stays visible, and is flagged with `may_be_name`.
        `case_is_informative` is false for a sentence in title case or in all capitals.
        """
        known = self._known
        for at, word in enumerate(words):
            if word.typed in known.ordinary or word.output or word.span or not word.is_content:
                continue
            has_capital = (
                case_is_informative and known.has_lower_case and word.typed != word.typed.lower()
            )
            is_marked_as_name = has_capital and not word.is_first and known.capitals_mark_names
            if self._should_hide_unknown(word, has_capital, is_marked_as_name):
                word.hide()
                word.is_unknown = not is_marked_as_name  # A name is not reported as unknown.
            elif has_capital and self._is_rare_title(words, at):
                word.hide()
            elif known.count(word.shown):
                self._check_known_word(words, at, is_marked_as_name)

    def _should_hide_unknown(self, word: Word, has_capital: bool, is_marked_as_name: bool) -> bool:
        return (
            word.is_unknown
            and self._corpus_copies_similar_names(word)
            and self._should_copy_unknown(word, has_capital, is_marked_as_name)
        )

    def _check_known_word(self, words: list[Word], at: int, is_marked_as_name: bool) -> None:
        """Flag the known word at index `at` if it may be a name, and hide it if it surely is."""
        word = words[at]
        if word.shown in self._names:
            word.may_be_name = len(word.shown) > 1
        elif self._corpus_copies_similar_names(word) and self._has_unusual_capital(word):
            word.may_be_name = sum(map(self._has_unusual_capital, words)) == 1
            is_surname = word.typed.istitle() and self._follows_name(words, at)  # Mr. Baker
            if is_marked_as_name and (is_surname or self._is_rare_word(word)):
                word.hide()

    def _corpus_copies_similar_names(self, word: Word) -> bool:
        """Return whether the corpus copies names that have the script and case of `word`."""
        return word.typed[0].isalpha() and self._copies(name_features(word.typed))

    def _is_rare_title(self, words: list[Word], at: int) -> bool:
        """Return whether the word at index `at` is a title, such as "Mr.", that is seldom seen.

        The model has not learnt what to do with its full stop, so it is copied with the name.
        """
        title, following = words[at], [word.typed for word in words[at + 1 : at + 3]]
        return (
            len(following) == 2
            and following[0] == "."
            and following[1].istitle()
            and self._known.is_abbreviation(title.typed)
            and self._known.count(title.shown) < _MIN_COMMON_WORD_COUNT
            and self._corpus_copies_similar_names(title)
        )

    def _is_rare_word(self, word: Word) -> bool:
        return self._known.count(word.shown) < _MIN_COMMON_WORD_COUNT and word.shown.islower()

    def _has_unusual_capital(self, word: Word) -> bool:
        """Return whether `word` has a capital in mid-sentence, although it usually has none."""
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

    def _should_copy_unknown(self, word: Word, has_capital: bool, is_marked_as_name: bool) -> bool:
        """Return whether a word that the corpus lacks should be copied and not translated.

        `is_marked_as_name` means that it has a capital in mid-sentence, in a language where that
        indicates a name.
        """
        known = self._known
        if script_of(word.shown[0]) != known.script:
            return True
        if has_capital and not word.typed.istitle() and known.unknown_rate < 1:  # NASA, iPhone
            return True
        # If the corpus is a list of words, or the model kept no word counts, then a word's being
        # unknown is no evidence that it is a name.
        if (
            not (known.has_lower_case and self._conventions.final_marks.usual)
            or known.unknown_rate >= 1
        ):
            return False
        # Copying a word that is not a name is useful only if both languages have the same script.
        shares_script = known.script == self._conventions.target_words.script
        if is_marked_as_name or (shares_script and known.unknown_rate < _LOW_UNKNOWN_RATE):
            return True
        return has_capital and not known.resembles_known(word.typed)

    def _follows_name(self, words: list[Word], at: int) -> bool:
        """Return whether the word at index `at` follows a name, an initial or a title like "Mr"."""
        before = words[at - 2 if at > 1 and words[at - 1].typed == "." else at - 1].typed
        is_name = before in self._names or not self._known.count(before)
        return before.istitle() and (is_name or self._known.is_abbreviation(before))

    def hide_unreadable(
        self, words: list[Word], rare_symbols: bool, case_is_informative: bool
    ) -> list[Word]:
        """Hide the `words` that have a character which the model never saw.

        With `rare_symbols`, also hide symbols that it seldom saw. Return the words, with neighbours
        that are copied together merged into one, as in "Jean-Luc O'Brien".
        """
        for word in words:
            if word.shown in self._known.ordinary or word.output:
                continue
            if word.shown in APOSTROPHES and word.shown not in self.alphabet:
                word.shown = next((mark for mark in APOSTROPHES if mark in self.alphabet), "'")
            is_rare = rare_symbols and self.alphabet[word.shown[0]] < _MIN_SYMBOL_COUNT
            is_symbol = not word.span and SYMBOL.match(word.shown) and self._copies(word.shown[0])
            if (is_rare and is_symbol) or not self.is_readable(word.shown):
                word.hide()
                word.is_unknown |= is_unspaced(word.typed) and word.is_content
        if any(word.output and not word.span for word in words):
            self._merge_copied_phrases(words, case_is_informative)
        return words

    def _merge_copied_phrases(self, words: list[Word], case_is_informative: bool) -> None:
        """Replace each phrase that is copied as a whole by one hidden word, in place."""
        letters = "".join(map(self._class_letter, [words[0], *words], words))
        letters = letters if case_is_informative else letters.replace("C", " ")
        for phrase in reversed(list(_COPIED_PHRASE.finditer(letters))):
            merged = Word.joined(words[slice(*phrase.span())])
            merged.hide()
            words[slice(*phrase.span())] = [merged]

    def is_readable(self, text: str) -> bool:
        """Return whether the model has seen each character of `text`."""
        if self._characters.issuperset(text):
            return True
        if normalized := normalize(text, self._vocabulary.form):
            return self._characters.issuperset(normalized)
        # The ascii normal form drops punctuation on purpose, so that counts as readable. Text in
        # another script, which it also drops, does not.
        return text.isascii()

    def _class_letter(self, before: Word, word: Word) -> str:
        """Return the letter that stands for `word` when `_COPIED_PHRASE` is matched.

        "H" is a hidden word with a capital, and "h" is one without. "N" is a name, and "C" is any
        other capitalised word. "-" is a mark inside a name, such as a hyphen or the full stop of an
        initial or a title. A space stands for everything else.
        """
        if word.span or word.output not in ("", word.typed):
            return " "
        if word.role is Role.HIDDEN:
            return "H" if word.typed[0].isupper() else "h"
        is_hidden_title = before.role is Role.HIDDEN and self._known.is_abbreviation(before.typed)
        is_inner_stop = word.typed == "." and (len(before.typed) == 1 or is_hidden_title)
        if word.typed in f"-{APOSTROPHES}" or is_inner_stop:
            return " " if word.space else "-"
        if word.typed.istitle() and (word.is_unknown or word.typed in self._names):
            return "N"
        is_short_word = len(word.typed) == 1 and self._known.starts_sentences(word.typed)  # I, L'
        is_plain = word.role is Role.PLAIN and not is_short_word
        return "C" if is_plain and word.typed.istitle() else " "
