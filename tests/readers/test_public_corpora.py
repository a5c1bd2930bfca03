"""Real files that other people made. They are not in the repository, so these tests may skip."""

import pytest
from corpus_files import (
    read_all,
)
from support import ROOT

from seq2seq import read_pairs


@pytest.mark.parametrize(
    ("name", "target", "count"),
    [("fra-eng.zip", "fr", 167_130), ("data.zip", "fr", 135_842), ("cmn-eng.zip", "zh", 22_075)],
)
def test_tatoeba_zips_as_they_are(name, target, count):
    path = ROOT.parent / "shared/corpora/tatoeba" / name
    if not path.exists():
        pytest.skip(f"needs the real {name}")
    assert sum(1 for _ in read_pairs(path, "en", target)) == count


@pytest.mark.parametrize(
    ("name", "source", "target", "pairs", "empty", "others"),
    [
        ("pontoon-focus-android-ca.tmx", "en", "ca", 329, 0, 0),
        ("trados-status.tmx", "en", "de", 14, 0, 0),
        ("angular-algorea.fr.xlf", "en", "fr", 692, 74, 0),
        ("memoq-bilingual.mqxliff", "nl", "en", 0, 27, 0),
        ("spotcheck-en-es419.xlf", "en", "es", 0, 237, 0),
        ("be-legacy-charset.po", "en", "be", 885, 56, 88),
        ("newstest2017-enfi", "en", "fi", 3002, 0, 0),
        ("wmttest2022.en-liv.all.xml", "en", "liv", 420, 0, 2100),
        ("validation-00000-of-00001.parquet", "en", "hi", 520, 0, 0),
        ("test-2013-en-vi.tgz", "en", "vi", 1268, 0, 0),
    ],
)
def test_every_row_of_a_public_file_is_counted(name, source, target, pairs, empty, others):
    folder = ROOT.parent / "shared/public-files"
    if not list(folder.glob(f"{name}*")):
        pytest.skip(f"needs the real {name}")
    rows, reading = read_all(folder / name, source, target)
    assert sum(map(all, rows)) == pairs
    assert len(rows) == pairs + empty
    assert reading.passed_over.total() == others
