import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE

from seq2seq import Lang, Seq2SeqError, normalize
from seq2seq.text import languages
from seq2seq.text.lang import EOS, PAD, SOS, UNK
from seq2seq.text.tokenizers import CharTokenizer, SubwordTokenizer, WordTokenizer

pytestmark = pytest.mark.quick

SUBWORDS = SubwordTokenizer.learn([side for pair in SAMPLE[:200] for side in pair], 50_000)
OTHER_SCRIPTS = [
    "我们明天去北京。",
    "ｶﾀｶﾅ、①です",
    "น้ำแข็ง",
    "مَرْحَبًا",
    "क्\u200dष हिन्दी",
    "می\u200cخواهم",
    "👩\u200d🔬",
]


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


@pytest.mark.parametrize("tokenizer", [WordTokenizer(), CharTokenizer(), SUBWORDS])
@given(st.lists(st.one_of(st.text(), st.sampled_from(["▁", "<0x41>", "<unk>", '("a")?', " "]))))
def test_any_text_survives_tokenising(tokenizer, parts):
    text = normalize("".join(parts)).replace("\ufdd0", "")
    assert tokenizer.join(tokenizer.split(text)) == text


def test_too_small_a_vocabulary_says_what_would_do():
    with pytest.raises(Seq2SeqError, match=r"vocab_size=100 .* Use 262 or more"):
        SubwordTokenizer.learn(["我们去吧"], 100)
    assert SubwordTokenizer.learn(["我们去吧"], 262).split("我") == ["▁", "我"]


def test_unicode_form_tidies():
    assert normalize("\ufeff E\u0301te\u0301\u00a0\u200b cha\u00adud\t!\u200e ") == "Été chaud !"


@pytest.mark.parametrize("text", OTHER_SCRIPTS)
def test_unicode_form_leaves_other_scripts_alone(text):
    assert normalize(text) == text


def test_ascii_form_is_the_tutorials():
    assert normalize("Ça va, ma sœur? J'ai 3 idées!", "ascii") == "ca va ma soeur ? j ai idees !"


@given(st.text(), st.sampled_from(["unicode", "ascii"]))
def test_normalising_twice_changes_nothing(text, form):
    assert normalize(normalize(text, form), form) == normalize(text, form)


def test_languages_are_known_by_code_and_name():
    assert {languages.identify(label) for label in ["FR", "fra", "fr-CA", "French"]} == {"fr"}
    assert languages.canonical("cmn") == languages.canonical("zh_Hant") == "zh"
    assert languages.tag_of_name("Français", ["fr"]) == "fr"
    assert languages.identify("comment") is None
