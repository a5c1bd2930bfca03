import gzip
import hashlib
import json
import random
import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, SAMPLE, write_tsv

from seq2seq import Seq2SeqError, filter_pairs, storage
from seq2seq.cli.arguments import parse
from seq2seq.corpus import preparation, store
from seq2seq.corpus.slippage import find_slips
from seq2seq.readers import downloads
from seq2seq.settings.composition import compose_request


def prepare(*words):
    return preparation.prepare(compose_request(parse(list(words)).overrides).config)


def training_text(data):
    return [tuple(map(data.vocabulary.lang.decode, data.train[n])) for n in range(len(data.train))]


def test_filter_pairs_returns_the_pairs_and_not_their_indices():
    pairs = [("a b", "c"), ("a b c", "d"), ("e", " "), ("f", "g h i"), ("j", "k l")]
    kept = filter_pairs(iter(pairs), max_length=3)
    assert kept == [("a b", "c"), ("j", "k l")]
    assert kept.dropped == {"too_long": 2, "empty": 1}
    with pytest.raises(Seq2SeqError, match="Pair 1 is 0"):
        filter_pairs(range(len(pairs)))


def test_when_nothing_is_left_the_error_gives_a_value_that_works():
    pairs = [("a b c d", "e f")] * 5
    with pytest.raises(
        Seq2SeqError, match=r"5 longer than max_length. max_length=5 would keep 100%"
    ):
        filter_pairs(pairs, max_length=3)
    assert filter_pairs(pairs, max_length=5) == pairs
    with pytest.raises(Seq2SeqError, match=r"longer than max_length. max_length=\d+ would keep"):
        prepare("max_length=2")


@pytest.mark.quick
def test_every_drop_is_counted_with_its_line_and_each_rule_can_be_turned_off():
    odd = [("Alone", ""), ("Taxi", "Taxi"), ("No.", "Non, " * 9), SAMPLE[0], SAMPLE[200]]
    odd += [("go on " * 40, "va là " * 40), ("a", "b", "c")]
    write_tsv("train.tsv", SAMPLE[:100] + odd)
    write_tsv("held.tsv", SAMPLE[200:210])
    data = ["data.train=train.tsv", "data.dev=held.tsv", "data.test=held.tsv"]
    report = prepare(*data, "clean.skip_malformed=true").report
    reasons = ["empty", "copy", "ratio", "duplicate", "overlap", "too_long", "malformed"]
    assert (report.read, report.kept) == (107, 100)
    assert report.dropped == dict.fromkeys(reasons, 1)
    assert [report.examples[reason][0]["line"] for reason in reasons] == list(range(101, 108))
    off = [f"clean.{rule}=false" for rule in ("empty", "copies", "duplicates", "overlap")]
    lax = prepare(
        *data, *off, "clean.max_ratio=null", "max_length=300", "clean.skip_malformed=true"
    )
    assert lax.report.dropped == {"malformed": 1}


def test_other_scripts_pass_the_default_rules_unharmed():
    targets = ["我们明天一起去图书馆", "明日図書館へ行きます", "พรุ่งนี้เราจะไปห้องสมุดด้วยกัน"]
    targets += [
        "سَنَذْهَبُ إلى المكتبة غدًا",
        "हम कल पुस्तकालय जाएँगे",
        "فردا به کتاب\u200cخانه می\u200cرویم",
    ]
    pairs = [
        (f"We are going to the library together tomorrow {n}", t) for n, t in enumerate(targets)
    ]
    write_tsv("a.tsv", pairs)
    write_tsv("held.tsv", SAMPLE[:3])
    data = ["data.train=a.tsv", "data.dev=held.tsv", "data.test=held.tsv"]
    assert training_text(prepare(*data)) == pairs
    with pytest.raises(Seq2SeqError, match=r"normalize=ascii .* would delete .*a.tsv \(line 1"):
        prepare(*data, "normalize=ascii")


@pytest.mark.quick
def test_held_out_sentences_are_never_trained_on():
    dice = random.Random(0)
    pairs = [(f"Source {dice.randrange(400)}", f"Cible {dice.randrange(400)}") for _ in range(800)]
    data = prepare(
        f"data.train={write_tsv('a.tsv', pairs)}", "data.dev_size=20", "data.test_size=30"
    )
    test, report = store.read_split(data.folder, "test"), data.report
    sets = [
        {side for pair in part for side in pair} for part in (training_text(data), data.dev, test)
    ]
    assert (len(data.dev), len(test)) == (20, 30)
    assert sum(map(len, sets)) == len(set.union(*sets))
    assert set(training_text(data)) <= set(pairs)
    assert report.read == report.kept + sum(report.dropped.values()) + 50


