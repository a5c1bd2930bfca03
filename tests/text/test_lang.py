import pytest
from support import SAMPLE

from seq2seq import Lang
from seq2seq.text.lang import EOS, PAD, SOS, UNK
from seq2seq.text.tokenizers import CharTokenizer, SubwordTokenizer, WordTokenizer

pytestmark = pytest.mark.quick

SUBWORDS = SubwordTokenizer.learn([side for pair in SAMPLE[:200] for side in pair], 50_000)


def test_lang_counts_encodes_and_decodes():
    lang = Lang("en")
    lang.add_sentence("the cat saw the dog")
    assert (SOS, EOS, PAD, UNK) == (0, 1, 2, 3)
    assert (lang.n_words, lang.word2count["the"], lang.int2word[5]) == (8, 2, "cat")
    assert lang.encode("the zebra") == [4, UNK, EOS]
    assert lang.decode([SOS, 4, 5, PAD, EOS, 7]) == "the cat"


def test_text_that_spells_a_special_token_is_ordinary():
    lang = Lang("en")
    ids = lang.add_sentence("SOS EOS PAD UNK <unk>")
    assert min(ids[:-1]) > UNK
    assert lang.decode(ids) == "SOS EOS PAD UNK <unk>"


def test_trimming_keeps_the_frequent_words():
    lang = Lang("en")
    lang.add_sentence("c b b a a a")
    assert list(lang.trimmed(min_count=2).word2int) == ["a", "b"]
    assert lang.trimmed(max_size=5).word2int == {"a": 4}


@pytest.mark.parametrize("tokenizer", [WordTokenizer(), CharTokenizer(), SUBWORDS])
def test_lang_survives_saving(tokenizer):
    lang, sentence = Lang("fr", tokenizer), '"Où est\u2028l\'hôtel", dit-il.'
    ids = lang.add_sentence(sentence)
    lang.save("words.txt")
    loaded = Lang.load("words.txt")
    assert (loaded.name, loaded.word2count, loaded.encode(sentence)) == ("fr", lang.word2count, ids)
