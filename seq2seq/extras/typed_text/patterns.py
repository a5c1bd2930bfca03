"""What placeholders, values and markup look like. Nothing here depends on a language.

Every repetition is possessive or bounded, so that a search takes time in proportion to its text.
"""

import regex

from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.text.languages import UNSPACED
from seq2seq.text.words import LETTER, WORD_PART

_PART = rf"[{WORD_PART}_]"
_START = rf"(?<!{_PART})"
_END = rf"(?!{_PART})"


def _nested(opening: str, closing: str, depth: int) -> str:
    """Return a pattern for a pair of brackets, with pairs nested inside it up to `depth` deep."""
    inner = f"| {_nested(opening, closing, depth - 1)}" if depth else ""
    return rf"\{opening} (?: [^\{opening}\{closing}]++ {inner} )*+ \{closing}"


# A directive of printf, as in POSIX, glibc and Python's % operator. `position` is the 1 of %1$s.
PRINTF = regex.compile(
    r"""% (?: (?P<position> \d++ ) \$ | \( [^()]{0,80} \) )? [\-+\#0'I]{0,6}
    (?: \d++ | \* (?:\d++\$)? )? (?: \. (?: \d++ | \* (?:\d++\$)? )? )?
    (?: (?:hh|ll|[hlLqjzZt])? [diouxXeEfFgGaAcsCSpnmrb@] | <PRI\w{1,12}> ) | %%""",
    regex.VERBOSE,
)
# This also has strftime's %-d and %:z, Qt's %1 and %Ln, %NAME, %NAME% and printf's space flag.
_DIRECTIVE = rf"""(?<!\d) % (?: \([^()]{{0,80}}\) )? [\-+\#'^:*.$\d]{{0,12}} [A-Za-z0-9_]++
        (?! [\-+\#'*.$]{{1,3}} [\d*] | \$ | <PRI ) (?: % (?![\w%(]) )?
    | (?: {PRINTF.pattern} ) (?: (?<=%) | (?![a-z]) )
    | (?<!\d\s?) % \  [\d.]{{0,8}} l? [dif] (?![\w'’])"""
# This matches what may count the noun after it: a number, a directive that prints one, or the # of
# an ICU plural.
COUNT = regex.compile(
    r"""\d++ (?: [.,\s] \d++ )*+ | \#
    | % (?: \(\w++\) )? [^a-zA-Z(<]*+ (?: [hlLqjzZt]*+ [diufg] | <PRI[diu]\w++> | L?n )""",
    regex.VERBOSE,
)
BRACES = _nested("{", "}", 7)
ICU_CHOICE = rf"(?= \{{ \s*+ \w++ \s*+ , \s*+ (?:plural|select|selectordinal) \s*+ , ) {BRACES}"
# Python's {n:>{width}}, ICU's {n, number}, Fluent's { $n }, {{ n }}, ${n}, $(N), $n, $N$ and [X1X].
_FIELD = r"""[$\#%]? \{ (?: [^{}] | \{ [^{}]{0,80}+ \} ){0,80}+ \}
    | \$ \( \w{1,80} \) | \$ [A-Za-z_] [A-Za-z0-9_]*+ \$? | \[ X \d++ X \]"""
# A dollar sign before a number and a word does not start a formula: $5 today, or 6$ tomorrow.
NOT_A_PRICE = r"(?! \d[\d.,]*+ \  \p{L}{2,}+ [ ,'’] )"
_MATHS = rf"""\\\( .{{1,300}}? \\\) | \\\[ .{{1,300}}? \\\] | \$\$ [^$]{{1,300}}+ \$\$
    | (?<!\w) \$ {NOT_A_PRICE} (?=\S) [^$]{{1,300}}+ (?<=\S) \$ (?!\w)
    | \\ [nrt] (?![a-z]) | \\ [a-zA-Z]++ (?: \{{ [^{{}}]{{0,80}}+ \}} )*+"""
