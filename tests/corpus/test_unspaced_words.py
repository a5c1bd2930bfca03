import random

from made_up_words import made_up_nouns, settings_for

import seq2seq
from seq2seq.translation.model_folder import ModelDescription


def test_a_script_without_spaces_gets_its_words_as_tokens_and_in_the_lexicon():
    rng = random.Random(0)
    kanji = [chr(0x4E00 + number) for number in range(300)]
    nouns = {noun: "".join(rng.sample(kanji, 2)) for noun, _ in made_up_nouns(700, rng)}
    pairs = []
    for _ in range(1500):
        words = rng.sample(list(nouns), 8)
        # The Latin words are the more frequent, so they would take most merges of a joint BPE.
        pairs.append((" ".join(2 * words) + ".", "".join(map(nouns.get, words)) + "。"))
    words = settings_for(pairs, "data.source=qaa", "data.target=ja", "data.check_languages=false")
    result = seq2seq.train(*words, "model=small", "train.max_steps=1", "train.tune_search=false")
    vocabulary = ModelDescription.of(result.run).vocabulary()
    tokens = set(vocabulary.lang.tokenizer.inventory())
    share = len(tokens & set(nouns.values())) / len(nouns)
    assert share > 0.7
    assert len(vocabulary.lexicon.mutual.items() & nouns.items()) > 0.6 * len(nouns)
