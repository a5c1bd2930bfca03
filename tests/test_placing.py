import re

import numpy as np
import pytest

from seq2seq.typed_text.masking import Kind, Masks, Span
from seq2seq.typed_text.placing import place
from seq2seq.typed_text.segments import Slot

pytestmark = pytest.mark.quick


def placed(target, looks_at, *slots, source_size=5):
    """`looks_at` gives, for each target word, the one source token that it attends to."""
    texts = re.findall(r" ?[\w]+| ?\S", target)
    attention = np.eye(source_size, dtype=np.float32)[looks_at] if looks_at else None
    masks = Masks()
    made = []
    for kind, output, shown, start, end in slots:
        span = Span(Kind[kind.upper()], output, output)
        made.append(Slot(masks.add(span), span, shown, range(start, end)))
    texts, _ = place(texts, attention, made, source_size, tidy=True)
    return " ".join(masks.as_output("".join(texts)).split())


def test_a_stand_in_that_was_written_twice_does_not_leak():
    assert (
        placed("Tom voit Tom ici", [0, 1, 1, 2], ("name", "Priya", "Tom", 0, 1)) == "Priya voit ici"
    )


def test_a_placeholder_of_the_wrong_number_is_used_and_a_spare_one_removed():
    slot = ("name", "Priya", "\ufdd1", 0, 1)
    assert placed("\ufdd2 voit \ufdd3 ici", [0, 1, 1, 2], slot) == "Priya voit ici"


def test_a_second_number_that_was_written_for_a_value_is_removed():
    slot = ("number", "12", "12", 1, 2)
    assert placed("Voici 12 21 chats", [0, 1, 1, 2], slot) == "Voici 12 chats"


def test_a_term_replaces_the_words_that_render_it_but_not_their_article():
    term = ("term", "patate", "potato", 1, 2)
    assert placed("Une pomme de terre cuit.", [1, 1, 1, 1, 2, 4], term) == "Une patate cuit."


def test_a_term_that_is_already_there_stays_as_it_is():
    assert placed("Patate cuite.", [0, 1, 4], ("term", "patate", "potato", 0, 1)) == "Patate cuite."


def test_equal_stand_ins_go_by_attention_and_not_by_order():
    first, second = ("name", "{a}", "Tom", 0, 1), ("name", "{b}", "Tom", 2, 3)
    assert placed("Tom manque à Tom.", [2, 1, 1, 0, 4], first, second) == "{b} manque à {a}."


@pytest.mark.parametrize("wrote", ["douze", "122", "1"])
def test_a_number_that_was_rewritten_is_put_back(wrote):
    assert (
        placed(f"Voici {wrote} chats", [0, 1, 2], ("number", "12", "12", 1, 2)) == "Voici 12 chats"
    )


@pytest.mark.parametrize("looks_at", [[], [0, 0, 0, 0, 0]])
def test_a_span_that_was_left_out_is_inserted_between_words(looks_at):
    assert placed("Voir l'eau ici", looks_at, ("name", "%s", "Tom", 3, 4)) == "Voir l'eau %s ici"
