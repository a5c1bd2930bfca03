"""Finding how runs differ: in the settings that the user gave, and in what changed with them."""

import hashlib
from dataclasses import dataclass
from typing import Any

from seq2seq import migrations, storage
from seq2seq.corpus.report import DataReport
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import PATH_KEYS
from seq2seq.translation.model_folder import WEIGHTS

PAIRS = "pairs kept"
PARAMETERS = "parameters"
# When a name would need too many keys, a setting is named after its first run, under this key.
LIKE = "setting of"
_MAX_NAME_KEYS = 3
_CODE = "code"
_DATA = "data checksum"
_IGNORED_KEYS = ("run", "format")


@dataclass
class Traits:
    """How one run differs from the other runs of a comparison."""

    settings: dict[str, Any]  # the settings that vary between the runs, including the seed
    name: dict[str, Any]  # the values that identify its setting; all its seeds share them
    facts: dict[str, Any]  # automatically chosen settings, and measurements such as the steps


def traits_of(runs: list[Run]) -> dict[Run, Traits]:
    """Return the traits of each of `runs`."""
    configs = [flatten(run.config()) for run in runs]
    facts = [_facts(run) for run in runs]
    keys = [key for key in differing(configs) if key not in _IGNORED_KEYS]
    causes = [key for key in keys if key != "seed"]
    if _DATA not in differing(facts):  # The data is identical, so its paths do not matter.
        causes = [key for key in causes if not (key in PATH_KEYS and key.startswith("data."))]
    requests = [flatten(run.requested()) for run in runs]
    given = [key for key in causes if any(request[key] is not None for request in requests)]
    automatic = [key for key in causes if key not in given]

    values = [config | measured for config, measured in zip(configs, facts, strict=True)]
    name_keys = given
    for key in (_CODE, _DATA, *automatic):
        if _count_distinct(values, [*name_keys, key]) > _count_distinct(values, name_keys):
            name_keys = [*name_keys, key]
    names = [{key: run_values[key] for key in name_keys} for run_values in values]
    others = [key for key in automatic if key not in name_keys]
    if len(name_keys) > max(_MAX_NAME_KEYS, _count_distinct(values, name_keys)):
        names = [{LIKE: str(runs[names.index(name)].path)} for name in names]
        others = causes
    return {
        run: Traits(
            settings={key: run_values[key] for key in keys},
            name=name,
            facts={key: run_values[key] for key in (*others, *measured) if key not in name},
        )
        for run, name, run_values, measured in zip(runs, names, values, facts, strict=True)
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
            facts[PARAMETERS] = migrations.parameter_count(scores["training"], run.model / WEIGHTS)
            facts["steps"] = scores["training"]["step"]
            facts["epochs"] = round(scores["training"]["epochs"], 1)
        facts |= flatten(scores["tuned_search"], "tuned search.")
    facts[_DATA] = hashlib.sha256(checksums.encode()).hexdigest()[:8]
    for key in (_CODE, "torch", "hardware"):  # These can change when a run is resumed.
        facts[key] = " then ".join(dict.fromkeys(start[key] for start in run.starts())) or None
    return facts
