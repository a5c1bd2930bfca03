import json
import random
import re
import subprocess
import sys

import pytest
from support import SAMPLE, write_tsv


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


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("damage", ["one line lost", "a block lost", "shuffled"])
def test_misaligned_sides_stop_the_command_near_the_line(cli, damage, as_table):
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
