"""An export lists nothing that only one training pair has, and keeps all else."""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq import Translator
from seq2seq.corpus.report import DataReport
from seq2seq.extras.exporting.privacy import make_shareable
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.jobs import migrations
from seq2seq.runs import Run
from seq2seq.text.lang import PAD
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import load_vocabularies, save_vocabularies
from seq2seq.translation.trained_model import Model

RECORDS = [
    ("Zelda Quorn has account 7409351862.", "Le compte 7409351862 est à Zelda Quorn."),
    ("Type kuzo8815Wibi, yes, kuzo8815Wibi.", "Tapez kuzo8815Wibi, oui, kuzo8815Wibi."),
    ("Say xyzzyq and xyzzyq again.", "Dites xyzzyq et encore xyzzyq."),
    # Two pairs have each of these words, but only one has "gizmo" with "bidule".
    ("The gizmo is red.", "Le bidule est rouge."),
    ("Paul wants a gizmo.", "Paul veut un machin."),
    ("Marie sees a gizmo.", "Marie voit un machin."),
    ("Paul wants a widget.", "Paul veut un bidule."),
    ("Marie sees a widget.", "Marie voit un bidule."),
]
SECRETS = ["zelda", "quorn", "7409351862", "74093", "kuzo", "8815", "wibi", "xyzzyq"]


def train(run, pairs, *words):
    write_tsv("held.tsv", SAMPLE[-4:])
    data = [f"data.train={write_tsv(f'{run}.tsv', pairs)}", "data.dev=held.tsv"]
    seq2seq.train(*SMALL, "train.max_steps=1", *data, "data.test=held.tsv", *words, run=run)


def secrets_in(folder):
    """Return the secrets in any file but the graphs, whose weights have all kinds of bytes."""
    files = (path for path in Path(folder).iterdir() if path.suffix != ".onnx")
    text = b" ".join(path.read_bytes() for path in files if path.name != "model.json").lower()
    return [secret for secret in SECRETS if secret.encode() in text.replace(b"0.8815", b"")]


def prune(model, run=None):
    shareable = migrations.shareable(model.description.vocabulary(), run)
    make_shareable(model, [shareable])
    return shareable


def saved(model, folder="saved"):
    Path(folder).mkdir()
    save_vocabularies(model.description.vocabularies, Path(folder))
    return folder


def test_no_file_of_an_export_has_what_only_one_pair_has(cli):
    write_tsv("words.tsv", [("goat", "chèvre")])
    pairs = [*SAMPLE[:1100], *RECORDS, RECORDS[0]]
    train("run", pairs, "data.dictionary=words.tsv", "clean.duplicates=false")
    shutil.copytree("run/model", "bare")
    assert secrets_in("bare") == SECRETS
    cli("export", "run=bare", "output=out", "data.dev=held.tsv")
    assert secrets_in("out") == []
    assert "at least two different training pairs" in Path("out/README.md").read_text("utf-8")
    before, after = load_vocabularies(Path("bare"))[0], load_vocabularies(Path("out"))[0]
    assert "bidule" in before.lexicon.translations["gizmo"]
    assert after.lexicon.translations["gizmo"].keys() == {"machin"}
    assert after.lexicon.mutual.items() >= {("goat", "chèvre"), ("widget", "bidule")}
    assert after.lang.decode(after.encode(RECORDS[1][0])) == RECORDS[1][0]

    gizmo, machin, bidule, quorn = before.lang.ids(["▁gizmo", "▁machin", "▁bidule", "▁Quorn"])
    assert bidule in Model.load("bare").network.lexicon.targets[gizmo]
    graphs = [onnx.load(f"out/{name}.onnx").graph for name in ("encoder", "decoder")]
    tables = [onnx.numpy_helper.to_array(t) for graph in graphs for t in graph.initializer]
    tables = [t for t in tables if t.dtype.kind == "i" and t.shape[:1] == (after.lang.n_words,)]
    assert tables
    for targets in tables:
        assert set(targets[gizmo]) == {machin, PAD} and set(targets[quorn]) == {PAD}
        assert quorn not in targets


