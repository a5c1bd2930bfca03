"""What someone else needs to repeat a run: a record of it, and checks against that record.

Every command that takes `--config` uses this module, so it must not import torch.
"""

import hashlib
import logging
import os
import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

from seq2seq import __version__, runs, storage
from seq2seq.corpus.report import DataReport
from seq2seq.errors import DataError
from seq2seq.readers.files import digest, files_at
from seq2seq.runs import Run
from seq2seq.settings.checking import literal
from seq2seq.settings.schema import PATH_KEYS, Config, Request
from seq2seq.translation.model_folder import WEIGHTS, find_model

log = logging.getLogger(__name__)

_INPUT_KEYS = [key for key in PATH_KEYS if "." in key and key != "evaluate.hypotheses"]
_MAX_PARENT_FOLDERS = 3  # from runs/sweep/0 to the folder that holds runs/

Checksums = dict[str, str]  # maps a file's path, which may lead into an archive, to its SHA-256


@cache
def source_hash() -> str:
    """Return a hash of the package's source code. Windows line endings give the same hash.

    The result is cached, because later edits to the files do not affect the running process.
    """
    package = Path(__file__).resolve().parent.parent
    checksum = hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        if all(part.isidentifier() for part in name.removesuffix(".py").split("/")):
            checksum.update(name.encode() + (package / name).read_bytes().replace(b"\r\n", b"\n"))
    return checksum.hexdigest()[:12]


def record_start(run: Run, config: Config, request: Request, hardware: str) -> None:
    """Record the command, versions, `hardware` and input files with which `run` now starts."""
    earlier = run.starts()
    start = {
        "command": f"seq2seq train {request.command}".rstrip(),
        "seq2seq": __version__,
        "code": source_hash(),
        "torch": version("torch"),
        "python": platform.python_version(),
        "hardware": f"{hardware}, {platform.system()} {platform.machine()}",
        "files": earlier[0]["files"] if earlier else _files_read(config, DataReport.load(run.data)),
    }
    run.add_start(start, config)


def _files_read(config: Config, data: DataReport) -> Checksums:
    """Return the checksums of the corpus files, and of any inherited model or vocabulary."""
    files = {file["file"]: file["sha256"] for file in data.files}
    for name, part in (
        (config.train.init_from, WEIGHTS),
        (config.tokenizer.model, "vocabulary.txt"),
    ):
        if name and (path := Path(name)).exists():
            file = path if path.is_file() else find_model(path) / part
            files[str(file)] = digest(file)
    return files


def locate_files(path: Path, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Find on this machine the files that the config file at `path` names in its `values`.

    Returns the values of the settings that are paths, and for each of those paths the checksums
    that the file's run recorded there.
    """
    recorded = _recorded_files(path)
    expected = {}

    def locate(value: Any) -> Any:
        if isinstance(value, list):
            return [locate(item) for item in value]
        if not isinstance(value, str) or not value.strip() or "${" in value:
            return value
        checksums = _files_under(value, recorded)
        found = _best_place(value, path.absolute().parent, checksums)
        if checksums:
            expected[str(found.absolute())] = sorted(set(checksums.values()))
        if found == storage.expanded(value):
            return value
        log.info(f"Using {found} for {value}")
        return literal(found)

    return {key: locate(values[key]) for key in _INPUT_KEYS if key in values}, expected


def _recorded_files(path: Path) -> Checksums:
    if record := runs.record_in(path):
        return record["files"]
    run = Run(path.parent)
    if path.name == "config.yaml" and run.exists and run.data.is_dir():  # a run without a record
        return {file["file"]: file["sha256"] for file in DataReport.load(run.data).files}
    return {}


def _files_under(location: str, files: Checksums) -> Checksums:
    """Select the `files` that `location` names: as a file, as a folder, or as a prefix of names.

    The keys of the result are the parts of their paths that follow `location`.
    """
    if location in files:
        return {"": files[location]}
    suffixes = {
        name.removeprefix(location): files[name] for name in files if name.startswith(location)
    }
    suffixes = {suffix.replace("\\", "/"): checksum for suffix, checksum in suffixes.items()}
    inside = {suffix: checksum for suffix, checksum in suffixes.items() if suffix.startswith("/")}
    return inside or {
        suffix: checksum for suffix, checksum in suffixes.items() if "/" not in suffix
    }


def _best_place(location: str, folder: Path, checksums: Checksums) -> Path:
    """Return the path on this machine for a `location` that a config file in `folder` names.

    The first choice is a place whose files have the recorded `checksums`, and the second is one
    that exists. Otherwise `location` is returned unchanged.
    """
    places = list(dict.fromkeys(_places(location, folder, widely=bool(checksums))))
    if not checksums:
        existing = (place for place in places if os.path.exists(place) or files_at(place))  # noqa: PTH110
        return next(existing, places[0])
    files = {
        place: [_containing_file(Path(f"{place}{suffix}")) for suffix in checksums]
        for place in places
    }
    present = [place for place in places if any(files[place])]
    if len(present) > 1:
        for place in present:
            if [file and digest(file) for file in files[place]] == list(checksums.values()):
                return place
    if not present:
        name = PureWindowsPath(location).name
        log.warning(f"{location} is not on this machine. To use it, put {name} in {folder}.")
    return (present or places)[0]


def _places(location: str, folder: Path, widely: bool) -> Iterator[Path]:
    """Yield the paths at which to look for `location`, starting with `location` itself.

    A relative path is also looked for in `folder`. With `widely`, every trailing part of the path
    is looked for in `folder`, in the folders above it and in the working directory.
    """
    given = storage.expanded(location)
    yield given
    path = PureWindowsPath(location)  # it takes both kinds of slash
    parts = path.parts[bool(path.anchor) :]
    if not widely and not path.anchor:
        yield folder / given
    elif widely:
        for base in (folder, *folder.parents[:_MAX_PARENT_FOLDERS], Path.cwd()):
            for start in range(len(parts)):
                if (place := base.joinpath(*parts[start:])) not in runs.stored_paths(base):
                    yield place


def _containing_file(path: Path) -> Path | None:
    """Return the file at `path`, or the archive that `path` leads into, if either exists."""
    return next(filter(os.path.isfile, (path, *path.parents)), None)


def check_against_record(request: Request, config: Config, data: DataReport) -> None:
    """Stop if `data` is not what the `--config` of `request` recorded. Warn if the code is not.

    `config` has the settings that the data was prepared with.
    """
    if request.config_file is None:
        return
    files = _files_read(config, data)
    for location, expected in request.checksums.items():
        found = set(_files_under(location, files).values())
        if found and found != set(expected):
            raise DataError(
                f"{location} is not what the run of {request.config_file} was trained or tested "
                "on: its checksum differs. To repeat that run, get its files. To train on these, "
                "name them on the command line, as in data.train=PATH."
            )
    record = runs.record_in(request.config_file)
    now = {"seq2seq": __version__, "code": source_hash(), "torch": version("torch")}
    if record and (changed := [key for key in now if record[key] != now[key]]):
        listing = "; ".join(f"{key} was {record[key]}, and is {now[key]}" for key in changed)
        log.warning(
            f"The run of {request.config_file} was made with other code, so this one may give "
            f"other results: {listing}."
        )
