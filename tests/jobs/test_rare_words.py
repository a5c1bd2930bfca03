"""A model knows the words that its corpus or a dictionary teaches, however rare they are."""

import random
from itertools import pairwise

import numpy as np
from made_up_words import COMMON, CORPUS, RARE, UNSEEN, VERBS, pair_about, pairs_about, settings_for
from support import SIZES_64, SMALL, write_tsv

import seq2seq
from seq2seq import Translator
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.text.vocabulary import load_vocabularies


def train(*words):
    brief = [*SIZES_64, "device=cpu", "train.max_epochs=5", "train.batch_tokens=300"]
    return seq2seq.train(*settings_for(CORPUS, *brief, *words)).run


def fraction_known(run, nouns):
    sources = [pair_about(noun, COMMON[n % 40], VERBS[n % 4])[0] for n, noun in enumerate(nouns)]
    outputs = Translator.load(run).translate(sources, verbatim=True, protect=False)
    return np.mean([noun[1] in text for noun, text in zip(nouns, outputs, strict=True)])


def test_a_model_translates_words_that_it_has_seen_three_times():
    assert fraction_known(train("run=with"), RARE) > 0.9
    without = train("model.lexicon=0", "model.coverage=false", "train.affix_lr_scale=0", "run=no")
    assert fraction_known(without, RARE) < 0.5


def test_a_dictionary_teaches_words_in_sentences_and_does_not_override_the_corpus():
    wrong = (COMMON[0][0], "faux")
    write_tsv("words.tsv", [*UNSEEN, wrong])
    run = train("data.dictionary=words.tsv")
    assert fraction_known(run, UNSEEN) > 0.9
    assert fraction_known(run, COMMON[:1] * 10) == 1


def test_fine_tuning_learns_a_dictionary_and_keeps_the_words_it_knew():
    first = train("run=first")
    write_tsv("words.tsv", UNSEEN)
    new = pairs_about(3 * COMMON, random.Random(1))
    write_tsv("dev.tsv", [pair_about(noun, COMMON[0]) for noun in UNSEEN[:5]])
    words = settings_for(new, "data.dictionary=words.tsv", "data.dev=dev.tsv", "device=cpu")
    second = seq2seq.train(*words, f"train.init_from={first}", "train.max_steps=40").run
    assert fraction_known(first, UNSEEN) == 0
    assert fraction_known(second, UNSEEN) > 0.8 and fraction_known(second, RARE) > 0.8


def test_fine_tuning_puts_the_new_corpus_tokens_on_the_shortlist():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghij", k=7)) for _ in range(4000)]
    pairs = [(f"we saw {a} {b}", f"{b} {a}") for a, b in pairwise(words)]
    settings = [*SMALL, "train.max_steps=1", "data.check_alignment=false", "data.source=xx"]
    first = seq2seq.train(*settings, data={"train": pairs, "target": "yy"}, run="first")
    pairs = [(source, "ǂ".join(target.split())) for source, target in pairs[:300]]
    second = seq2seq.train(
        *settings, f"train.init_from={first.run}", data={"train": pairs, "target": "yy"}
    )
    new_token = load_vocabularies(second.run / "model")[0].lang.word2int["ǂ"]
    assert new_token > COMMON_TOKENS
    assert new_token in Translator.load(second).network.lexicon.common