_CODE = r"""(?<![\p{L}`]) (?P<ticks> `{1,3}+ ) [^`]{1,500}+ (?P=ticks)
    | <(?P<element> code|kbd|samp|var|tt )\b [^<>]{0,500}+ > .{0,2000}? </(?P=element)>
    | &lt; /? \w [^&<>\s]{0,80}+ &gt;"""
_LINK = rf"""(?<![A-Za-z0-9_]) (?: [a-zA-Z][a-zA-Z+]{{1,9}}+ :// | www\. )
        (?: [.,;:!?)\]»”'*]*+ [^\s<>".,;:!?)\]»”'*{UNSPACED}] )++
    | (?<![A-Za-z0-9_.+\-]) [A-Za-z0-9_.+\-]{{1,64}}+ @ [A-Za-z0-9\-]++ (?: \.[A-Za-z0-9\-]++ )++"""
_PATH = rf"""(?<!{_PART}|[/\\.<]) (?: [~.]{{0,2}} / | [A-Za-z]:[\\/] | \\\\ )
    \.? {_PART}++ (?: [/\\.%+@\-]{{1,2}} {_PART}++ )*+ /?"""
_FILE_OR_HOST = rf"""(?: {_PART}++ [\-./\\] ){{0,8}}
    (?= \d*+ \p{{L}} | \d++ \.[a-z]{{3}} ) {_PART}{{2,}}+
    \. (?: [a-z][a-z0-9]{{1,3}} | [A-Z][A-Z0-9]{{1,3}} | [ch] ) {_END} (?: / [{_PART}/\-]*+ )?"""
_IDENTIFIER = rf"""{_PART}++ (?: \. {_PART}++ ){{0,8}}+ \(\)
    | (?P<snake_case> {WORD_PART}++ (?: _++ {WORD_PART}++ )++ )
    | {LETTER}++ (?: \+\+? | \# ) {_END} | \p{{Lu}}++ & \p{{Lu}}++ {_END}
    | \p{{L}} (?: (?: [+=^] | \ [+=^]\  ) (?: \p{{L}} | \d++ ) {_END} )++"""
_OPTION = rf"""(?<!{_PART}|[\-&]) (?: [@\#] | -- | (?<=\s) - (?=[a-zA-Z]\b(?!['’])) )
    (?=[\p{{L}}_]) {_PART}++ (?: - {_PART}++ )*+"""

_DIGITS = r"\d++ (?: [.,:/'’\-–−x×٫٬] \d++ )*+ (?: [eE] [\-+]? \d++ )?"
# After any other character, a dash is a hyphen and not a number's sign.
_SIGN = rf"(?<= ^ | [\s(\[=~≈<>*:\"“«{UNSPACED}] ) [\-+−±.\#~≈≤≥]"
_AREA_CODE = r"(?: \(\d{2,4}\) \s? )"
# Groups of digits with spaces between them are one number: 1 000 000, +1 555 0100.
_NUMBER = rf"""(?: {_SIGN} )? {_AREA_CODE}? {_DIGITS}
    (?: \s {_AREA_CODE}? (?: (?=\d\d) | (?<= \+\d{{1,3}}\s ) ) {_DIGITS} )*+"""
# The symbols of the International System of Units, and a few other international ones.
_UNIT = rf"""(?: [nµμmcdkMGT]? (?: g | m[²³23]? | [lL] | Wh? | V | Hz | Pa | J | mol | cal | bps )
      | [nµμm]s | [kKMGT]i?[Bbo] | mAh? | mcg | mph | rpm | ppm | px | dB | IU | oz | lbs? | °[CF]?
      | M[GL] | MCG | K[GM] | [CM]M
      | [ap]\.m (?: \. (?! \s*+ $ | \s++ \p{{Lu}}\p{{Ll}} ) )? | pm | [AP]M | (?<=\d) am )
    (?: / [a-zA-Z]{{1,3}} )? (?! [{_PART}'’] | -\p{{L}} )"""
