"""The export job: prune a model, write its ONNX graphs, and check them against the original."""

import logging
import operator
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from seq2seq import storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.evaluation.metrics import MAIN_METRIC
from seq2seq.evaluation.scoring import Scorer, mean_scores, scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.exporting import card
from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.extras.exporting.privacy import make_shareable
from seq2seq.extras.exporting.quantization import quantize
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.jobs import migrations
from seq2seq.readers.evaluation_sets import read_test_set
from seq2seq.readers.sources import ModelInUse
from seq2seq.runs import Run, run_at
from seq2seq.settings.schema import Config, EvaluateConfig
from seq2seq.text.directions import Direction, choose_direction, select_directions
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)

# Ties between hypotheses can change a few translations. If a larger fraction of the dev set
# differs in fp32, the graphs are wrong.
_MAX_DIFFERENT_FRACTION = 0.02
_MAX_INT8_LOSS = 0.3  # A larger loss of BLEU gives a warning.


def export(path: Path, output: Path, config: Config) -> dict[str, Any]:
    """Export the run or model at `path`, and return the result of the check.

    Args:
        output: The new folder to write, or a new file whose name ends in `.zip`.
        config: The settings: the precision, the number of threads, and optionally a dev set and
            the languages of the directions to keep.
    """
    precision = "int8" if config.precision == "int8" else "fp32"
    _check_output(output)
    model = _in_chosen_directions(Model.load(path), config)
    run = run_at(path)
    vocabularies = model.description.vocabularies
    views = [run and run.in_direction(vocabulary.direction.name) for vocabulary in vocabularies]
    dev_sets = _dev_sets(views, config, vocabularies)
    shareable = list(map(migrations.shareable, vocabularies, views))
    make_shareable(model, shareable)
    if is_estimated := any(part.is_estimated for part in shareable):
        log.warning(
            f"{path} (or the model that it was fine-tuned from) does not record which words occur "
            "in only one training pair. They are estimated from its word counts, so words that "
            "only a dictionary taught may be lost."
        )
    settings = scoring_settings(run.config()) if run else config.evaluate
    with storage.writing(output), TemporaryDirectory() as temporary:
        folder, pruned = Path(temporary, "exported"), Path(temporary, "pruned")
        folder.mkdir()
        log.info(f"Exporting {path} in {precision}")
        model.save(pruned, model.network.state_dict())
        write_graphs(model.network, folder)
        if precision == "int8":
            quantize(folder, model.description)
        description = replace(model.description, exported=precision)
        description.write(folder)
        check = {}
        if dev_sets:
            paths = {"original": path, "pruned": pruned, "exported": folder}
            models = {
                k: Translator.load(p, "cpu", threads=config.threads) for k, p in paths.items()
            }
            check = _check_directions(models, dev_sets, settings, precision)
        card.write(folder, description, views[0] if len(views) == 1 else run, check, is_estimated)
        _write_output(folder, output)
    return {"output": str(output), "precision": precision, **check}


def _in_chosen_directions(model: Model, config: Config) -> Model:
    """Return `model` with only the directions that have the languages of `config`."""
    directions = model.description.directions
    if len(directions) == 1 and config.data.dev:  # the languages then only describe that file
        return model
    return model.restricted(select_directions(directions, *config.data.languages))


def _check_output(output: Path) -> None:
    with storage.writing(output):
        if output.exists() and (_is_zip(output) or not output.is_dir() or any(output.iterdir())):
            raise StorageError(f"{output} exists. Give output= a new folder, or a new .zip file.")
    storage.check_writable(output if _is_zip(output) else output / card.FILE_NAME)


def _is_zip(output: Path) -> bool:
    return output.suffix.lower() == ".zip"


def _dev_sets(
    runs: list[Run | None], config: Config, vocabularies: list[Vocabulary]
) -> dict[Direction, TestSet]:
    """Return a dev set for the direction of each of `vocabularies`, whose `runs` may have one."""
    directions = [vocabulary.direction for vocabulary in vocabularies]
    if config.data.dev:
        word_counts = Conventions.of(vocabularies[0]).source_words.folded_counts
        model = ModelInUse(vocabularies[0], word_counts)
        return {choose_direction(directions): read_test_set(config, model, "dev")}
    found = zip(directions, runs, strict=True)
    dev_sets = {d: TestSet.of_run(run, "dev") for d, run in found if run and run.data.is_dir()}
    if not dev_sets:
        log.warning(
            "A bare model has no dev set, so the export is not checked. Name one in data.dev=."
        )
    return dev_sets


def _check_directions(
    models: dict[str, Translator],
    dev_sets: dict[Direction, TestSet],
    settings: EvaluateConfig,
    precision: str,
) -> dict[str, Any]:
    """Check the export in each direction. With several, the scores are their means."""
    checks = {}
    for direction, dev in dev_sets.items():
        log.info(f"Checking it on {len(dev.references[0]):,} dev sentences, {direction}")
        directed = {name: model.direction(*direction) for name, model in models.items()}
        checks[direction.name] = _check(directed, dev, settings, precision)
    first, *others = parts = list(checks.values())
    if not others:
        return first
    totals = {key: sum(part[key] for part in parts) for key in ("sentences", "different")}
    means = {name: mean_scores([part[name] for part in parts]) for name in models}
    return {**totals, **means, "directions": checks}


def _check(
    models: dict[str, Translator], dev: TestSet, settings: EvaluateConfig, precision: str
) -> dict[str, Any]:
    """Score the original, pruned and exported `models` on `dev`, and check that they agree."""
    assert dev.sources is not None
    check: dict[str, Any] = {"sentences": len(dev.sources)}
    outputs = {}
    for name, translator in models.items():
        scorer = Scorer(settings, translator.target, translator.normal_form)
        output = translator.translate(dev.sources)
        check[name] = {m: scorer.measure(m, output, dev.references).score() for m in scorer.names}
        outputs[name] = output
    check["different"] = sum(map(operator.ne, outputs["original"], outputs["exported"]))
    changed_by_tracing = sum(map(operator.ne, outputs["pruned"], outputs["exported"]))
    if precision == "fp32" and changed_by_tracing > 1 + _MAX_DIFFERENT_FRACTION * len(dev.sources):
        raise ConfigError(
            f"The exported model translates {changed_by_tracing:,} of {len(dev.sources):,} dev "
            "sentences differently, so nothing was written. If you have changed the network, "
            "check that it takes the same path through its code for every input."
        )
    bleu_loss = check["pruned"][MAIN_METRIC] - check["exported"][MAIN_METRIC]
    if precision == "int8" and bleu_loss > _MAX_INT8_LOSS:
        log.warning(f"int8 loses {bleu_loss:.2f} BLEU on this dev set. precision=fp32 loses none.")
    return check


def _write_output(folder: Path, output: Path) -> None:
    with storage.replacing(output.resolve()) as scratch:
        if _is_zip(output):
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
                for file in sorted(folder.iterdir()):
                    archive.write(file, file.name)
            return
        scratch.mkdir()
        for file in folder.iterdir():
            (scratch / file.name).write_bytes(file.read_bytes())
        if output.is_dir():
            output.rmdir()  # The folder is empty. Windows cannot rename onto an existing one.