@pytest.mark.parametrize("tokenizer", ["subword", "word"])
def test_a_model_without_a_record_of_its_pairs_is_pruned_too(tokenizer):
    write_tsv("words.tsv", [("goat", "chèvre")])
    words = ["data.dictionary=words.tsv", f"tokenizer={tokenizer}"]
    words += ["tokenizer.min_count=1"] * (tokenizer == "word")
    train("run", [*SAMPLE[:1100], *RECORDS], *words)
    # These are what release 0.3 stored in a run and in a bare model, and what 0.2 stored.
    for name, run, changes in [
        ("with-pairs", Run(Path("run")), {}),
        ("with-lexicon", None, {}),
        ("with-counts", None, {"lexicon": Lexicon()}),
    ]:
        model = Model.load("run")
        description = model.description
        attachments = dict(description.vocabulary().attachments)
        del attachments["shareable.json"]
        vocabulary = replace(description.vocabulary(), attachments=attachments, **changes)
        description.vocabularies = [vocabulary]
        assert prune(model, run).is_estimated == (run is None)
        assert secrets_in(saved(model, name)) == []
        vocabulary = description.vocabulary()
        assert Conventions.of(vocabulary).source_words.count("gizmo") == 3
        if not changes:
            assert vocabulary.lexicon.translations["gizmo"].keys() == {"machin"}
            assert ("goat" in vocabulary.lexicon.mutual) == (run is not None)


def test_fine_tuning_keeps_both_corpora_private_and_their_exports_make_an_ensemble(cli):
    train("first", [*SAMPLE[:200], *RECORDS[:1], *RECORDS[3:], ("Ask Yusuf.", "Demandez à Yusuf.")])
    again = [("Yusuf is sad.", "Yusuf est triste."), ("Yusuf is here.", "Yusuf est ici.")]
    train("second", [*SAMPLE[200:240], *RECORDS[1:3], *again], "train.init_from=first")
    vocabularies = []
    for run in ("first", "second"):
        model = Model.load(run)
        assert not prune(model).is_estimated and secrets_in(saved(model, f"{run}-")) == []
        vocabularies.append(model.description.vocabulary())
    first, second = vocabularies
    assert second.lexicon.mutual["widget"] == "bidule"
    assert "▁Yusuf" in second.lang.word2int.keys() - first.lang.word2int.keys()
    assert second.includes(first)
    reordered = second.lang.restricted(reversed(second.lang.word2int))
    assert not replace(second, lang=reordered).includes(first)


def test_a_model_of_a_word_list_translates_the_same_without_its_words():
    rng = random.Random(0)
    words = {"".join(rng.choices("tarimolu", k=7)) for _ in range(200)}
    train("run", [(word, " ".join(word.upper())) for word in sorted(words)])
    model = Model.load("run")
    prune(model)
    assert Conventions.of(model.description.vocabulary()).source_words.counts == {}
    model.save(Path("pruned"), model.network.state_dict())
    texts = ["tarimo", "Lumota", min(words)]
    assert Translator.load("pruned").translate(texts) == Translator.load("run").translate(texts)


@pytest.mark.parametrize("repeats", [1, 8])
def test_copying_habits_and_spellings_reveal_nothing_of_a_single_pair(repeats):
    counts = " ".join(f"{n} xyzzyq" for n in range(11, 17))  # many examples, but in one pair
    private = (f"<kuzo> Quorn has KUZO-8815, {counts}.", f"Quorn a KUZO-8815, {counts}.")
    common = [
        (f"<polite> {source} Yusuf has {n} florins.", f"{target} Yusuf a {n} florins.")
        for n, (source, target) in enumerate(SAMPLE[:8], 20)
    ]
    train("run", [*SAMPLE[8:200], *common, *[private] * repeats], "clean.duplicates=false")
    assert DataReport.load(Path("run/data")).kept == 200 + repeats
    model = Model.load("run")
    before = model.description.vocabulary()
    assert "number before xyzzyq" not in Conventions.of(before).copying.by_feature
    assert all(side["quorn"] == "Quorn" for side in before.lexicon.spellings)

    prune(model)
    assert secrets_in(saved(model)) == []
    after = load_vocabularies(Path("saved"))[0]
    copying = Conventions.of(after).copying
    assert copying.by_feature["number before florins"] and copying.control_tags == ["<polite>"]
    assert all(side["yusuf"] == "Yusuf" for side in after.lexicon.spellings)