def test_the_test_set_is_untouched_and_the_same_whatever_the_settings():
    pairs = [(source, target.replace(" ", "\u00a0", 1)) for source, target in SAMPLE[:300]]
    write_tsv("a.tsv", pairs)
    test = store.read_split(prepare("data.train=a.tsv").folder, "test")
    other = prepare(
        "data.train=a.tsv", "seed=9", "max_length=7", "tokenizer=word", "data.reverse=true"
    )
    assert set(test) <= set(pairs)
    assert store.read_split(other.folder, "test") == [pair[::-1] for pair in test]
    assert other.train.lengths.max() == 7


def test_the_vocabulary_comes_from_training_alone_with_target_tokens_first():
    write_tsv("held.tsv", [("Zürich ☃", "Zürich ☃ !")])
    data = prepare(f"data.train={write_tsv('a.tsv', SAMPLE[:300])}", "data.dev=held.tsv")
    lang = data.vocabulary.lang
    assert "☃" not in lang.word2int
    assert lang.decode(lang.encode("Zürich ☃")) == "Zürich ☃"
    assert data.report.vocabulary.dev_coverage["source"] < 0.8
    targets = {int(token) for n in range(len(data.train)) for token in data.train[n][1]}
    assert targets | {0, 2, 3} == set(range(data.vocabulary.n_outputs))


def test_the_cache_serves_the_same_data_and_never_stale_data(monkeypatch):
    write_tsv("a.tsv", SAMPLE[:100])
    first = prepare("data.train=a.tsv")
    with monkeypatch.context() as patch:
        patch.setattr(preparation, "CleanedPairs", None)
        assert prepare("data.train=a.tsv", "train.lr=0.1", "seed=2").folder == first.folder
    Path("a.tsv").write_bytes(Path("a.tsv").read_bytes().replace(b"the", b"thy"))
    assert "thy" in str(training_text(prepare("data.train=a.tsv")))


@pytest.mark.parametrize("damage", ["delete", "empty", "change"])
def test_a_damaged_cache_is_rebuilt(damage):
    folder = prepare(f"data.train={write_tsv('a.tsv', SAMPLE[:100])}").folder
    whole = {path: path.read_bytes() for path in folder.iterdir()}
    for path in whole.keys() - {folder / storage.CHECKSUMS}:
        path.unlink()
        if damage != "delete":
            path.write_bytes(b"" if damage == "empty" else whole[path][:-3] + b"\1\0\n")
        prepare("data.train=a.tsv")
        assert {path: path.read_bytes() for path in folder.iterdir()} == whole


def test_filter_pairs_keeps_what_training_keeps():
    write_tsv("held.tsv", [("Held out.", "Mis de côté.")])
    sets = [
        f"data.train={write_tsv('a.tsv', SAMPLE[:300])}",
        "data.dev=held.tsv",
        "data.test=held.tsv",
    ]
    data = prepare(*sets, "max_length=9")
    kept = filter_pairs(SAMPLE[:300], 9, encode=data.vocabulary.encode)
    assert training_text(data) == kept
    assert kept.dropped == data.report.dropped and 0 < len(kept) < 300


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("damage", ["one line lost", "a block lost", "shuffled"])
def test_sides_that_slip_stop_the_command_near_the_line(cli, damage, as_table):
    sources, targets = map(list, zip(*SAMPLE[:700], strict=True))
    if damage == "shuffled":
        targets[300:] = random.Random(0).sample(targets[300:], 400)
    else:
        count = 1 if damage == "one line lost" else 30
        targets = targets[:300] + targets[300 + count :] + targets[:count]
    if as_table:
        write_tsv("a", zip(sources, targets, strict=True))
    else:
        write_tsv("a.en", zip(sources))
        write_tsv("a.fr", zip(targets))
    words = ["prepare", "data.train=a", "data.source=en", "data.target=fr"]
    assert abs(int(re.search(r"about line (\d+)", cli(*words, code=2).err)[1]) - 300) < 20
    cli(*words, "data.check_alignment=false")


@pytest.mark.parametrize("order", [1, -1])
def test_a_small_file_may_be_out_of_line_from_its_start(order):
    lengths = ([len(a) for a, _ in SAMPLE[:50]], [len(b) for _, b in SAMPLE[1:51]])
    assert find_slips(*lengths[::order])[0][0] < 10


