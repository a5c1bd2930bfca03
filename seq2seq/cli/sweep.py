"""`seq2seq train -m`: Hydra's own multirun, so its sweepers and launchers work."""

import logging
import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from seq2seq import runs, storage
from seq2seq.errors import ConfigError, Seq2SeqError, StorageError, TrainingError
from seq2seq.evaluation import comparison
from seq2seq.settings import composition
from seq2seq.settings.checking import updated
from seq2seq.settings.overrides import Arguments, key_of, literal
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)

_FAILURES = "failures"


def run(arguments: Arguments) -> None:
    composition.check_keys(arguments.overrides, arguments.config_dir)
    folder = _folder(arguments)
    swept = [text for text in arguments.overrides if key_of(text) != "run"]
    _check_values(swept, arguments.config_dir)
    storage.remove(folder / _FAILURES)
    own = [f"hydra.sweep.dir={literal(folder)}", *composition.search_path(arguments.config_dir)]
    # Hydra's entry point takes its words from sys.argv, and hides errors unless told not to.
    sys.argv = ["seq2seq", "--multirun", *own, *swept]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with composition.as_config_errors():
            hydra.main(str(composition.CONFIGS), "config", version_base="1.3")(train_one)()
    except KeyboardInterrupt:
        log.info(f"To go on with the whole sweep, repeat the command with run={folder}")
        raise
    if finished := runs.runs_in(folder):
        print(comparison.as_text(comparison.compare(finished[::-1], test=False)))
        log.info(f"For test scores and significance: seq2seq compare {folder}")
    if failures := sorted((folder / _FAILURES).glob("*.txt")):
        reasons = "\n".join(f"{path.stem}: {storage.read_lines(path)[0]}" for path in failures)
        raise TrainingError(f"{len(failures)} of the runs in {folder} failed.\n{reasons}")


def train_one(composed: DictConfig) -> float:
    """One job of a sweep. Returns its dev BLEU, or 0 if it failed, so that the others go on."""
    from seq2seq.training.train import train

    job = HydraConfig.get()
    folder, overrides = Path(job.sweep.dir) / job.sweep.subdir, list(job.overrides.task)
    log.info(f"\n{folder}: {' '.join(overrides)}")
    try:
        request = composition.to_request(composed, overrides)
        result = train(Request(updated(request.config, {"run": str(folder)}), request.given))
    except Exception as error:
        log.warning(f"{folder} failed: {error}", exc_info=not isinstance(error, Seq2SeqError))
        reason = f"{' '.join(overrides)}: {error}"
        storage.write_lines(Path(job.sweep.dir) / _FAILURES / f"{folder.name}.txt", [reason])
        return 0.0
    return result.dev_bleu if result else 0.0


def _folder(arguments: Arguments) -> Path:
    chosen = [text for text in arguments.overrides if key_of(text) == "run"]
    path = composition.compose_request(chosen).config.run
    if path is not None and not isinstance(path, str):
        raise ConfigError("A sweep takes one run= folder, and puts its runs inside it.")
    folder = Path(path) if path else runs.new_folder("sweep_")
    is_ours = (folder / "multirun.yaml").is_file() or runs.Run(folder / "0").exists
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise StorageError(f"{folder} exists and is not a sweep. Give run= a new or empty folder.")
    return folder


def _check_values(overrides: list[str], config_dir: str | None) -> None:
    """Fail on a bad value now, not hours into the sweep."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    with composition.as_config_errors():
        parsed = OverridesParser.create().parse_overrides(overrides)
    for item in parsed:
        key = item.get_key_element()
        if (
            key.lstrip("+").startswith("hydra")
            or item.is_interval_sweep()
            or "${" in str(item.input_line)
        ):
            continue
        values = (
            item.sweep_string_iterator()
            if item.is_sweep_override()
            else [item.get_value_element_as_str()]
        )
        for value in list(values)[:20] if "glob(" not in str(item.input_line) else ():
            composition.compose_request([f"{key}={value}"], config_dir)
