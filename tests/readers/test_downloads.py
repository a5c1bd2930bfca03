"""Downloading the named data sets, from a local server and from mirrors."""

import gzip
import hashlib
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import ROOT

from seq2seq import Seq2SeqError
from seq2seq.readers import downloads

CONTENT = b"one\tun\n" * 100


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.hits += 1
            self.send_response(host.first_statuses.pop() if host.first_statuses else host.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(host.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.hits, host.status, host.body = 0, 200, CONTENT
        host.first_statuses = []
        monkeypatch.setattr(downloads, "RETRY_DELAYS", (0, 0, 0))
        files = {"train": {"toy.tsv": hashlib.sha256(CONTENT).hexdigest()}}
        url = f"http://127.0.0.1:{host.server_port}/"
        data_set = downloads.DataSet("toy", url, files, ["en", "fr"])
        monkeypatch.setitem(downloads.DATA_SETS, "toy", data_set)
        monkeypatch.setenv("SEQ2SEQ_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield host
        host.shutdown()


def test_a_file_is_fetched_once_and_again_if_the_copy_is_damaged(server):
    (path,) = downloads.fetch("toy")["train"]
    downloads.fetch("toy")
    assert (path.read_bytes(), server.hits) == (CONTENT, 1)
    path.write_bytes(b"x")
    downloads.fetch("toy")
    assert (path.read_bytes(), server.hits) == (CONTENT, 2)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(404, CONTENT, "404"), (200, CONTENT[:99], "broke off"), (200, CONTENT.upper(), "checksum")],
    ids=["missing", "cut off", "wrong"],
)
def test_a_failed_download_explains_itself_and_leaves_nothing(server, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(
        Seq2SeqError, match=f"toy.tsv from http://127.0.0.1.*{cause}.*SEQ2SEQ_MIRROR"
    ):
        downloads.fetch("toy")
    assert not any(path.is_file() for path in Path("cache").rglob("*"))


def test_a_temporary_failure_is_retried_and_a_permanent_one_is_not(server):
    server.first_statuses = [404]
    with pytest.raises(Seq2SeqError, match="404"):
        downloads.fetch("toy")
    server.first_statuses = [503, 429]
    assert downloads.fetch("toy")["train"][0].read_bytes() == CONTENT
    assert server.hits == 4


def test_a_mirror_is_used_under_the_same_checksum(server, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_MIRROR", "my mirror")
    Path("my mirror/toy").mkdir(parents=True)
    Path("my mirror/toy/toy.tsv").write_bytes(b"other")
    with pytest.raises(Seq2SeqError, match="checksum"):
        downloads.fetch("toy")
    Path("my mirror/toy/toy.tsv").write_bytes(CONTENT)
    assert downloads.fetch("toy")["train"][0].read_bytes() == CONTENT
    assert server.hits == 0


def test_a_mirror_may_be_a_url(server, monkeypatch):
    published = downloads.DATA_SETS["toy"]
    monkeypatch.setenv("SEQ2SEQ_MIRROR", published.url)
    monkeypatch.setitem(downloads.DATA_SETS, "toy", replace(published, url="file:///missing/"))
    assert downloads.fetch("toy")["train"][0].read_bytes() == CONTENT


def test_each_data_set_in_the_config_group_has_its_address_and_checksums():
    names = {path.stem for path in ROOT.glob("configs/data/*.yaml")}
    assert names == {"sample", *downloads.DATA_SETS}
    for data_set in downloads.DATA_SETS.values():
        assert re.fullmatch("https://.*/", data_set.url) and "train" in data_set.splits
        for files in data_set.splits.values():
            assert all(re.fullmatch("[0-9a-f]{64}", checksum) for checksum in files.values())


def test_a_mirror_may_hold_a_file_gzipped(server, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_MIRROR", "mirror")
    Path("mirror/toy").mkdir(parents=True)
    Path("mirror/toy/toy.tsv.gz").write_bytes(gzip.compress(CONTENT)[:-9])
    with pytest.raises(Seq2SeqError, match=r"Cannot get toy\.tsv from .*toy\.tsv\.gz"):
        downloads.fetch("toy")
    Path("mirror/toy/toy.tsv.gz").write_bytes(gzip.compress(CONTENT))
    assert downloads.fetch("toy")["train"][0].read_bytes() == CONTENT
