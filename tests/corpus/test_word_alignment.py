import json
from pathlib import Path

import pytest
from made_up_words import COMMON, CORPUS, RARE, VERBS

from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.text.lexicon import Lexicon

pytestmark = pytest.mark.quick


def test_alignment_finds_the_dictionary_behind_a_corpus():
    lexicon = learn_lexicon(CORPUS)
    assert lexicon.mutual.items() >= {*COMMON, *RARE, *VERBS}
    assert lexicon.counts["the"] == len(CORPUS) and lexicon.counts[RARE[0][0]] == 3
    assert all(sum(row.values()) < 1.01 for row in lexicon.translations.values())
    assert learn_lexicon([("...", "!")]) == Lexicon()


def test_a_stored_lexicon_is_sorted_and_does_not_reveal_a_sentence():
    secret = ("Zelda Quorn owes Yusuf Abbot money", "Zelda Quorn doit sous Yusuf Abbot")
    learn_lexicon([secret, *CORPUS]).save(Path("lexicon.json"))
    stored = json.loads(Path("lexicon.json").read_bytes())
    assert all(list(stored[p]) == sorted(stored[p]) for p in ("counts", "translations", "mutual"))
    assert {len(stored["translations"][word]) for word in secret[0].lower().split()} == {1}


def test_a_newer_lexicon_adds_words_and_outweighs_an_old_sense():
    old = learn_lexicon([("sheet", "drap"), ("bed", "lit")] * 500)
    both = old.updated_by(learn_lexicon([("sheet", "feuille"), ("cell", "cellule")] * 40))
    assert both.mutual == {"sheet": "feuille", "bed": "lit", "cell": "cellule"}
    assert both.probability("sheet", "drap") > 0.2
