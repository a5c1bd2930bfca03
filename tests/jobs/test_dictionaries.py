"""Preparing a corpus together with `data.dictionary`."""

import random
from pathlib import Path

import pytest
from made_up_words import CORPUS, UNSEEN, made_up_nouns, settings_for
from preparing import prepare
from support import SAMPLE, write_tsv

from seq2seq import Seq2SeqError

pytestmark = pytest.mark.quick


def prepare_files(pairs, *words):
    return prepare(*settings_for(pairs, *words))


def test_a_dictionary_is_cleaned_counted_and_kept_from_the_test_set():
    Path("words.csv").write_text("fr,en\nchèvre; bouc,goat\n,sheep\n", "utf-8")
    write_tsv("test.tsv", [("Goat!", "Bique !")])
    words = ["data.dictionary=words.csv", "data.source=en", "data.target=fr"]
    data = prepare_files(SAMPLE[:300], *words)
    assert data.vocabulary.lexicon.translations["goat"].keys() == {"chèvre", "bouc"}
    assert (data.report.corpora[1].read, data.report.corpora[1].kept) == (3, 2)
    assert data.report.read == data.report.kept + sum(data.report.dropped.values())
    assert "dictionary" in [entry["role"] for entry in data.report.inventory]
    assert (
        "goat"
        not in prepare_files(SAMPLE[:300], *words, "data.test=test.tsv").vocabulary.lexicon.counts
    )


def test_an_ambiguous_entry_teaches_nothing_and_is_counted():
    ambiguous = [
        ("actor", "acteur/trice"),
        ("dancer", "danseur, -euse"),
        ("singer", "chanteur; -euse"),
        ("hen; duck", "poule; canard"),
        ("Q&amp;A", "foire"),
        ("2,000", "deux mille"),
        ("pupil", "écolier(ère)"),
        ("never", "ne ... guère"),
        ("frown :(", "moue"),
    ]
    write_tsv("words.tsv", [*ambiguous, ("goat", "chèvre")])
    without = prepare_files(SAMPLE[:300]).vocabulary.lexicon
    data = prepare_files(SAMPLE[:300], "data.dictionary=words.tsv")
    assert data.vocabulary.lexicon.translations.keys() - without.translations.keys() == {"goat"}
    assert data.report.dropped["ambiguous"] == len(ambiguous)
    assert data.report.read == data.report.kept + sum(data.report.dropped.values())


@pytest.mark.parametrize("key", ["data.dictionary", "data.extra"])
def test_a_long_list_of_words_beside_sentences_leaves_the_lexicon_on(key):
    entries = made_up_nouns(3000, random.Random(1))
    write_tsv("words.tsv", entries)
    assert prepare_files(CORPUS[:150], f"{key}=words.tsv").vocabulary.lexicon.is_of_sentences
    assert not prepare_files(entries[:500], f"{key}=words.tsv").vocabulary.lexicon.is_of_sentences


@pytest.mark.parametrize("reverse", [False, True])
def test_a_reversed_dictionary_of_new_words_is_read_from_right_to_left(reverse):
    backwards = [entry[::-1] for entry in UNSEEN]
    expected = set(backwards if reverse else UNSEEN)
    words = ["data.dictionary=words.tsv", f"data.reverse={reverse}"]
    for entries in (UNSEEN, backwards):
        write_tsv("words.tsv", entries)
        data = prepare_files(CORPUS, *words)
        assert all(data.vocabulary.lexicon.probability(*entry) > 0 for entry in expected)
        assert ("right to left" in " ".join(data.report.warnings)) == (entries is backwards)
    with pytest.raises(Seq2SeqError, match="holds the target language"):
        prepare_files(CORPUS, *words, "data.columns=[1,2]")
