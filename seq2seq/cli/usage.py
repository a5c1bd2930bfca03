"""The text of `--help`. Settings are copied from `configs/config.yaml` with their comments."""

import re
from typing import NamedTuple

from seq2seq.settings.overrides import GROUPS
from seq2seq.storage import shipped


class Command(NamedTuple):
    """What the help says of one command."""

    summary: str
    examples: list[str]
    keys: str  # the top-level settings that it reads, separated by spaces
    formats: tuple[str, ...] = ("text",)


_DATA = "max_length data clean normalize tokenizer"
COMMANDS = {
    "train": Command(
        "read a corpus, train a model and score it; or resume a run",
        [
            "data=tatoeba train.max_minutes=5",
            "data.train=pairs.tsv data.source=en data.target=fr run=runs/mine",
            "run=runs/mine                        # resume",
            "--config runs/mine/config.yaml       # repeat, in a new folder",
            "-m train.lr=3e-3,5e-3 seed=1,2       # sweep",
        ],
        f"run device precision threads seed {_DATA} model train search",
        ("text", "json"),
    ),
    "prepare": Command(
        "only read and clean the data, and report on it",
        ["data.train=pairs.tsv data.source=en data.target=fr"],
        f"format {_DATA}",
        ("text", "json"),
    ),
    "evaluate": Command(
        "BLEU and chrF of a model, or of a file of translations",
        [
            "run=runs/mine",
            "run=runs/mine data.test=[news.tsv,chat.tsv] format=json",
            "evaluate.hypotheses=theirs.fr evaluate.references=[a.fr,b.fr] data.target=fr",
        ],
        "run device output format glossary evaluate search",
        ("text", "json"),
    ),
    "translate": Command(
        "one line out for each line in; or a PO file or subtitles",
        [
            "run=runs/mine input=in.en output=out.fr",
            "input=messages.po output=fr.po       # or .srt, .vtt",
            "search.n_best=3 format=jsonl < in.en",
        ],
        "run device threads seed input output format alignments glossary search",
        ("text", "jsonl", "json"),
    ),
    "score": Command(
        "the model's log-probability of each given pair",
        ["input=pairs.tsv", "input=[text.en,text.fr] format=jsonl"],
        "run device threads input output format",
        ("text", "jsonl", "json"),
    ),
    "compare": Command(
        "runs and other systems side by side, with a test of significance",
        ["runs/a runs/b", "runs/a theirs.fr", "runs/my-sweep format=csv"],
        "format",
        ("text", "json", "csv"),
    ),
    "report": Command(
        "write report.html, for a run or for a comparison",
        ["run=runs/mine", "runs/a runs/b output=comparison.html"],
        "run output",
    ),
    "export": Command(
        "write a model that runs without PyTorch, and check it on the dev set",
        ["run=runs/mine output=en-fr", "run=runs/mine output=en-fr.zip precision=int8"],
        "run output precision threads format",
        ("text", "json"),
    ),
    "serve": Command(
        "a local page and JSON API over a model",
        ["run=runs/mine serve.port=8000"],
        "run device threads glossary serve search",
    ),
}


def overview() -> str:
    """Return the text of `seq2seq --help`."""
    lines = [f"  {name:<10} {command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(
        ["usage: seq2seq COMMAND key=value ...", "", *lines, "", "More: seq2seq COMMAND --help"]
    )


def command_help(name: str) -> str:
    """Return the text of `--help` for the command `name`."""
    command = COMMANDS[name]
    lines = [f"seq2seq {name}: {command.summary}", ""]
    lines += [f"  seq2seq {name} {example}" for example in command.examples]
    keys = command.keys.split()
    groups = [group for group in GROUPS if group in keys or name == "train"]
    if groups:
        lines += ["", "Groups (add your own with --config-dir DIR):"]
        lines += [f"  {group}={'|'.join(choices(group))}" for group in groups]
    lines += ["", "Settings and their defaults, set as in search.beam_size=1 or device=cpu:"]
    sections = _config_sections()
    lines += [sections[key] for key in keys]
    return "\n".join(lines)


def choices(group: str) -> list[str]:
    """Return the shipped choices of the config `group`."""
    return sorted(file.stem for file in (shipped("configs") / group).glob("*.yaml"))


def _config_sections() -> dict[str, str]:
    """Map each top-level key of `config.yaml` to its line and the indented lines below it."""
    text = (shipped("configs") / "config.yaml").read_text(encoding="utf-8")
    return {match[1]: match[0] for match in re.finditer(r"^(\w+):.*(\n .*)*", text, re.MULTILINE)}
