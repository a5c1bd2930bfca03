"""`seq2seq translate` and `seq2seq score`."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
from corpus_files import write
from support import SAMPLE, start, write_tsv


def test_translate_gives_a_line_for_each_line_in_any_encoding(cli, trained, translator):
    lines = ["Paul is sad.", "", "  ", "Marie\u2028is\rhappy.", "Où is\tmy hat?"]
    expected = "".join(f"{text}\n" for text in translator.translate(lines))
    assert expected.count("\n") == 5 and "\n\n  \n" in expected and "\t" in expected
    for encoding in ("utf-8", "utf-16"):
        assert (
            cli("translate", f"run={trained}", stdin="\r\n".join(lines).encode(encoding)).out
            == expected
        )
    Path("in.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    cli("translate", f"run={trained}", "input=in.gz", "output=out/é.txt")
    assert Path("out/é.txt").read_bytes() == expected.encode()


def test_translate_loses_no_file(cli, trained):
    Path("in").write_bytes("é è\n".encode() + b"\xff\n")
    Path("out").write_text("earlier work")
    assert (
        "would be lost" in cli("translate", f"run={trained}", "input=in", "output=in", code=2).err
    )
    assert "line 2" in cli("translate", f"run={trained}", "input=in", "output=out", code=2).err
    assert Path("out").read_text() == "earlier work"


def test_translate_answers_at_once_in_utf8_and_ends_quietly_on_a_closed_pipe(trained):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start("translate", f"run={trained}", env=os.environ | ascii_locale, bufsize=0) as process:
        process.stdin.write(b"Paul is tired.\n")
        assert process.stdout.readline().decode() == "Paul est fatigué.\n"
        process.stdout.close()
        process.stdin.write(b"Paul is sad.\n")
        assert (process.wait(timeout=60), process.stderr.read()) == (0, b"")


def test_json_lines_and_scores_agree_with_python(cli, trained, translator):
    shutil.copytree(trained, "runs/only")
    done = cli(
        "translate", "search.n_best=3", "format=jsonl", "alignments=true", stdin=b"Paul is sad.\n"
    )
    assert "Using the newest run, runs/only" in done.err
    expected = translator.n_best(["Paul is sad."], 3)[0]
    assert [(t["text"], t["score"]) for t in json.loads(done.out)["n_best"]] == [
        (t.text, t.score) for t in expected
    ]
    pairs = write_tsv("pairs.tsv", SAMPLE[:3])
    for out in (cli("score", "input=pairs.tsv").out, cli("score", stdin=pairs.read_bytes()).out):
        assert list(map(float, out.split())) == pytest.approx(
            translator.score(SAMPLE[:3]), abs=1e-4
        )


def test_score_gives_a_line_for_each_line(cli, trained):
    content = "I am sad.\tJe suis triste.\n\n\t\nPaul is sad.\tPaul est triste.\n\n"
    piped = cli("score", f"run={trained}", stdin=content.encode()).out.split()
    assert [line == "nan" for line in piped] == [False, True, True, False, True]
    write("a.tsv", f"en\tfr\n{content}")
    assert cli("score", f"run={trained}", "input=a.tsv").out.split() == ["nan", *piped]
