"""Exporting a model of several directions."""

from pathlib import Path

import pytest
import torch
from support import SMALL, network, random_pairs, random_translations
from three_languages import ROWS, UNSEEN, WORDS, share_right, write_table

import seq2seq
from seq2seq import Translator
from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.extras.exporting.runtime import OnnxDecoder
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import Lang
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.translator import PlainTranslator


def test_an_export_keeps_the_chosen_directions(cli, multilingual):
    cli("export", f"run={multilingual}", "data.source=en", "output=model.zip", "precision=int8")
    exported = Translator.load("model.zip")
    assert exported.directions == [("en", "qaa"), ("en", "qab")]
    for target in ("qaa", "qab"):
        translations = exported.translate([row["en"] for row in UNSEEN], target=target)
        assert share_right(translations, target) >= 0.9


def test_an_export_of_one_direction_lists_no_word_of_another_language(cli, multilingual):
    cli("export", f"run={multilingual}", "data.source=en", "data.target=qaa", "output=out")
    stored = b"".join(path.read_bytes() for path in Path("out").iterdir() if path.suffix != ".onnx")
    assert all(word.encode() in stored for word in WORDS["qaa"])
    assert not any(word.encode() in stored for word in WORDS["qab"])


def test_a_word_of_one_row_is_left_out_although_every_direction_has_it(cli):
    secret = {language: f"{text[:-1]} xylophonist." for language, text in UNSEEN[0].items()}
    write_table(rows=[*ROWS[:200], secret])
    write_table("held.tsv", UNSEEN[1:4])
    words = ["data.train=table.tsv", "data.dev=held.tsv", "data.test=held.tsv", "data.two_way=true"]
    seq2seq.train(
        *SMALL, *words, "data.source=en", "data.target=[qaa,qab]", "train.max_steps=1", run="r"
    )

    def has_secret(folder):
        return any(b"xylophonist" in path.read_bytes() for path in Path(folder).iterdir())

    cli("export", "run=r", "output=out")
    assert has_secret("r/model") and not has_secret("out")
    assert len(Translator.load("out").directions) == 4
    assert "`qab-en.lexicon.json`" in Path("out/README.md").read_text("utf-8")


def test_the_graphs_search_each_direction_with_its_own_shortlist(tmp_path):
    size = 3 * COMMON_TOKENS
    model = network(size + 2, n_outputs=size, n_directions=2)
    model.lexicon.choose_common(torch.rand(2, size))
    for direction in range(2):
        model.lexicon.fill(
            random_translations(model.shape, direction), direction, [size + direction]
        )
    write_graphs(model, tmp_path)
    sources = [source for source, _ in random_pairs(4, n_words=size)]
    vocabulary = Vocabulary("en", "fr", "unicode", Lang("any"), size)
    for tag in (size, size + 1):
        expected, found = (
            PlainTranslator(decoder, vocabulary, 5, tags=[tag]).search(sources, SearchConfig())
            for decoder in (NetworkDecoder(model), OnnxDecoder(tmp_path, model.shape))
        )
        assert [best.tokens for (best,) in found] == [best.tokens for (best,) in expected]
        scores = [best.score for (best,) in expected]
        assert [best.score for (best,) in found] == pytest.approx(scores, abs=1e-4)
