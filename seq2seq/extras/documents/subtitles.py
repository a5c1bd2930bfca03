"""Translating SRT and WebVTT subtitles. Only the text of each cue changes.

A sentence that runs over several lines or cues is translated whole, and then shared out among them.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

import regex

from seq2seq.extras.documents.cues import Cue, read_cues
from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import Piece, Role, partners_of, plain, text_piece, written
from seq2seq.extras.typed_text.sentences import space_between
from seq2seq.text.languages import UNSPACED

log = logging.getLogger(__name__)

# In the text that these patterns search, each tag is a NUL.
_DASH = r"[-‐–—]++(?!\d)"
# What stands before a speaker's words, and is copied: a dash, >>, a note, an ellipsis or a NAME:
_LEAD = regex.compile(
    rf"(?:[\s\0♪♫…]|{_DASH}|>>+|\.\.\.+|\p{{Lu}}[\p{{Lu}}\d .'#]{{1,20}}:(?=\s.*\p{{Ll}}))*"
)
_TAIL = regex.compile(r"(?r)[\s\0♪♫]*")
_NEW_SPEAKER = regex.compile(rf"(?<=[\p{{STerm}}…\])][\"”»\0]*\s+)\0*{_DASH}|(?<=\s)>>")

_ENDED = regex.compile(r"""(?r)(?:[\p{STerm}…♪♫]|--)[\s"'”’»」』)\]]*""")
_MAYBE_A_TITLE = regex.compile(r"(?r)\s\p{Lu}\p{Ll}{0,2}\.")  # Mr.
_RUNS_ON = regex.compile(r"(?r)\p{Ll}\p{M}*|[,:;]")
_INNER_WORD = regex.compile(r"(?<=[\w,] )\w+")
_SOUND = regex.compile(r"[(\[（【][^)\]）】]*[)\]）】]")
_MARK = regex.compile(r"\p{Terminal_Punctuation}")
# Where a line may be broken: at a space, or before a letter in a script that has none.
_SPACE = regex.compile(rf"(?<![« ]) ++(?![?!:;»])|(?<=[{UNSPACED}])(?=\p{{L}})(?=[{UNSPACED}])")
_TIME_TAG = regex.compile(r"<\d[\d:.]*>")
_LONGEST_PAUSE = 2.0  # seconds between two cues of a sentence
_LONGEST_TEXT = 200  # characters; words are shared out by length, which drifts over more
_PULL_OF_A_MARK = 12  # characters that a cut moves to follow punctuation, if the source's does


@dataclass(eq=False)
class _Turn:
    """What one speaker says on one line, between the marks and tags that stay where they are."""

    cue: Cue
    line: int
    lead: list[Piece]
    words: list[Piece]
    tail: list[Piece]
    translation: str | None = None  # empty if the lines before it took all the words

    @property
    def text(self) -> str:
        return plain(self.words)

    def __str__(self) -> str:
        words = written(self.words) if self.translation is None else self.translation
        return written(self.lead) + words + written(self.tail)


def translate_subtitles(text: str, name: str, translate: Translate) -> str:
    """Return the translation of `text`, which is that of the file `name`."""
    lines = text.split("\n")
    cues = read_cues(lines, name)
    turns = [turn for cue in cues for turn in _turns(cue)]
    _translate(list(_sentences(turns)), name, translate)

    lines = [f"\n{line}" for line in lines]
    for index, group in groupby(turns, lambda turn: turn.line):
        own = list(group)
        lines[index] = ("" if own[0].translation == "" else "\n") + "".join(map(str, own))
    log.info(f"Cues translated: {sum(bool(cue.lines) for cue in cues):,}.")
    return "".join(lines)[1:]


