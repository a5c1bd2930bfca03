"""The model card of an exported model, and the list of packages that run it."""

from importlib import metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from seq2seq import __version__, storage
from seq2seq.corpus.report import DataReport
from seq2seq.errors import TRAINING_PACKAGES
from seq2seq.evaluation.metrics import METRICS, metrics_in, signature_key
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.runs import Run
from seq2seq.text.directions import Direction, listing
from seq2seq.text.vocabulary import Vocabulary, file_prefix, is_removed
from seq2seq.translation.model_folder import ModelDescription

FILE_NAME = "README.md"
_RUNTIME = "onnxruntime"


def write(
    folder: Path,
    model: ModelDescription,
    run: Run | None,
    check: dict[str, Any],
    is_estimated: bool,
) -> None:
    """Write the card and `requirements.txt` into `folder`.

    Args:
        folder: The folder of the exported model.
        model: The description of the exported model.
        run: The run that trained it, if that is known.
        check: The scores of the original and of the export on the dev set; may be empty.
        is_estimated: Whether the words that occur in only one pair were estimated, not counted.
    """
    facts: dict[str, Any] = {"data": None, "tests": [], "config": run.config() if run else None}
    if run and run.data.is_dir():
        facts["data"] = DataReport.load(run.data)
    if run and run.data.is_dir() and run.scores.exists():
        facts["tests"] = [_test(run, direction) for direction in model.directions]
    facts["removed_tokens"] = sum(map(is_removed, model.lang.word2int))
    facts["parts"] = [
        _contents(vocabulary, len(model.directions)) for vocabulary in model.vocabularies
    ]
    templates = Environment(
        loader=PackageLoader("seq2seq.extras.exporting"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = templates.get_template("card.md").render(
        model=model,
        directions=listing(model.directions),
        direction_of_several=bool(run and run.direction),
        check=check,
        metrics=METRICS,
        version=__version__,
        is_estimated=is_estimated,
        **facts,
    )
    storage.write_bytes(folder / FILE_NAME, text.encode(errors="replace"))
    storage.write_lines(folder / "requirements.txt", _requirements())


def _test(run: Run, direction: Direction) -> dict[str, Any]:
    """Return the test set of `run` in `direction`, and each score's label, value and signature."""
    view = run.in_direction(direction.name)
    scores = view.read_scores()
    rows = [(m.label, scores[n], scores[signature_key(n)]) for n, m in metrics_in(scores).items()]
    return {"direction": direction, "set": DataReport.load(view.data).test, "scores": rows}


def _contents(vocabulary: Vocabulary, n_directions: int) -> dict[str, Any]:
    """Describe the files of one direction."""
    return {
        "prefix": file_prefix(vocabulary.direction, n_directions),
        "words": len(vocabulary.lexicon.counts),
        "links": sum(map(len, vocabulary.lexicon.translations.values())),
        "conventions": Conventions.of(vocabulary),
    }


def _requirements() -> list[str]:
    """Return seq2seq's requirements, with ONNX Runtime in place of the training packages."""
    lines = []
    for requirement in metadata.requires("seq2seq") or []:
        package, _, extra = requirement.partition(";")
        if package.startswith(_RUNTIME) or not (extra or package.startswith(TRAINING_PACKAGES)):
            lines.append(package.strip())
    return sorted(set(lines), key=str.lower)
