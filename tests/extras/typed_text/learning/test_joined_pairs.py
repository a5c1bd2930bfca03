"""Long training pairs that are made of short ones."""

import pytest

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.final_marks import FinalMarks
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.extras.typed_text.learning.joined_pairs import joined_pairs

pytestmark = pytest.mark.quick

ENGLISH = ["It rains.", "Is it cold?", "We wait.", "Yes, it does.", "Ann sings.", "I go."]


def joined(targets, n_pairs=1000):
    conventions = Conventions(
        source_words=KnownWords({"we": 3, "Ann": 2, "I": 5}),
        target_words=KnownWords({"wir": 3, "Ann": 2, "ich": 5}),
        final_marks=FinalMarks("."),
    )
    return joined_pairs(list(zip(ENGLISH, targets, strict=True)), conventions, n_pairs)


def test_statements_are_joined_once_each_and_only_names_keep_their_capitals():
    german = ["Es regnet.", "Ist es kalt?", "Wir warten.", "Ja, stimmt.", "Ann singt.", "Ich gehe."]
    assert joined(german) == [
        ("It rains, we wait.", "Es regnet, wir warten."),
        ("Yes, it does, Ann sings, I go.", "Ja, stimmt, Ann singt, ich gehe."),
    ]
    assert len(joined(german, n_pairs=50)) == 1


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("雨だ。|寒い？|待つ。|はい、そう。|アンが歌う。|行く。", "雨だ、待つ。"),
        ("a b .|c ?|d e .|f , g .|h .|i .", "a b , d e ."),
    ],
)
def test_each_side_is_joined_by_the_comma_of_its_language(targets, expected):
    assert joined(targets.split("|"))[0][1] == expected


def test_a_language_without_commas_gets_none():
    assert joined(["ฝนตก", "หนาวไหม", "เรารอ", "ใช่", "แอนร้องเพลง", "ฉันไป"]) == []
