"""What numbers, codes, links and tags look like. Nothing here depends on a language."""

import re

import regex

from seq2seq.text.languages import UNSPACED
from seq2seq.text.words import WORD_PART
from seq2seq.typed_text.masking import Kind

_PART = rf"[{WORD_PART}_]"
_START = rf"(?<!{_PART})"
_END = rf"(?!{_PART})"

_URL = rf"""(?: (?<![A-Za-z0-9_]) (?: [a-zA-Z][a-zA-Z+]{{1,9}}:// | www\. ) )
    [^\s<>"{UNSPACED}]* [^\s<>".,;:!?)\]»”'{UNSPACED}]"""
_EMAIL = r"(?<![A-Za-z0-9_.+\-]) [A-Za-z0-9_.+\-]{1,64} @ [A-Za-z0-9\-]+ (?:\.[A-Za-z0-9\-]+)+"
_BRACES = r"\{\{ [^{}]{1,80} \}\} | \$? \{ [^{}\s]{0,80} \}"
_PRINTF = r"(?<![0-9]) % (?:\d+\$|\(\w+\))? [\-+0]? \d* (?:\.\d+)? l? [sdif@] (?![a-z])"
_MORE_PRINTF = r"""% (?: \(\w+\) | \d+\$ ) [\-+0\#]? \d* (?:\.\d+)? [a-zA-Z]
    | (?<!\d) % (?: \d+ | \d* (?:l{1,2}|z)? [duxXcpmgeM] (?![a-z]) | % )"""

# A directive of printf, as in POSIX, glibc and Python's % operator. `position` is the 1 of %1$s.
PRINTF = regex.compile(
    r"""% (?: (?P<position> \d++ ) \$ | \( [^()]{0,80} \) )? [-+\#0'I]{0,6}
    (?: \d++ | \* (?:\d++\$)? )? (?: \. (?: \d++ | \* (?:\d++\$)? )? )?
    (?: (?:hh|ll|[hlLqjzZt])? [diouxXeEfFgGaAcsCSpnmrb@] | <PRI\w{1,12}> ) | %%""",
    regex.VERBOSE,
)

_BACKTICKS = r"(?<!\p{L}) (?P<ticks> `{1,3} ) [^`]{1,500} (?P=ticks)"
_CODE_ELEMENT = r"<(?P<element> code|kbd|samp|var|tt )\b [^<>]{0,500} > .{0,2000}? </(?P=element)>"
TAG_ATTRIBUTES = r"""(?: [\s/] (?: "[^"]{0,2000}" | [^<>] ){0,2000}+ )?"""
_TAG = rf"</? (?: [a-zA-Z][\w:.\-]*+ {TAG_ATTRIBUTES} | \d[\d:.]{{0,12}} /? ) >"
_LINK_TARGET = r"""\] \( (?: [^()\s] | \( [^()\s]{0,200} \) ){0,2000}+ (?: \s"[^"]{0,500}" )? \)"""
_SUBTITLE_TAG = r"\{ \\ [^{}]{1,200} \}"
ENTITY = regex.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|\#[0-9]{1,7}|\#[xX][0-9A-Fa-f]{1,6});")

_NAME_IN_PATH = rf"{_PART}++ (?: [.%+@\-]++ {_PART}++ )*+"
_PATH = rf"""(?<!{_PART}|[/\\.<]) (?: [~.]{{0,2}} / | [A-Za-z]:[\\/] | \\\\ )
    \.? {_NAME_IN_PATH} (?: [/\\] \.? {_NAME_IN_PATH} )*+ /?"""
_FILE_OR_HOST = rf"""{_START} (?: {_PART}++ [\-./\\] ){{0,20}}
    (?= {_PART}*? \p{{L}} | {_PART}*+ \.[a-z]{{3}} )
    {_PART}{{2,}}+ \. (?: [a-z][a-z0-9]{{1,3}} | [A-Z][A-Z0-9]{{1,3}} | [ch] ) {_END}
    (?: / [{_PART}/\-]* )?"""
_SIGIL = rf"(?<!{_PART}|[\-&]) (?: [$@\#] | -- | (?<=\s) - (?=[a-zA-Z]\b) ) (?=[\p{{L}}_])"
_VARIABLE = rf"{_SIGIL} {_PART}++ (?: - {_PART}++ )*+"
_SNAKE_CASE = rf"{_START} {WORD_PART}++ (?: _++ {WORD_PART}++ )++ (?:\(\))?"
_CALL = rf"{_START} {_PART}++ (?: \. {_PART}++ ){{0,20}}+ \(\)"

