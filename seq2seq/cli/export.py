"""`seq2seq export`."""

import json
import shlex
from importlib.util import find_spec

from seq2seq.cli.loading import chosen_paths
from seq2seq.cli.output import checked_path
from seq2seq.errors import ConfigError
from seq2seq.evaluation.metrics import METRICS
from seq2seq.settings.schema import Request


def run(request: Request) -> None:
    """Export the model that `request` names, and print the scores from before and after."""
    config = request.config
    paths = chosen_paths(config)
    if len(paths) > 1:
        raise ConfigError("Export one model at a time. Exported models still make an ensemble.")
    if config.output in (None, "-"):
        raise ConfigError("Say where to export to: output=FOLDER, or output=FILE.zip for one file.")
    if config.precision not in ("auto", "fp32", "int8"):
        raise ConfigError(f"`export` has no precision={config.precision}. Use fp32 or int8.")
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise ConfigError(
            '`export` needs ONNX. Install it with: pip install onnx "onnxscript>=0.7.2" onnxruntime'
        )
    from seq2seq.jobs.exporting import export

    output = checked_path(str(config.output), request)
    result = export(paths[0], output, config)
    result["output"] = config.output
    if config.format == "json":
        print(json.dumps(result))
        return
    if "original" in result:
        label = "Mean dev" if "directions" in result else "Dev"
        for name, score in result["original"].items():
            print(
                f"{label} {METRICS[name].label}: {score:.2f} with PyTorch, "
                f"{result['exported'][name]:.2f} exported in {result['precision']}"
            )
        print(f"{result['different']:,} of {result['sentences']:,} translations differ.")
    choice = " data.source=SOURCE data.target=TARGET" if "directions" in result else ""
    print(f"Translate:  seq2seq translate {shlex.quote(f'run={config.output}')}{choice}")
