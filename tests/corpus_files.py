"""Writing corpora in each format, and reading them back."""

import csv
import io
import json
import tarfile
import zipfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow
import pyarrow.parquet
from support import ROOT, SAMPLE

from seq2seq import normalize, read_pairs
from seq2seq.readers.inventory import Inventory
from seq2seq.readers.names import SPLITS
from seq2seq.readers.wanted import Wanted

INPUTS = ROOT / "tests/inputs"
PAIRS = SAMPLE[:30]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_all(path, source="en", target="fr"):
    """Return every row, also those with an empty side, and what the readers counted and decided."""
    inventory = Inventory(Wanted([source, target]))
    passed_over = Counter()
    rows = [row for bitext in inventory.find(path) for row in bitext.rows(passed_over)]
    found = SimpleNamespace(
        passed_over=passed_over, languages=inventory.wanted.codes, warnings=inventory.warnings()
    )
    return [(row.source, row.target) for row in rows], found


def splits_of(path):
    """Return the pairs of each split that a folder or archive has."""
    inventory = Inventory(Wanted(["en", "fr"]))
    splits = inventory.splits(path)
    found = {name: inventory.take(path, splits, name, name == "train") for name in SPLITS}
    return {
        name: [(row.source, row.target) for bitext in bitexts for row in bitext.rows(Counter())]
        for name, bitexts in found.items()
        if bitexts
    }


def read(path, source="en", target="fr", **options):
    return [tuple(map(normalize, pair)) for pair in read_pairs(path, source, target, **options)]


def as_table(pairs, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("en", "fr"), *pairs])
    return text.getvalue().encode()


def as_tmx(pairs):
    return memory(*({"en": escape(a), "fr": escape(b)} for a, b in pairs)).encode()


def as_workbook(pairs):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("English", "French"), *pairs]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"
    book.save(content)
    return content.getvalue()


def as_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(files, compression=""):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, Path):
                entry.type = tarfile.SYMTYPE
                entry.linkname = str(data)
                archive.addfile(entry)
            else:
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def as_sides(pairs):
    return {
        "x/train.en": as_lines(source for source, _ in pairs),
        "x/train.fr": as_lines(target for _, target in pairs),
    }


def as_json(value):
    return json.dumps(value, ensure_ascii=False, indent=1).encode()


def as_parquet(records):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), content)
    return content.getvalue()


def as_catalogue(pairs):
    catalogue = polib.POFile()
    catalogue.metadata = {"Language": "fr", "Content-Type": "text/plain; charset=UTF-8"}
    for number, (source, target) in enumerate(pairs):
        catalogue.append(polib.POEntry(msgctxt=f"{number:03}", msgid=source or " ", msgstr=target))
    return catalogue


def memory(*units, header=""):
    """Return a TMX file. Each unit maps language tags to segments, which may hold markup."""
    body = ""
    for unit in units:
        variants = (f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        body += f"<tu>{''.join(variants)}</tu>\n"
    return f"<tmx>{header}<body>\n{body}</body></tmx>"


def xliff(body, languages='source-language="en" target-language="fr"'):
    return f'<xliff version="1.2"><file {languages}><body>{body}</body></file></xliff>'


def as_xliff(pairs):
    unit = "<trans-unit><source>{}</source><target>{}</target></trans-unit>"
    return xliff("".join(unit.format(*map(escape, pair)) for pair in pairs)).encode()


def segments(texts):
    return "".join(f'<seg id="{n}">{escape(text)}</seg>\n' for n, text in enumerate(texts, 1))


def as_wmt_xml(pairs):
    sources, targets = map(segments, zip(*pairs, strict=True))
    document = f'<doc><src lang="en">{sources}</src><ref lang="fr">{targets}</ref></doc>'
    return f"<dataset>{document}</dataset>".encode()


def as_mteval(pairs):
    sources, targets = map(segments, zip(*pairs, strict=True))
    return (
        f'<mteval><srcset srclang="en"><doc docid="a">{sources}</doc></srcset>'
        f'<refset trglang="fr"><doc docid="a">{targets}</doc></refset></mteval>'
    ).encode()
