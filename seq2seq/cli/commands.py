"""The table of commands: what each does, and which settings it uses."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Command:
    """One command. The module of the same name in this package runs it."""

    summary: str
    examples: list[str]
    # The keys, sections and groups that it uses, separated by spaces. `-key` excludes one key of a
    # section.
    settings: str
    formats: tuple[str, ...] = ("text",)
    # For a setting that is often given by mistake, the setting to suggest in its place.
    suggestions: dict[str, str] = field(default_factory=dict)

    def uses(self, key: str) -> bool:
        """Return whether the setting or group `key` has any effect on it."""
        names = self.settings.split()
        return f"-{key}" not in names and (key in names or key.split(".")[0] in names)


_CORPUS = "experiment max_length data clean normalize tokenizer"
_DIRECTION = "data.source data.target"
_LAYOUT = (
    f"{_DIRECTION} data.reverse data.columns data.encoding data.check_languages "
    "data.check_alignment"
)
_FOR_TRAINING = {"input": "data.train", "output": "run", "glossary": "data.dictionary"}
_FOR_A_MODEL = {"model": "run", "train.init_from": "run", "tokenizer.model": "run"}
_FOR_INPUT = _FOR_A_MODEL | {"data.train": "input", "data.test": "input"}
COMMANDS = {
    "train": Command(
        "read a corpus, train a model and score it; or resume a run",
        [
            "data=tatoeba train.max_minutes=5",
            "data.train=pairs.tsv data.source=en data.target=fr run=runs/mine",
            "data.train=corpora data.source=en data.target=[fr,de] data.two_way=true",
            "run=runs/mine                        # resume",
            "--config runs/mine/config.yaml       # repeat, in a new folder",
            "-m train.lr=3e-3,5e-3 seed=1,2       # sweep",
        ],
        f"run device precision threads seed format {_CORPUS} model train search evaluate "
        "-evaluate.hypotheses",
        ("text", "json"),
        _FOR_TRAINING,
    ),
    "prepare": Command(
        "only read and clean the data, and report on it",
        ["data.train=pairs.tsv data.source=en data.target=fr"],
        f"format {_CORPUS}",
        ("text", "json"),
        {"input": "data.train", "run": "--config RUN/config.yaml"},
    ),
    "evaluate": Command(
        "BLEU and chrF of a model, or of a file of translations",
        [
            "run=runs/mine",
            "run=runs/mine data.test=[news.tsv,chat.tsv] format=json",
            "evaluate.hypotheses=theirs.fr evaluate.references=[a.fr,b.fr] data.target=fr",
        ],
        "run device threads seed output format glossary evaluate search data -data.dev -data.extra "
        "-data.weights -data.monolingual -data.dictionary -data.augment -data.dev_size "
        "-data.test_size -data.train_size -data.two_way",
        ("text", "json"),
        _FOR_A_MODEL | {"input": "data.test", "data.dev": "data.test"},
    ),
    "translate": Command(
        "one line out for each line in; or a PO, subtitle, Markdown or HTML file",
        [
            "run=runs/mine input=in.en output=out.fr",
            "input=messages.po output=fr.po       # or .srt, .vtt, .md, .html",
            "run=runs/many data.target=de         # choose among several directions",
            "search.n_best=3 format=jsonl < in.en",
        ],
        "run device threads seed input output format alignments glossary data.encoding search "
        + _DIRECTION,
        ("text", "jsonl", "json"),
        _FOR_INPUT,
    ),
    "score": Command(
        "the model's log-probability of each given pair",
        ["input=pairs.tsv", "input=[text.en,text.fr] format=jsonl"],
        f"run device threads input output format {_LAYOUT}",
        ("text", "jsonl", "json"),
        _FOR_INPUT,
    ),
    "compare": Command(
        "settings and other systems side by side, with a test of significance",
        ["runs/a runs/b", "runs/a theirs.fr", "runs/my-sweep format=latex"],
        f"run format {_DIRECTION}",
        ("text", "json", "csv", "markdown", "latex"),
        {"input": "run", "evaluate.hypotheses": "run"},
    ),
    "report": Command(
        "write report.html or a figure, for a run or for a comparison",
        [
            "run=runs/mine",
            "runs/a runs/b output=comparison.html",
            "runs/my-sweep output=curves.pdf",
        ],
        f"run device output x_axis {_DIRECTION}",
        suggestions={"input": "run"},
    ),
    "export": Command(
        "write a model that runs without PyTorch, and check it on the dev set",
        ["run=runs/mine output=en-fr", "run=runs/mine output=en-fr.zip precision=int8"],
        f"run output precision threads format data.dev {_LAYOUT}",
        ("text", "json"),
        _FOR_A_MODEL | {"input": "run", "data.test": "data.dev"},
    ),
    "serve": Command(
        "a local page and JSON API over a model",
        ["run=runs/mine serve.port=8000"],
        f"run device threads seed glossary serve search {_DIRECTION}",
        suggestions=_FOR_A_MODEL,
    ),
}