def test_short_labels_whose_lengths_do_not_correlate_have_not_slipped():
    lengths = np.random.default_rng(0).integers(2, 15, size=(2, 20_000)).tolist()
    assert not find_slips(*lengths)


def test_a_file_sorted_by_length_is_not_taken_for_one_that_slipped():
    lengths = np.array(sorted((len(source), n, len(t)) for n, (source, t) in enumerate(SAMPLE)))
    assert not find_slips(lengths[:, 0].tolist(), lengths[:, 2].tolist())


def test_prepare_reports_without_torch():
    code = "import sys, seq2seq.cli.main as m; m.main(); assert 'torch' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", code, "prepare", "format=json"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["read"] == len(SAMPLE)


def test_a_corpus_with_subword_marks_gets_a_warning(cli):
    write_tsv(
        "a.tsv", [(a, b.replace("ai", "ai@@ ").replace("es", "e@@ s")) for a, b in SAMPLE[:200]]
    )
    err = cli("prepare", "data.train=a.tsv", "data.source=en", "data.target=fr").err
    assert "@@" in err and "fr training text" in err and "en training text" not in err


def test_the_sample_never_changes_because_runs_on_it_must_resume():
    checksum = hashlib.sha256((ROOT / "data/sample.tsv").read_bytes()).hexdigest()
    assert checksum == "5d28254b41eef1398e4d8d652083c6d5b74e6e14053f545c8ef9fdf8feee59db"


def test_a_named_set_asked_for_backwards_leaves_the_users_files_as_given():
    write_tsv("t.fr", [("Bonjour.",)])
    write_tsv("t.en", [("Hello.",)])
    data = prepare("data=sample", "data.source=fr", "data.target=en", "data.test=[t.fr,t.en]")
    assert store.read_split(data.folder, "test") == [("Bonjour.", "Hello.")]
    assert data.vocabulary.source == "fr" and data.dev[0][::-1] in SAMPLE


def test_a_folders_dev_and_test_files_are_used_as_such():
    Path("corpus/training_data").mkdir(parents=True)
    for name, pairs in {
        "train": SAMPLE[:50],
        "valid": SAMPLE[50:53],
        "test": SAMPLE[53:57],
    }.items():
        write_tsv(f"corpus/training_data/{name}.tsv", pairs)
    data = prepare("data.train=corpus")
    assert (training_text(data), data.dev) == (SAMPLE[:50], SAMPLE[50:53])


@pytest.mark.parametrize("name", downloads.DATA_SETS)
def test_each_named_data_set_is_read_in_the_form_that_it_is_published_in(name, monkeypatch):
    def stand_in(data_set, file, checksum):
        if file.endswith(".zip"):
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("_about.txt", "About")
                archive.write(write_tsv("fra.txt", SAMPLE[:99]))
        else:
            side = f".{data_set.languages[1]}" in file
            lines = [pair[side] for pair in SAMPLE[:99] if ("?" in pair[0]) != ("train" in file)]
            text = "\n".join(lines).encode()
            Path(file).write_bytes(gzip.compress(text) if file.endswith(".gz") else text)
        return Path(file).absolute()

    monkeypatch.setattr(downloads, "_fetch_file", stand_in)
    data = prepare(f"data={name}", "data.reverse=true")
    assert {pair[::-1] for pair in training_text(data) + data.dev} <= set(SAMPLE)


@pytest.mark.parametrize("tokenizer", ["subword", "word", "char"])
def test_stored_ids_and_counts_are_those_of_the_plain_encoder(tokenizer):
    pairs = [*SAMPLE[:200], ('"A ▁ (b)?"', "語 é ! c'est")]
    write_tsv("a.tsv", pairs)
    write_tsv("held.tsv", SAMPLE[300:303])
    sets = ["data.train=a.tsv", "data.dev=held.tsv", "data.test=held.tsv", "max_length=200"]
    data = prepare(*sets, f"tokenizer={tokenizer}", "tokenizer.min_count=1")
    lang = data.vocabulary.lang
    stored = [side.tolist() for n in range(len(data.train)) for side in data.train[n]]
    assert stored == [lang.encode(side) for pair in pairs for side in pair]
    tokens = [token for pair in pairs for side in pair for token in lang.tokenizer.split(side)]
    assert +Counter(lang.word2count) == Counter(tokens)
