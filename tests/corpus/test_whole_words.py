import pytest
from made_up_words import CORPUS, NOUNS, RARE, UNSEEN

from seq2seq.corpus.chunks import chunks_of
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.text.tokenizers import SubwordTokenizer

pytestmark = pytest.mark.quick


def test_a_repeated_word_is_one_token_and_any_text_is_split_into_known_tokens():
    pieces = SubwordTokenizer.learn([side for pair in CORPUS for side in pair], 330)
    once = UNSEEN[0]
    tokenizer = with_whole_words(pieces, [chunks_of([*CORPUS, once])], listed=UNSEEN[1])
    assert all(len(pieces.split(noun)) > 1 for noun, _ in RARE)
    assert {len(tokenizer.split(word)) for pair in [*RARE, UNSEEN[1]] for word in pair} == {1}
    assert tokenizer.split(once[0]) == pieces.split(once[0])
    inventory = set(tokenizer.inventory())
    for text in [f"{noun[:size]}, l'{noun}s" for noun, _ in NOUNS for size in range(1, 8)]:
        tokens = tokenizer.split(text)
        assert inventory.issuperset(tokens) and tokenizer.join(tokens) == text