_PICTURE = r"(?: (?= [\p{Extended_Pictographic}\p{Regional_Indicator}] ) \X )++"
_EMOTICON = r"(?<!\S) (?: [:;=] -? [()DPp/|*] | <3 | \^_?\^ | :[a-z_]{2,30}: ) (?![^\s.!?])"

_DIGITS = r"\d++ (?: [.,:/'’\-–−x×] \d++ )*+ (?: [eE] [\-+]? \d++ )?"
# After any other character, a dash is a hyphen and not a number's sign.
BEFORE_SIGN = rf"[\s(\[=~≈<>*:\"“«{UNSPACED}]"
_SIGN = rf"(?<= ^ | {BEFORE_SIGN} ) [\-+−±.\#~≈≤≥]"
_AREA_CODE = r"(?: \(\d{2,4}\) \s? )"
# Groups of digits with spaces between them are one number: 1 000 000, +1 555 0100.
_NUMBER = rf"""(?: {_SIGN} )? {_AREA_CODE}? {_DIGITS}
    (?: \s {_AREA_CODE}? (?: (?=\d\d) | (?<= \+\d{{1,3}}\s ) ) {_DIGITS} )*+"""
# The symbols of the International System of Units, and a few other international ones.
_UNIT = rf"""(?: [nµμmcdkMGT]? (?: g | m[²³23]? | [lL] | Wh? | V | Hz | Pa | J | mol | cal | bps )
      | [nµμm]s | [kKMGT]i?[Bbo] | mAh? | mcg | mph | rpm | ppm | px | dB | IU | oz | lbs? | °[CF]?
      | M[GL] | MCG | K[GM] | [CM]M
      | [ap]\.m (?: \. (?! \s* $ | \s+ \p{{Lu}}\p{{Ll}} ) )? | pm | [AP]M | (?<=\d) am )
    (?: / [a-zA-Z]{{1,3}} )? (?![{_PART}'’\-])"""
_PRICE = rf"(?: {_SIGN} )? \p{{Lu}}{{0,2}} \p{{Sc}} \s? [\-−]? {_NUMBER} (?: [kKmMbB]n? \b )?"
_NO_PLACEHOLDER = rf"(?! {_PRINTF} | {_MORE_PRINTF} | {_BRACES} | {_VARIABLE} )"  # 2 %s, 2 $count
_AMOUNT = rf"{_START} {_NUMBER} \s? {_NO_PLACEHOLDER} (?: \p{{Sc}} (?!\d) | [%‰] | {_UNIT} )"
# Small letters after a number are an ending that the model may translate: 3rd, 5-year.
_BARE_NUMBER = rf"{_START} {_NUMBER} (?= (?: -? \p{{Ll}}++ )? (?! {_PART} | -\p{{Lu}} ) )"
_CODE = rf"""{_START} (?= (?: \p{{L}}++ | (?: \p{{Lu}}++ - )++ \p{{Lu}}*+ )? \d ) {WORD_PART}++
    (?: [\-./:] (?= \p{{L}}*+ \d | \p{{Lu}}++ \b ) {WORD_PART}++ )*+"""


def _compiled(*patterns: tuple[Kind, list[str]]) -> regex.Pattern[str]:
    """One pattern, in which the first alternative wins. Each group is named after its kind."""
    groups = [f"(?P<{kind.name}> {' | '.join(own)} )" for kind, own in patterns]
    return regex.compile("|".join(groups), regex.VERBOSE | regex.V1)


TYPED = _compiled(
    (Kind.NAME, [_BACKTICKS, _CODE_ELEMENT]),
    (Kind.TAG, [_TAG, _LINK_TARGET, _SUBTITLE_TAG]),
    (Kind.ENTITY, [ENTITY.pattern]),
    (Kind.NAME, [_URL, _EMAIL, _BRACES, _PRINTF, _MORE_PRINTF, _PATH, _CALL, _FILE_OR_HOST]),
    (Kind.NAME, [_VARIABLE, _SNAKE_CASE]),
    (Kind.EMOJI, [_PICTURE, _EMOTICON]),
    (Kind.NAME, [_PRICE, _AMOUNT]),
    (Kind.NUMBER, [_BARE_NUMBER]),
    (Kind.NAME, [_CODE]),
    (Kind.NUMBER, [r"\d++"]),
)
# Most text has nothing that those patterns need, and this is far quicker to see.
MAY_MATCH_TYPED = re.compile(r"""[^\w\s.,'’?!"\-]|[\d_]|\.\w|(?<!\w)-""")
