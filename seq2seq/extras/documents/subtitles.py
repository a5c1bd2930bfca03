"""Translating SRT and WebVTT subtitles. Only the text of each cue changes.

A sentence that spans several lines or cues is translated as a whole, and the translation is then
distributed over them.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

import regex

from seq2seq.extras.documents.cues import Cue, read_cues
from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import (
    Piece,
    Role,
    matching_tags,
    plain_text,
    raw_text,
    text_piece,
)
from seq2seq.extras.typed_text.sentences import space_between
from seq2seq.text.languages import UNSPACED

log = logging.getLogger(__name__)

# These patterns search the output of `_outline`, in which each tag is replaced by a NUL.
_DASH = r"[-‐–—]++(?!\d)"
# The prefix of a speaker's words, which is copied: a dash, >>, ♪, an ellipsis or a NAME:
_PREFIX = regex.compile(
    rf"(?:[\s\0♪♫…]|{_DASH}|>>+|\.\.\.+|\p{{Lu}}[\p{{Lu}}\d .'#]{{1,20}}:(?=\s.*\p{{Ll}}))*"
)
_SUFFIX = regex.compile(r"(?r)[\s\0♪♫]*")
_NEW_SPEAKER = regex.compile(rf"(?<=[\p{{STerm}}…\])][\"”»\0]*\s+)\0*{_DASH}|(?<=\s)>>")

_SENTENCE_END = regex.compile(r"""(?r)(?:[\p{STerm}…♪♫]|--)[\s"'”’»」』)\]]*""")
_MAYBE_A_TITLE = regex.compile(r"(?r)\s\p{Lu}\p{Ll}{0,2}\.")  # Mr.
_UNFINISHED_END = regex.compile(r"(?r)\p{Ll}\p{M}*|[,:;]")
_INNER_WORD = regex.compile(r"(?<=[\w,] )\w+")
_SOUND = regex.compile(r"[(\[（【][^)\]）】]*[)\]）】]")
_PUNCTUATION = regex.compile(r"\p{Terminal_Punctuation}")
# Where a line may be broken: at a space, or before a letter in a script that has none.
_SPACE = regex.compile(rf"(?<![« ]) ++(?![?!:;»])|(?<=[{UNSPACED}])(?=\p{{L}})(?=[{UNSPACED}])")
_TIME_TAG = regex.compile(r"<\d[\d:.]*>")
_MAX_PAUSE_SECONDS = 2.0  # between two cues of the same sentence
# A translation is distributed by length, so in a longer sentence it would drift out of sync.
_MAX_SENTENCE_CHARACTERS = 200
# If a source line ends in punctuation, the split in the translation may move this many characters
# so that it also comes after punctuation.
_PUNCTUATION_BONUS = 12


@dataclass(eq=False)
class _Turn:
    """What one speaker says on one line. The prefix and suffix are copied, not translated."""

    cue: Cue
    line: int
    prefix: list[Piece]
    words: list[Piece]
    suffix: list[Piece]
    translation: str | None = None  # empty if the earlier lines received all of the translation

    @property
    def text(self) -> str:
        return plain_text(self.words)

    def __str__(self) -> str:
        words = raw_text(self.words) if self.translation is None else self.translation
        return raw_text(self.prefix) + words + raw_text(self.suffix)


def translate_subtitles(text: str, name: str, translate: Translate) -> str:
    """Return the translation of `text`, the content of the file `name`."""
    lines = text.split("\n")
    cues = read_cues(lines, name)
    turns = [turn for cue in cues for turn in _turns(cue)]
    _translate(list(_sentences(turns)), name, translate)

    lines = [f"\n{line}" for line in lines]
    for index, group in groupby(turns, lambda turn: turn.line):
        line_turns = list(group)
        line_break = "" if line_turns[0].translation == "" else "\n"
        lines[index] = line_break + "".join(map(str, line_turns))
    log.info(f"Cues translated: {sum(bool(cue.lines) for cue in cues):,}.")
    return "".join(lines)[1:]


