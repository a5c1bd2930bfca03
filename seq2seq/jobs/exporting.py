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
from seq2seq.evaluation.scoring import Scorer, scoring_settings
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
        config: The settings: the precision, the number of threads, and optionally a dev set.
    """
    precision = "int8" if config.precision == "int8" else "fp32"
    _check_output(output)
    model = Model.load(path)
    run = run_at(path)
    dev = _dev_set(run, config, model.description.vocabulary)
    shareable = migrations.shareable(model.description.vocabulary, run)
    make_shareable(model, shareable)
    if shareable.is_estimated:
        log.warning(
            f"{path} (or the model that it was fine-tuned from) does not record which words occur "
            "in only one training pair. They are estimated from its word counts, so words that "
            "only a dictionary taught may be lost."
        )
    vocabulary = model.description.vocabulary
    settings = scoring_settings(run.config()) if run else config.evaluate
    with storage.writing(output), TemporaryDirectory() as temporary:
        folder, pruned = Path(temporary, "exported"), Path(temporary, "pruned")
        folder.mkdir()
        log.info(f"Exporting {path} in {precision}")
        model.save(pruned, model.network.state_dict())
        write_graphs(model.network, folder)
        if precision == "int8":
            quantize(folder, model.description.architecture, vocabulary.lang)
        description = replace(model.description, exported=precision)
        description.write(folder)
        models = {"original": path, "pruned": pruned, "exported": folder}
        check = _check(models, dev, settings, config.threads, precision) if dev else {}
        card.write(folder, description, run, check, shareable.is_estimated)
        _write_output(folder, output)
    return {"output": str(output), "precision": precision, **check}


def _check_output(output: Path) -> None:
    with storage.writing(output):
        if output.exists() and (_is_zip(output) or not output.is_dir() or any(output.iterdir())):
            raise StorageError(f"{output} exists. Give output= a new folder, or a new .zip file.")
    storage.check_writable(output if _is_zip(output) else output / card.FILE_NAME)


def _is_zip(output: Path) -> bool:
    return output.suffix.lower() == ".zip"


def _dev_set(run: Run | None, config: Config, vocabulary: Vocabulary) -> TestSet | None:
    if config.data.dev:
        word_counts = Conventions.of(vocabulary).source_words.folded_counts
        return read_test_set(config, ModelInUse(vocabulary, word_counts), "dev")
    if run and run.data.is_dir():
        return TestSet.of_run(run, "dev")
    log.warning("A bare model has no dev set, so the export is not checked. Name one in data.dev=.")
    return None


def _check(
    models: dict[str, Path],
    dev: TestSet,
    settings: EvaluateConfig,
    threads: int | None,
    precision: str,
) -> dict[str, Any]:
    """Score the original, pruned and exported `models` on `dev`, and check that they agree."""
    assert dev.sources is not None
    log.info(f"Checking it on {len(dev.sources):,} dev sentences")
    check: dict[str, Any] = {"sentences": len(dev.sources)}
    outputs = {}
    for name, path in models.items():
        translator = Translator.load(path, "cpu", threads=threads)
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
