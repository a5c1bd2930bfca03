import pytest
from support import SAMPLE, prepare_pairs

from seq2seq import storage


def test_the_cache_is_reused_unless_the_text_or_a_data_setting_changes(caplog):
    first = prepare_pairs(SAMPLE[:100])
    caplog.clear()
    assert prepare_pairs(SAMPLE[:100], "train.lr=0.1", "seed=2").folder == first.folder
    assert "Preparing the data" not in caplog.text
    assert prepare_pairs(SAMPLE[:100], "max_length=37").folder != first.folder
    assert "Preparing the data" in caplog.text
    assert prepare_pairs(SAMPLE[1:101]).folder != first.folder


@pytest.mark.parametrize("damage", ["delete", "empty", "change"])
def test_a_damaged_cache_is_rebuilt(damage):
    folder = prepare_pairs(SAMPLE[:100]).folder
    intact = {path: path.read_bytes() for path in folder.iterdir()}
    for path in intact.keys() - {folder / storage.CHECKSUMS}:
        path.unlink()
        if damage != "delete":
            path.write_bytes(b"" if damage == "empty" else intact[path][:-3] + b"\1\0\n")
        prepare_pairs(SAMPLE[:100])
        assert {path: path.read_bytes() for path in folder.iterdir()} == intact
