"""What tells runs apart: the settings that were given, and all else that changed with them."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

from safetensors import SafetensorError, safe_open

from seq2seq import storage
from seq2seq.corpus.report import DataReport
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import PATH_KEYS
from seq2seq.translation.model_folder import WEIGHTS

PAIRS = "pairs kept"
PARAMETERS = "parameters"
LIKE = "setting of"  # names a setting after its first run, where its values would be too many
_MOST_KEYS = 3
_CODE = "code"
_DATA = "data checksum"
_WITHOUT_EFFECT = ("run", "format")


@dataclass
class Traits:
    """One run, as it differs from the others of a comparison."""

    settings: dict[str, Any]  # whose values are not the same in all runs, the seed included
    name: dict[str, Any]  # enough to tell its setting from the others; equal for all its seeds
    facts: dict[str, Any]  # the fitted settings, and what was measured or recorded


def traits_of(runs: list[Run]) -> dict[Run, Traits]:
    """Return the traits of each of `runs`."""
    configs = [flatten(run.config()) for run in runs]
    facts = [_facts(run) for run in runs]
    keys = [key for key in differing(configs) if key not in _WITHOUT_EFFECT]
    causes = [key for key in keys if key != "seed"]
    if _DATA not in differing(facts):  # the same files, wherever they lay
        causes = [key for key in causes if not (key in PATH_KEYS and key.startswith("data."))]
    requests = [flatten(run.requested()) for run in runs]
    given = [key for key in causes if any(own[key] is not None for own in requests)]
    fitted = [key for key in causes if key not in given]

    values = [config | own for config, own in zip(configs, facts, strict=True)]
    naming = given
    for key in (_CODE, _DATA, *fitted):
        if _count_distinct(values, [*naming, key]) > _count_distinct(values, naming):
            naming = [*naming, key]
    names = [{key: own[key] for key in naming} for own in values]
    others = [key for key in fitted if key not in naming]
    if len(naming) > max(_MOST_KEYS, _count_distinct(values, naming)):
        names = [{LIKE: str(runs[names.index(name)].path)} for name in names]
        others = causes
    return {
        run: Traits(
            settings={key: own[key] for key in keys},
            name=name,
            facts={key: own[key] for key in (*others, *measured) if key not in name},
        )
        for run, name, own, measured in zip(runs, names, values, facts, strict=True)
    }


def differing(rows: list[dict[str, Any]]) -> list[str]:
    """Return the keys whose values are not the same in all `rows`. A missing value is None."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if _count_distinct(rows, [key]) > 1]


def _count_distinct(rows: list[dict[str, Any]], keys: list[str]) -> int:
    return len({repr([row.get(key) for key in keys]) for row in rows})


def _facts(run: Run) -> dict[str, Any]:
    data = DataReport.load(run.data)
    checksums = repr([(file["role"], file["sha256"]) for file in data.files])
    facts: dict[str, Any] = {
        PAIRS: data.kept,
        "vocabulary": data.vocabulary.size,
    }
    if run.scores.is_file():
        scores = run.read_scores()
        with storage.reading_stored(run.scores):
            facts[PARAMETERS] = scores["training"].get("parameters") or _stored_weights(run)
            facts["steps"] = scores["training"]["step"]
            facts["epochs"] = round(scores["training"]["epochs"], 1)
        facts |= flatten(scores["tuned_search"], "tuned search.")
    facts[_DATA] = hashlib.sha256(checksums.encode()).hexdigest()[:8]
    for key in (_CODE, "torch", "hardware"):  # a run may have been resumed with others
        facts[key] = " then ".join(dict.fromkeys(start[key] for start in run.starts())) or None
    return facts


def _stored_weights(run: Run) -> int | None:
    """Releases before 0.3 did not record the parameters, but stored nothing else with them."""
    path = run.model / WEIGHTS
    if not path.is_file():
        return None
    with storage.reading_stored(path):
        try:
            with safe_open(path, "numpy") as file:
                names = file.keys()
                return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
        except SafetensorError as error:
            raise ValueError(error) from error
