"""Showing progress while a test set is translated."""

import re

from support import SAMPLE

from seq2seq.extras.reports import progress


def test_a_long_translation_shows_its_progress_and_keeps_its_order(translator, monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    sources = ["", *(source for source, _ in SAMPLE[:1500])]
    translations = progress.translate_with_progress(translator, sources, "Translating", beam_size=8)
    assert translations == translator.translate(sources, beam_size=8)
    shares = [int(share) for share in re.findall(r"Translating: (\d+)%, [\d:]+ left", caplog.text)]
    assert len(shares) > 1 and shares == sorted(set(shares))