def _turns(cue: Cue) -> list[_Turn]:
    """Cut the lines of `cue` where a speaker starts, and take the edges off each part."""
    parts = []
    for line, pieces in cue.lines.items():
        characters = [own for piece in pieces for own in _characters(piece)]
        starts = [found.start() for found in _NEW_SPEAKER.finditer(_outline(characters))]
        parts += [(line, characters[start:end]) for start, end in pairwise([0, *starts, None])]
    # A tag at an edge belongs to the words if its partner is among them.
    tags = [piece for _, part in parts for piece in part]
    among_words = {piece for _, part in parts for piece in _edges_apart(part, set())[1]}
    pairs = [{tags[first], tags[last]} for first, last in partners_of(tags).items()]
    among_words = among_words.union(*(pair for pair in pairs if pair & among_words))
    return [_Turn(cue, line, *_edges_apart(part, among_words)) for line, part in parts]


def _is_literal(piece: Piece) -> bool:
    return piece.role is Role.TEXT and piece.raw == piece.text


def _characters(piece: Piece) -> list[Piece]:
    return [text_piece(own, piece.escapes) for own in piece.raw] if _is_literal(piece) else [piece]


def _joined(characters: list[Piece]) -> list[Piece]:
    pieces = []
    for is_literal, group in groupby(characters, _is_literal):
        own = list(group)
        pieces += [text_piece(written(own), own[0].escapes)] if is_literal else own
    return pieces


def _outline(characters: list[Piece], words: set[Piece] | None = None) -> str:
    """One character for each piece. A tag is a NUL, unless it is among the `words`."""
    return "".join(
        piece.text[:1] or ("w" if piece.role is Role.WORD or piece in (words or ()) else "\0")
        for piece in characters
    )


def _edges_apart(
    part: list[Piece], words: set[Piece]
) -> tuple[list[Piece], list[Piece], list[Piece]]:
    outline = _outline(part, words)
    start = _LEAD.match(outline).end()  # type: ignore[union-attr]
    end = _TAIL.match(outline, start).start()  # type: ignore[union-attr]
    return _joined(part[:start]), _joined(part[start:end]), _joined(part[end:])


