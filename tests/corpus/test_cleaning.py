import random
from collections import Counter

import pytest
from in_memory_corpora import prepare_with_sets
from support import SAMPLE, prepare_pairs, training_text

from seq2seq import Seq2SeqError, filter_pairs


def test_filter_pairs_returns_the_pairs_and_not_their_indices():
    pairs = [("a b", "c"), ("a b c", "d"), ("e", " "), ("f", "g h i"), ("j", "k l")]
    kept = filter_pairs(iter(pairs), max_length=3)
    assert kept == [("a b", "c"), ("j", "k l")]
    assert kept.dropped == {"too_long": 2, "empty": 1}
    with pytest.raises(Seq2SeqError, match="Pair 1 is 0"):
        filter_pairs(range(len(pairs)))


def test_when_nothing_is_left_the_error_gives_a_value_that_works():
    pairs = [("a b c d", "e f")] * 5
    with pytest.raises(
        Seq2SeqError, match=r"5 longer than max_length. max_length=5 would keep 100%"
    ):
        filter_pairs(pairs, max_length=3)
    assert filter_pairs(pairs, max_length=5) == pairs
    with pytest.raises(Seq2SeqError, match=r"longer than max_length. max_length=\d+ would keep"):
        prepare_pairs(SAMPLE[:300], "max_length=2")


def test_filter_pairs_keeps_what_training_keeps():
    data = prepare_with_sets(SAMPLE[:300], "max_length=9")
    kept = filter_pairs(SAMPLE[:300], 9, encode=data.vocabulary.encode)
    assert training_text(data) == kept
    assert kept.dropped == data.report.dropped and 0 < len(kept) < 300


@pytest.mark.quick
def test_every_drop_is_counted_with_its_line_and_each_rule_can_be_turned_off():
    odd = [("Alone", ""), ("Taxi", "Taxi"), ("No.", "Non, " * 9), SAMPLE[0], SAMPLE[200]]
    odd += [("go on " * 40, "va là " * 40), ("a", "b", True)]  # the last row is malformed
    pairs = SAMPLE[:100] + odd
    report = prepare_with_sets(pairs, dev=SAMPLE[200:210]).report
    reasons = ["empty", "copy", "ratio", "duplicate", "overlap", "too_long", "malformed"]
    assert (report.read, report.kept) == (107, 100)
    assert report.dropped == dict.fromkeys(reasons, 1)
    assert [report.examples[reason][0]["line"] for reason in reasons] == list(range(101, 108))
    off = [f"clean.{rule}=false" for rule in ("empty", "copies", "duplicates", "overlap")]
    off += ["clean.max_ratio=null", "max_length=300"]
    assert prepare_with_sets(pairs, *off, dev=SAMPLE[200:210]).report.dropped == {"malformed": 1}


def test_other_scripts_pass_the_default_rules_unharmed():
    targets = ["我们明天一起去图书馆", "明日図書館へ行きます", "พรุ่งนี้เราจะไปห้องสมุดด้วยกัน"]
    targets += [
        "سَنَذْهَبُ إلى المكتبة غدًا",
        "हम कल पुस्तकालय जाएँगे",
        "فردا به کتاب\u200cخانه می\u200cرویم",
    ]
    pairs = [
        (f"We are going to the library together tomorrow {n}", t) for n, t in enumerate(targets)
    ]
    assert training_text(prepare_with_sets(pairs)) == pairs
    with pytest.raises(Seq2SeqError, match=r"normalize=ascii .* would delete .*train \(line 1"):
        prepare_with_sets(pairs, "normalize.form=ascii")


@pytest.mark.parametrize("languages", [("src", "tgt"), ("en", "en")])
def test_identical_pairs_are_data_within_one_language(languages):
    pairs = [(s.replace(" is ", " be "), s) for s, _ in SAMPLE[:300]]
    assert sum(source == target for source, target in pairs) > 50
    assert "copy" not in prepare_with_sets(pairs, languages=languages).report.dropped
    assert prepare_with_sets([*SAMPLE[:300], ("Taxi", "Taxi")]).report.dropped["copy"] == 1


def test_dropping_duplicates_keeps_the_usual_translation_the_commonest():
    counts = {("Hi.", "Salut."): 40, ("Hi.", "Bonjour."): 39, ("Hi.", "Non."): 1}
    counts |= {("Go.", "Va."): 30, ("Yes.", "Oui."): 5, ("Yes.", "Si."): 5}
    pairs = list(Counter(counts).elements())
    random.Random(0).shuffle(pairs)
    data = prepare_with_sets(pairs)
    for kept in (filter_pairs(pairs, duplicates=True), training_text(data)):
        assert [Counter(kept)[pair] for pair in counts] == [30, 29, 1, 1, 1, 1]
    assert data.report.dropped == {"duplicate": len(pairs) - 63}


@pytest.mark.parametrize(
    "form", ["<start> {} <end>", "<s>{}</s>", "{} </s>", "START_ {} _END", "[start] {} [end]"]
)
def test_start_and_end_marks_are_removed_if_every_line_has_them(form):
    data = prepare_with_sets([(source, form.format(target)) for source, target in SAMPLE[:50]])
    assert training_text(data) == SAMPLE[:50] and "Removed the start" in data.report.warnings[0]
    some = [(source, form.format(target)) for source, target in SAMPLE[:9]] + SAMPLE[9:50]
    assert training_text(prepare_with_sets(some)) == some