def _turns(cue: Cue) -> list[_Turn]:
    """Split the lines of `cue` at each new speaker, and separate each part's prefix and suffix."""
    parts = []
    for line, pieces in cue.lines.items():
        characters = [character for piece in pieces for character in _characters(piece)]
        starts = [match.start() for match in _NEW_SPEAKER.finditer(_outline(characters))]
        parts += [(line, characters[start:end]) for start, end in pairwise([0, *starts, None])]
    # A tag in the prefix or suffix counts as part of the words if its matching tag is among them.
    tags = [piece for _, part in parts for piece in part]
    among_words = {piece for _, part in parts for piece in _split_affixes(part, set())[1]}
    pairs = [{tags[first], tags[last]} for first, last in matching_tags(tags).items()]
    among_words = among_words.union(*(pair for pair in pairs if pair & among_words))
    return [_Turn(cue, line, *_split_affixes(part, among_words)) for line, part in parts]


def _characters(piece: Piece) -> list[Piece]:
    if not piece.is_literal:
        return [piece]
    return [text_piece(character, piece.escapes) for character in piece.raw]


def _joined(characters: list[Piece]) -> list[Piece]:
    pieces = []
    for is_literal, group in groupby(characters, lambda piece: piece.is_literal):
        run = list(group)
        pieces += [text_piece(raw_text(run), run[0].escapes)] if is_literal else run
    return pieces


def _outline(characters: list[Piece], words: set[Piece] | None = None) -> str:
    """Return one character for each piece. A tag becomes a NUL, unless it is among the `words`."""
    return "".join(
        piece.text[:1] or ("w" if piece.role is Role.WORD or piece in (words or ()) else "\0")
        for piece in characters
    )


def _split_affixes(
    part: list[Piece], words: set[Piece]
) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """Split `part` into its prefix, the words to translate, and its suffix."""
    outline = _outline(part, words)
    start = _PREFIX.match(outline).end()  # type: ignore[union-attr]
    end = _SUFFIX.match(outline, start).start()  # type: ignore[union-attr]
    return _joined(part[:start]), _joined(part[start:end]), _joined(part[end:])


