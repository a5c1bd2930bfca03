"""What earlier releases did not store is converted or computed when a run is opened."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from safetensors.numpy import load_file
from support import ROOT

import seq2seq
from seq2seq.runs import Run


@pytest.mark.parametrize("release", ["format-1-workbook", "format-2-back-translating"])
def test_an_earlier_releases_run_gets_the_table_from_its_corpus(cli, release, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    shutil.copytree(ROOT / "tests/released" / release, "old")
    done = cli("evaluate", "run=old/run")
    assert "no table of known words" in done.out and "is gone" in done.err

    # As on the machine that trained it.
    config, report = Path("old/run/config.yaml"), Path("old/run/data/report.json")
    folder = str(Path(json.loads(report.read_text("utf-8"))["files"][0]["file"]).parent)
    for path in (config, report):
        path.write_text(path.read_text("utf-8").replace(folder, Path("old").absolute().as_posix()))
    first, second = (cli("evaluate", "run=old/run", "format=json") for _ in range(2))
    assert sum(band["words"] for band in json.loads(first.out)["known_words"]["by_count"]) > 10
    assert first.out == second.out and "Preparing" in first.err and "Preparing" not in second.err


def test_the_report_on_a_run_without_the_newer_figures_computes_them(cli, run_copy):
    page = cli("report", run_copy, "output=-").out
    scores = json.loads((run_copy / "scores.json").read_text("utf-8"))
    older = {k: v for k, v in scores.items() if k not in ("known_words", "copying", "length_ratio")}
    (run_copy / "scores.json").write_text(json.dumps(older))
    assert cli("report", run_copy, "output=-").out == page and "Length ratio" in page


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes")


@posix_only
def test_an_older_run_of_a_private_corpus_becomes_private_as_it_gets_its_pairs():
    shutil.copytree(ROOT / "tests/released/format-2-fine-tuning", "old")
    Path("old/more.tsv").chmod(0o600)
    seq2seq.train("run=old/run", "data.train=old/more.tsv")
    assert not Path("old/run").stat().st_mode & 0o077


def test_a_run_that_froze_parts_by_their_old_names_gets_the_new_names():
    run = Run(shutil.copytree(ROOT / "tests/released/format-3-both-directions/run", Path("run")))
    old_names = ["tables", "decoder.widen", "decoder.narrow.weight", "encoder"]
    config = yaml.safe_load(Path("run/config.yaml").read_bytes())
    description = json.loads(Path("run/run.json").read_bytes())
    config["train"]["freeze"] = description["requested"]["train"]["freeze"] = old_names
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    Path("run/run.json").write_text(json.dumps(description))

    new_names = ["embeddings", "decoder.up_proj", "decoder.down_proj.weight", "encoder"]
    assert run.config().train.freeze == run.requested().train.freeze == new_names
    result = seq2seq.train("--config", "run/config.yaml", "train.max_steps=1", run="new")
    assert Run(result.run).config().train.freeze == new_names


def test_scores_without_the_dev_tokeniser_or_the_number_of_parameters_are_compared(run_copy):
    expected = seq2seq.compare(run_copy)
    scores = json.loads((run_copy / "scores.json").read_bytes())
    del scores["dev"]["tokenize"], scores["training"]["parameters"]
    (run_copy / "scores.json").write_text(json.dumps(scores))
    (row,) = seq2seq.compare(run_copy)["runs"]
    weights = load_file(run_copy / "model/weights.safetensors")
    assert row["facts"]["parameters"] == sum(array.size for array in weights.values())
    assert row["dev_bleu"] == expected["runs"][0]["dev_bleu"]