def _sentences(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Group the turns that make up one sentence."""
    common_words = _common_words(turns)
    for run in _cut(turns, [not _continues(*pair) for pair in pairwise(turns)]):
        # A cue's capital may be a name's, unless no final mark ever comes, as in a song.
        has_end = bool(_ENDED.match(run[-1].text))
        starts = [
            own.cue is not before.cue
            and _is_capitalised(own.text)
            and not (
                has_end and _RUNS_ON.match(before.text) and _first_word(own) not in common_words
            )
            for before, own in pairwise(run)
        ]
        for sentence in _cut(run, starts):
            yield from _within_limit(sentence)


def _common_words(turns: list[_Turn]) -> set[str]:
    """The words that the file has in lower case more often than not, within a sentence."""
    counts = Counter(word for turn in turns for word in _INNER_WORD.findall(turn.text))
    return {word for word in counts if word.islower() and counts[word] > counts[word.title()]}


def _first_word(turn: _Turn) -> str:
    return regex.split(r"\W", turn.text)[0].lower()


def _cut(turns: list[_Turn], starts_anew: list[bool]) -> Iterator[list[_Turn]]:
    """Cut `turns` before each, from the second on, that `starts_anew`."""
    starts = [index for index, is_start in enumerate(starts_anew, 1) if is_start]
    return (turns[start:end] for start, end in pairwise([0, *starts, None]) if turns)


def _is_capitalised(text: str) -> bool:
    return text[:1].isupper() and not text.isupper()


def _continues(before: _Turn, turn: _Turn) -> bool:
    if plain(turn.lead).strip() or any(piece.name == "v" for piece in turn.lead):
        return False
    if (
        not (before.words and turn.words)
        or _SOUND.fullmatch(before.text)
        or _SOUND.fullmatch(turn.text)
    ):
        return False
    has_ended = _ENDED.match(before.text + plain(before.tail))
    if turn.cue is before.cue:
        return not has_ended or bool(_MAYBE_A_TITLE.match(before.text))
    is_timed = any(
        _TIME_TAG.search(written(line)) for own in (before, turn) for line in own.cue.lines.values()
    )
    is_next = (
        turn.cue.start > before.cue.start and turn.cue.start - before.cue.end <= _LONGEST_PAUSE
    )
    return is_next and not (has_ended or is_timed)


def _by_cue(turns: list[_Turn]) -> list[list[_Turn]]:
    return [list(own) for _, own in groupby(turns, lambda turn: turn.cue)]


def _within_limit(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Halve a long sentence between two cues, at punctuation if there is any near the middle."""
    ends = [n for n, (before, own) in enumerate(pairwise(turns), 1) if before.cue is not own.cue]
    if not ends or sum(len(turn.text) for turn in turns) <= _LONGEST_TEXT:
        yield turns
        return
    central = [end for end in ends if len(turns) / 5 <= end <= len(turns) * 4 / 5]
    marked = [end for end in central if _MARK.match(turns[end - 1].text[-1:])]
    middle = min(marked or ends, key=lambda end: abs(end - len(turns) / 2))
    yield from _within_limit(turns[:middle])
    yield from _within_limit(turns[middle:])


def _translate(sentences: list[list[_Turn]], name: str, translate: Translate) -> None:
    """Translate each sentence, and give each of its turns a share."""
    blocks = []
    for turns in sentences:
        block = list(turns[0].words)
        for before, turn in pairwise(turns):
            block += [text_piece(space_between(before.text, turn.text)), *turn.words]
        blocks.append(block)
    for turns, block, result in zip(
        sentences, blocks, translate_blocks(blocks, translate), strict=True
    ):
        if not result.is_whole:
            for turn in turns:
                log.warning(f"{name}, line {turn.line + 1} could not be translated in full.")
        if written(result.pieces) != written(block):
            _share_out(result.pieces, turns)


def _share_out(pieces: list[Piece], turns: list[_Turn]) -> None:
    """Cut a translation among cues, then among their lines."""
    # Times within a cue may not go back, wherever their words have moved.
    times = (own for turn in turns for own in turn.words if _TIME_TAG.fullmatch(own.raw))
    pieces = [next(times, own) if _TIME_TAG.fullmatch(own.raw) else own for own in pieces]
    text = written(pieces)
    outline = "".join(own.raw if own.role is Role.TEXT else "\0" * len(own.raw) for own in pieces)
    offsets = [0, *accumulate(len(piece.raw) for piece in pieces)]
    pairs = [range(offsets[first], offsets[last]) for first, last in partners_of(pieces).items()]
    spaces = [found.span() for found in _SPACE.finditer(outline)]
    between_pairs = [own for own in spaces if not any(own[0] in pair for pair in pairs)]

    cues = _by_cue(turns)
    sources = ["".join(turn.text for turn in cue) for cue in cues]
    shares = _shares(outline, (0, len(text)), between_pairs, sources)
    for index, cue in enumerate(cues):
        # With fewer words than cues, a word stays on the screen for several cues.
        share = shares[index * len(shares) // len(cues)]
        lines = _shares(outline, share, spaces, [turn.text for turn in cue])
        for turn, (start, end) in zip(cue, lines + [(0, 0)] * len(cue), strict=False):
            turn.translation = text[start:end]


def _shares(
    outline: str, whole: tuple[int, int], spaces: list[tuple[int, int]], sources: list[str]
) -> list[tuple[int, int]]:
    """Cut the `whole` of `outline` at `spaces`, in proportion to the `sources`, or fewer."""
    start, end = whole
    spaces = [space for space in spaces if start < space[0] and space[1] < end]

    def shown(stop: int) -> int:
        return stop - whole[0] - outline.count("\0", whole[0], stop)

    shares = []
    lengths = list(accumulate(len(source) + 1 for source in sources))
    for number, source in enumerate(sources[:-1]):
        still_needed = len(sources) - number - 2
        choices = spaces[: max(len(spaces) - still_needed, 1)]
        if not choices:
            break
        ideal = shown(end) * lengths[number] / lengths[-1]
        pull = _PULL_OF_A_MARK if _MARK.match(source[-1:]) else 0
        costs = [
            abs(shown(at) - ideal) - pull * bool(_MARK.match(outline[at - 1])) for at, _ in choices
        ]
        chosen = costs.index(min(costs))
        shares.append((start, spaces[chosen][0]))
        start = spaces[chosen][1]
        spaces = spaces[chosen + 1 :]
    return [*shares, (start, end)]