_PRICE = rf"(?: {_SIGN} )? \p{{Lu}}{{0,2}} \p{{Sc}} \s? [\-−]? {_NUMBER} (?: [kKmMbB]n? \b )?"
# Small letters after a number are an ending that the model may translate: 3rd, 5-year.
_AMOUNT = rf"""{_NUMBER} (?: %% | \s? (?! {_DIRECTIVE} | {_FIELD} ) (?: \p{{Sc}} (?!\d) | [%‰] )
    | \s? {_UNIT} | (?= (?: -? \p{{Ll}}++ )? (?! {_PART} | -\p{{Lu}} ) ) )"""
_SERIAL = rf"""(?= (?: {LETTER}++ | (?: \p{{Lu}}++ - ){{1,4}}+ \p{{Lu}}*+ )? \d ) {WORD_PART}++
    (?: [\-./:] (?= \p{{L}}*+ \d | \p{{Lu}}++ \b ) {WORD_PART}++ )*+"""

TAG_ATTRIBUTES = r"""(?: [\s/] (?: [^<>=]++ | = \s*+ (?: "[^"]*+" | '[^']*+' )? ){0,100}+ )?"""
_TAG = rf"""</? (?: [a-zA-Z][\w:.\-]*+ {TAG_ATTRIBUTES} | \d[\d:.]{{0,12}} /? ) >
    | \] {_nested("(", ")", 1)}"""
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
_POINT = rf"""<(?P<small> su[bp]|rt ) > [^<>\s]{{1,8}}+ </(?P=small)>
    | \{{ \\ [^{{}}]{{1,200}}+ \}} | \x1b \[ [\d;]*+ m
    | [{_PICTURE}] [{_PICTURE}\p{{Emoji_Modifier}}\ufe0f\u200d\U000e0020-\U000e007f]*+
    | (?<!\S) (?: [:;=] -? [()DPp/|*] | <3 | \^_?\^ | :[a-z_]{{2,30}}: ) (?![^\s.!?])
    | (?<=\p{{L}}) \( \p{{L}}{{1,3}} \)"""
_BRACKETS = rf"""{_nested("(", ")", 1)} | {_nested("（", "）", 0)}
    | {_nested("[", "]", 0)} (?!\()"""
_DELIMITER = r"""\*++ | _++ | ~~ | !?\[ | (?<!\S)«\s | \s»(?!\w)
    | ["“”«»„「」『』‘] | (?<!\w) ['’] | ['’] (?!\w)"""

# The first alternative that matches wins. Each outer group is named after a `spans.Kind`.
SPAN = regex.compile(
    rf"""{_START} {LETTER}++ ,? \  (?=\p{{L}}) (*SKIP)(*FAIL)
    | (?P<POINT> {_POINT} )
    | (?P<VALUE> {_CODE} )
    | (?P<TAG> {_TAG} )
    | (?P<ENTITY> & (?: [A-Za-z][A-Za-z0-9]{{1,30}} | \#\d{{1,7}} | \#[xX][\dA-Fa-f]{{1,6}} ) ; )
    | (?P<CHOICE> {ICU_CHOICE} )
    | (?P<VALUE> {_LINK} | {_MATHS} | {_FIELD} | {_DIRECTIVE} | {_PATH} | {_OPTION} )
    | (?P<NUMBER> {_PRICE} )
    | {_START} (?: (?P<VALUE> {_IDENTIFIER} | {_FILE_OR_HOST} )
        | (?P<NUMBER> {_AMOUNT} ) | (?P<VALUE> {_SERIAL} ) )
    | (?P<NUMBER> \d++ )
    | (?P<VALUE> [\ufffc{"".join(PLACEHOLDERS)}] | (?<!\S) \# (?!\S) )
    | (?P<BRACKETS> {_BRACKETS} )
    | (?P<DELIMITER> {_DELIMITER} )""",
    regex.VERBOSE | regex.V1,
)
# Most text has no character that could start a span, and this is far quicker to check than SPAN.
MAY_HAVE_SPAN = regex.compile(r"[^\p{L}\p{M} .,'’?!\-]|\.\w|(?<!\w)['’\-]|['’](?!\w)")
# What stands between two values of one range or sum.
CONNECTIVE = regex.compile(r"[\-–—−+×x*/=:.,<>~^_|]{0,2}| [\-–−+×x*/=<>] ")