def _sentences(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Group the turns that make up one sentence."""
    common_words = _common_words(turns)
    for run in _split_turns(turns, [not _continues(*pair) for pair in pairwise(turns)]):
        # A cue that starts with a capital starts a new sentence, unless the word may be a name
        # within one. Where there is no final punctuation at all, as in a song, it always does.
        has_end = bool(_SENTENCE_END.match(run[-1].text))
        starts = [
            turn.cue is not before.cue
            and _is_capitalised(turn.text)
            and not (
                has_end
                and _UNFINISHED_END.match(before.text)
                and _first_word(turn) not in common_words
            )
            for before, turn in pairwise(run)
        ]
        for sentence in _split_turns(run, starts):
            yield from _split_long_sentence(sentence)


def _common_words(turns: list[_Turn]) -> set[str]:
    """Return the words that, in mid-sentence, are more often in lower case than capitalised."""
    counts = Counter(word for turn in turns for word in _INNER_WORD.findall(turn.text))
    return {word for word in counts if word.islower() and counts[word] > counts[word.title()]}


def _first_word(turn: _Turn) -> str:
    return regex.split(r"\W", turn.text)[0].lower()


def _split_turns(turns: list[_Turn], starts_group: list[bool]) -> Iterator[list[_Turn]]:
    """Split `turns` into groups. `starts_group[i]` says whether `turns[i + 1]` starts a new one."""
    starts = [index for index, is_start in enumerate(starts_group, 1) if is_start]
    return (turns[start:end] for start, end in pairwise([0, *starts, None]) if turns)


def _is_capitalised(text: str) -> bool:
    return text[:1].isupper() and not text.isupper()


def _continues(before: _Turn, turn: _Turn) -> bool:
    """Whether `turn` may continue the sentence of the turn `before` it."""
    if plain_text(turn.prefix).strip() or any(piece.name == "v" for piece in turn.prefix):
        return False
    if (
        not (before.words and turn.words)
        or _SOUND.fullmatch(before.text)
        or _SOUND.fullmatch(turn.text)
    ):
        return False
    has_ended = _SENTENCE_END.match(before.text + plain_text(before.suffix))
    if turn.cue is before.cue:
        return not has_ended or bool(_MAYBE_A_TITLE.match(before.text))
    is_timed = any(
        _TIME_TAG.search(raw_text(line))
        for cue in (before.cue, turn.cue)
        for line in cue.lines.values()
    )
    is_next = (
        turn.cue.start > before.cue.start and turn.cue.start - before.cue.end <= _MAX_PAUSE_SECONDS
    )
    return is_next and not (has_ended or is_timed)


def _by_cue(turns: list[_Turn]) -> list[list[_Turn]]:
    return [list(group) for _, group in groupby(turns, lambda turn: turn.cue)]


def _split_long_sentence(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Halve a long sentence between two cues, at punctuation if there is any near the middle."""
    ends = [n for n, (before, turn) in enumerate(pairwise(turns), 1) if before.cue is not turn.cue]
    if not ends or sum(len(turn.text) for turn in turns) <= _MAX_SENTENCE_CHARACTERS:
        yield turns
        return
    central = [end for end in ends if len(turns) / 5 <= end <= len(turns) * 4 / 5]
    punctuated = [end for end in central if _PUNCTUATION.match(turns[end - 1].text[-1:])]
    middle = min(punctuated or ends, key=lambda end: abs(end - len(turns) / 2))
    yield from _split_long_sentence(turns[:middle])
    yield from _split_long_sentence(turns[middle:])


def _translate(sentences: list[list[_Turn]], name: str, translate: Translate) -> None:
    """Translate each sentence, and distribute the translation over its turns."""
    blocks = []
    for turns in sentences:
        block = list(turns[0].words)
        for before, turn in pairwise(turns):
            block += [text_piece(space_between(before.text, turn.text)), *turn.words]
        blocks.append(block)
    for turns, block, result in zip(
        sentences, blocks, translate_blocks(blocks, translate), strict=True
    ):
        if not result.is_complete:
            for turn in turns:
                log.warning(f"{name}, line {turn.line + 1} could not be translated in full.")
        if raw_text(result.pieces) != raw_text(block):
            _distribute(result.pieces, turns)


def _distribute(pieces: list[Piece], turns: list[_Turn]) -> None:
    """Split a translation among the cues of `turns`, and then among the lines of each cue."""
    # Timestamps within a cue must increase, so they keep their order even if their words moved.
    times = (piece for turn in turns for piece in turn.words if _TIME_TAG.fullmatch(piece.raw))
    pieces = [next(times, piece) if _TIME_TAG.fullmatch(piece.raw) else piece for piece in pieces]
    text = raw_text(pieces)
    outline = "".join(
        piece.raw if piece.role is Role.TEXT else "\0" * len(piece.raw) for piece in pieces
    )
    offsets = [0, *accumulate(len(piece.raw) for piece in pieces)]
    pairs = [range(offsets[first], offsets[last]) for first, last in matching_tags(pieces).items()]
    spaces = [match.span() for match in _SPACE.finditer(outline)]
    between_pairs = [space for space in spaces if not any(space[0] in pair for pair in pairs)]

    cues = _by_cue(turns)
    sources = ["".join(turn.text for turn in cue) for cue in cues]
    spans = _split_proportionally(outline, (0, len(text)), between_pairs, sources)
    for index, cue in enumerate(cues):
        # With fewer words than cues, a word stays on the screen for several cues.
        span = spans[index * len(spans) // len(cues)]
        lines = _split_proportionally(outline, span, spaces, [turn.text for turn in cue])
        for turn, (start, end) in zip(cue, lines + [(0, 0)] * len(cue), strict=False):
            turn.translation = text[start:end]


def _split_proportionally(
    outline: str, whole: tuple[int, int], spaces: list[tuple[int, int]], sources: list[str]
) -> list[tuple[int, int]]:
    """Split the range `whole` of `outline` at `spaces`, in proportion to the lengths of `sources`.

    Returns one range for each source, or fewer if there are not enough spaces.
    """
    start, end = whole
    spaces = [space for space in spaces if start < space[0] and space[1] < end]

    def visible_length(stop: int) -> int:
        return stop - whole[0] - outline.count("\0", whole[0], stop)

    spans = []
    lengths = list(accumulate(len(source) + 1 for source in sources))
    for number, source in enumerate(sources[:-1]):
        still_needed = len(sources) - number - 2
        choices = spaces[: max(len(spaces) - still_needed, 1)]
        if not choices:
            break
        ideal = visible_length(end) * lengths[number] / lengths[-1]
        bonus = _PUNCTUATION_BONUS if _PUNCTUATION.match(source[-1:]) else 0
        costs = [
            abs(visible_length(at) - ideal) - bonus * bool(_PUNCTUATION.match(outline[at - 1]))
            for at, _ in choices
        ]
        chosen = costs.index(min(costs))
        spans.append((start, spaces[chosen][0]))
        start = spaces[chosen][1]
        spaces = spaces[chosen + 1 :]
    return [*spans, (start, end)]
