"""What a corpus's translations copy from their sources, and what they convert.

One corpus keeps `25` and another writes `twenty five`; one keeps `Smith` and another writes
`スミス`. A span is protected from the model unless the corpus is seen to convert spans like it.
Spans are compared by features, such as their text, their shape and the word after them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import regex

from seq2seq.text.words import CONTENT, fold, script_of

# A feature with fewer examples than this is ignored.
MIN_EXAMPLES = 5
# If this share of similar spans is copied, then a copy is one of the acceptable translations.
MIN_COPIED_SHARE = 0.2

SYMBOL = regex.compile(r"[[\p{S}&*/\\@#%_§†‡•·]--[´`]]", regex.V1)
TAG_LIKE = regex.compile(r"(?<!\S)[<>\[{(_@#*|]++\w[^\s<>\]})]{0,40}+[<>\]})]*+")
DIGITS = regex.compile(r"\d+")
_LETTER_RUN = regex.compile(r"[\p{L}\p{M}]+")


class Example(NamedTuple):
    """One span of a training source."""

    text: str
    features: list[str]
    is_copied: bool


@dataclass
class Copying:
    """Which kinds of span a corpus copies. A kind that it has no examples of counts as copied."""

    by_feature: dict[str, bool] = field(default_factory=dict)  # whether such spans are copied
    adds_numbers: bool = False  # whether targets that copy a number often have others too
    # Tags in sources, such as <formal> or __fr__, that steer the model and are in no target.
    control_tags: list[str] = field(default_factory=list)

    def copies(self, features: Iterable[str]) -> bool:
        """Return whether a span is copied, by the first of its `features` that has examples."""
        return next((self.by_feature[name] for name in features if name in self.by_feature), True)

    @classmethod
    def learn(cls, pairs: Iterable[list[Example]]) -> "Copying":
        """Learn from the examples in each of some distinct `pairs`.

        A feature that many spans can share, such as a shape, needs examples of several different
        spans, and each of them has one vote. So a frequent `<formal>` says nothing about other
        tags. They must also come from several pairs, since an export lists the features.
        """
        outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
        pair_counts: Counter[str] = Counter()
        for examples in pairs:
            pair_counts.update({feature for example in examples for feature in example.features})
            for example in examples:
                for feature in example.features:
                    outcomes[feature][example.text].append(example.is_copied)
        by_feature = {
            feature: fmean(map(fmean, by_text.values())) >= MIN_COPIED_SHARE
            for feature, by_text in outcomes.items()
            if min(len(by_text.get(feature, by_text)), pair_counts[feature]) >= MIN_EXAMPLES
        }
        return cls(by_feature)

    def updated_by(self, newer: "Copying") -> "Copying":
        """Return the habits of a model that is fine-tuned on a corpus with `newer` ones."""
        return Copying(
            self.by_feature | newer.by_feature,
            self.adds_numbers or newer.adds_numbers,
            sorted({*self.control_tags, *newer.control_tags}),
        )


def number_features(number: str, following: str) -> list[str]:
    """Describe a `number`, with any unit, by the `following` word (5 million) and by its shape."""
    shape = _with_digits_masked(number)
    features = [f"number like {shape}"]
    if next_word := CONTENT.match(following.lstrip()):
        features.insert(0, f"number before {fold(next_word[0])}")
        if shape == "9":
            features.insert(0, f"small {features[0]}")
    return features


def features_when_spelt_out(features: list[str]) -> list[str]:
    """Return those `features` of a number that it is evidence for, if its target has no digits.

    That "2 people" is written in words says nothing about "213 people".
    """
    return [feature for feature in features if f"small {feature}" not in features]


def code_features(code: str) -> list[str]:
    """Describe a `code`, tag, link or other such span by its text and its shape."""
    return [code, f"code like {_with_digits_masked(_LETTER_RUN.sub('a', code))}"]


def name_features(name: str) -> list[str]:
    """Describe a `name` by its script and case. Japanese, for one, copies only acronyms."""
    case = "title case" if name.istitle() else "lower case" if name.islower() else "other"
    return [f"name in {script_of(name[0]).lower()}, {case}"]


def _with_digits_masked(text: str) -> str:
    """Replace each number by 9 or 999, since a language may spell out only the small ones."""
    return DIGITS.sub(lambda run: "9" if len(run[0]) <= 2 else "999", text)


def ascii_digits(digits: str) -> str:
    """Return `digits`, which may be those of any script, as ASCII digits."""
    return "".join(str(int(digit)) for digit in digits)


def digit_runs(text: str) -> list[str]:
    """Return each run of digits in `text`, as ASCII digits."""
    return [ascii_digits(run) for run in DIGITS.findall(text)]


def has_number(text: str, number: str) -> bool:
    """Return whether `text` has the digits and any unit of `number`, with whatever separators."""
    runs = digit_runs(number)
    found = digit_runs(text)
    has_digits = set(runs).issubset(found) or "".join(runs) in found
    units = _LETTER_RUN.findall(number) + SYMBOL.findall(number)
    return has_digits and all(unit in text for unit in units)
