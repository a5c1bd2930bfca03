import hashlib

from support import ROOT


def test_the_sample_never_changes_because_runs_on_it_must_resume():
    checksum = hashlib.sha256((ROOT / "data/sample.tsv").read_bytes()).hexdigest()
    assert checksum == "5d28254b41eef1398e4d8d652083c6d5b74e6e14053f545c8ef9fdf8feee59db"
