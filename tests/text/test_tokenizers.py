import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE

from seq2seq import Seq2SeqError, normalize
from seq2seq.text.tokenizers import CharTokenizer, SubwordTokenizer, WordTokenizer

pytestmark = pytest.mark.quick

SUBWORDS = SubwordTokenizer.learn([side for pair in SAMPLE[:200] for side in pair], 50_000)


@pytest.mark.parametrize("tokenizer", [WordTokenizer(), CharTokenizer(), SUBWORDS])
@given(st.lists(st.one_of(st.text(), st.sampled_from(["▁", "<0x41>", "<unk>", '("a")?', " "]))))
def test_any_text_survives_tokenising(tokenizer, parts):
    text = normalize("".join(parts)).replace("\ufdd0", "")
    assert tokenizer.join(tokenizer.split(text)) == text


def test_too_small_a_vocabulary_is_an_error_that_gives_the_minimum_size():
    with pytest.raises(Seq2SeqError, match=r"vocab_size=100 .* Use 262 or more"):
        SubwordTokenizer.learn(["我们去吧"], 100)
    assert SubwordTokenizer.learn(["我们去吧"], 262).split("我") == ["▁", "我"]
