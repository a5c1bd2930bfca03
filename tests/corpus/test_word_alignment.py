import json
import random
from pathlib import Path

import pytest
from made_up_words import COMMON, CORPUS, RARE, VERBS

from seq2seq.corpus import chunks, lexicon_learning, word_alignment
from seq2seq.corpus.lexicon_learning import learn_lexicon
from seq2seq.text.lexicon import Lexicon

pytestmark = pytest.mark.quick


def test_alignment_finds_the_dictionary_behind_a_corpus():
    lexicon = learn_lexicon(CORPUS)
    assert lexicon.mutual.items() >= {*COMMON, *RARE, *VERBS}
    assert lexicon.counts["the"] == len(CORPUS) and lexicon.counts[RARE[0][0]] == 3
    assert all(sum(row.values()) < 1.01 for row in lexicon.translations.values())
    assert learn_lexicon([("...", "!")]) == Lexicon()


def test_a_corpus_that_is_too_large_to_align_whole_keeps_its_rare_words(monkeypatch):
    corpus = random.Random(0).sample(5 * CORPUS[:800] + CORPUS[800:], 4960)
    cells = 25 * len(corpus)
    monkeypatch.setattr(lexicon_learning, "MAX_CELLS", cells // 8)
    monkeypatch.setattr(chunks, "CHUNK_PAIRS", 700)
    aligned = []

    def align(sources, targets):
        aligned.append(sources.lengths @ targets.lengths)
        return word_alignment.align(sources, targets)

    monkeypatch.setattr(lexicon_learning, "align", align)
    lexicon = learn_lexicon(corpus)
    assert sum(aligned) < cells / 4
    assert lexicon.mutual.items() >= {*COMMON, *RARE, *VERBS}
    assert {lexicon.counts[word] for word, _ in RARE} == {3}


def test_the_lexicon_does_not_depend_on_the_chunks_or_the_threads(monkeypatch):
    monkeypatch.setattr(word_alignment, "_CELLS_PER_TASK", 500)
    corpus = [(source + " so" * (n % 7), target) for n, (source, target) in enumerate(CORPUS)]
    monkeypatch.setattr(word_alignment, "thread_count", lambda _: 1)
    expected = learn_lexicon(corpus)
    monkeypatch.setattr(word_alignment, "thread_count", lambda _: 3)
    monkeypatch.setattr(chunks, "CHUNK_PAIRS", 99)
    assert learn_lexicon(corpus) == expected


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
