"""Converts what earlier releases stored into today's form, as it is loaded.

Each function returns stored values as this release would have written them, so that no other module
needs to know about earlier formats. Values that are up to date come back unchanged. Migrations that
need the corpus or the higher layers are in `jobs/migrations.py`.

Format 1 (release 0.1) has no conventions, and lacks several settings. In format 2 (release 0.2), a
run has no copy of its token ids and a model has no lexicon. Before format 4 (release 0.4), a model
does not record which of its words occur in only one training pair.
"""

import json
import logging
import math
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import StorageError

log = logging.getLogger(__name__)

# The format version of runs, checkpoints and models. To change how one of them is stored, raise
# this number, add a migration here, and add a folder to tests/released.
FORMAT = 4

Stored = dict[str, Any]

# Parts of the network that had other names before format 4.
_RENAMED_PARTS = {
    "tables": "embeddings",
    "decoder.widen": "decoder.up_proj",
    "decoder.narrow": "decoder.down_proj",
}
# A part's name starts the string or follows a slash, and ends the string or precedes a dot.
_RENAMED_PART = re.compile(rf"(?<![^/])(?:{'|'.join(map(re.escape, _RENAMED_PARTS))})(?![^.])")

# For each setting that a release added, the value that gives the behaviour from before.
_SETTINGS_BEFORE_THEY_EXISTED = {
    "data.augment": False,
    "model.coverage": False,
    "model.lexicon": 0,
    "train.affix_lr_scale": 0.0,
    "train.embedding_decay": 0.0,
    "train.metric": "bleu",
    "train.sample_source": False,
    "train.sparse_embeddings": False,
    "train.tune_search": False,
}

# The thresholds with which `shareable` estimates that something occurs in more than one pair.
_MIN_OCCURRENCES = 3  # of a word, on one side of the corpus
# One pair can give a token a count of 12: twice on each side, in the pair and in two augmented
# copies of it.
_MIN_TOKEN_COUNT = 13
_MAX_LINK_REPEATS = 4  # how often one pair is assumed to repeat a word with its translation
_ROUNDING_MARGIN = 0.15  # A link's count is computed from a rounded probability.


def check_format(path: Path, found: int) -> None:
    """Raise `StorageError` if the format version `found` in `path` is from a later release."""
    if found > FORMAT:
        raise StorageError(
            f"{path} has format version {found}, and this seq2seq reads up to {FORMAT}. "
            "Upgrade seq2seq."
        )


def config_file(stored: Stored) -> Stored:
    """Migrate stored settings, by dotted key: `evaluate.ter`, and the names in `train.freeze`."""
    settings = dict(stored)
    if settings.pop("evaluate.ter", False):
        settings["evaluate.metrics"] = [*settings.get("evaluate.metrics", []), "ter"]
    if isinstance(parts := settings.get("train.freeze"), list):
        settings["train.freeze"] = [_part_name(str(part)) for part in parts]
    return settings


def run_settings(stored: Stored) -> Stored:
    """Migrate a run's `config.yaml`, by dotted key, so that the run continues as it began."""
    settings = _SETTINGS_BEFORE_THEY_EXISTED | stored
    if settings.get("data.monolingual"):
        settings = {"train.both_directions": 0.4, "train.synthetic_ratio": 1.0} | settings
    # Such a run made neither check, and was scored against only one reference.
    if "data.check_languages" not in settings:
        settings |= {"data.check_languages": False, "data.check_alignment": False}
        settings["evaluate.references"] = []
    return config_file(settings)


def requested_settings(stored: Stored) -> Stored:
    """Migrate the settings in `run.json`, by dotted key. In format 1, 50 was the default length."""
    if "data.augment" not in stored and stored["max_length"] == 50:
        stored = stored | {"max_length": None}
    return config_file(stored)


def data_report(stored: Stored) -> Stored:
    """Migrate `data/report.json`."""
    return {"inventory": []} | stored


def scores(stored: Stored) -> Stored:
    """Migrate `scores.json`. If the dev scores name no tokeniser, they used the test set's."""
    signature = dict(part.split(":", 1) for part in stored["signature"].split("|"))
    return {"tuned_search": {}} | stored | {"dev": {"tokenize": signature["tok"]} | stored["dev"]}


def parameter_count(training: Stored, weights_path: Path) -> int | None:
    """Return the number of parameters from the `training` section of `scores.json`.

    Before format 3 it was not recorded, but the file of weights held nothing except parameters.
    """
    if "parameters" in training or not weights_path.is_file():
        return training.get("parameters")
    from safetensors import SafetensorError, safe_open  # An exported model runs without it.

    with storage.reading_stored(weights_path):
        try:
            with safe_open(weights_path, "numpy") as file:
                names = file.keys()
                return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
        except SafetensorError as error:
            raise ValueError(error) from error


def progress(stored: Stored) -> Stored:
    """Migrate a checkpoint's counters, which recorded `back_translated` and no stage number.

    The stage may come out too low. That is harmless, because training skips any stage whose budget
    is already spent.
    """
    counters = dict(stored)
    back_translated = counters.pop("back_translated", False)
    # The end of back-translation's first stage was recorded like the end of a whole run.
    is_second_stage = back_translated or counters["finished_under"] is not None
    return {
        "stage": int(is_second_stage),
        "is_set_up": back_translated or not is_second_stage,
    } | counters


def text_facts(folder: Path, tokens: Iterable[tuple[str, int]]) -> Stored:
    """Read `text.json` in `folder`, and the content of the attachments that it lists.

    Before format 4, it had one source and target language, listed no attachments, and held
    `copied`, which is now in the conventions.
    Before format 3, tokens with equal counts were in the order of the corpus, and not sorted.
    `tokens` has the text and the count of each token, for estimating missing conventions.
    """
    stored: Stored = {"is_sorted": False} | storage.read_json(folder / "text.json")
    if "directions" not in stored:
        stored["directions"] = [[stored.pop("source"), stored.pop("target")]]
    attachments = {}
    if "attachments" not in stored:
        with storage.reading_stored(path := folder / "conventions.json"):
            written = _conventions(path, tokens) | {"copied": stored.pop("copied")}
        attachments[path.name] = json.dumps(written, ensure_ascii=False, sort_keys=True).encode()
    for name in stored.get("attachments", [path.name for path in folder.glob("shareable.json")]):
        with storage.reading_stored(path := folder / Path(name).name):
            attachments[path.name] = path.read_bytes()
    return stored | {"attachments": attachments}


def lexicon(path: Path) -> Stored:
    """Read `lexicon.json` at `path`.

    The file does not exist before format 3. In format 3 it has no spellings, so they are taken from
    the word counts in the conventions.
    """
    stored: Stored = storage.read_json(path) if path.exists() else {}
    if stored.get("counts") and "spellings" not in stored:
        written = storage.read_json(path.with_name("conventions.json"))
        sides = (written[side]["counts"] for side in ("source_words", "target_words"))
        stored["spellings"] = [_usual_spellings(counts) for counts in sides]
    return stored


def _usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    usual = {word.lower(): word for word in sorted(counts, key=lambda word: (counts[word], word))}
    return {word: spelling for word, spelling in usual.items() if spelling != word}


def shareable(
    vocabulary: Any, split_words: Callable[[str, Any], list[str]], fold: Callable[[str], str]
) -> Stored:
    """Read the attachment `shareable.json`. Before format 4, estimate it from the model's counts.

    Args:
        vocabulary: The model's `Vocabulary`.
        split_words: Splits a text into the lexicon's words, given the model's tokenizer.
        fold: Returns the form in which words are compared.
    """
    if "shareable.json" in vocabulary.attachments:
        return dict(json.loads(vocabulary.attachments["shareable.json"]))
    conventions = json.loads(vocabulary.attachments.get("conventions.json", "{}"))
    source: Counter[str] = Counter()
    target: Counter[str] = Counter()
    for side, counts in (("source_words", source), ("target_words", target)):
        for word, count in conventions.get(side, {"counts": {}})["counts"].items():
            counts[fold(word)] += count
    words, links = _estimated_words_and_links(source, target, vocabulary.lexicon, fold)
    tokenizer = vocabulary.lang.tokenizer
    tokens = []
    for token, count in vocabulary.lang.word2count.items():
        parts = [fold(word) for word in split_words(tokenizer.surface(token), tokenizer)]
        is_plain = len(parts) < 2 or "".join(parts).isalpha()
        if count >= _MIN_TOKEN_COUNT or (is_plain and words.issuperset(parts)):
            tokens.append(token)
    estimate = {"words": sorted(words), "tokens": sorted(tokens), "links": sorted(links)}
    return estimate | {"is_estimated": True}


def _estimated_words_and_links(
    source: Counter[str], target: Counter[str], lexicon: Any, fold: Callable[[str], str]
) -> tuple[set[str], list[str]]:
    """Return the words and the lexicon's links that probably occur in more than one pair.

    `source` and `target` count the occurrences of each folded word. The `lexicon` counts the pairs
    that have each source word, but it is empty before format 3.
    """
    if lexicon.counts:
        words = {fold(word) for word, count in lexicon.counts.items() if count > 1}
    else:
        words = {word for word, count in source.items() if count >= _MIN_OCCURRENCES}
    # A word that only one source sentence has is probably copied into its translation, so it
    # needs a higher count on the target side.
    rare_sources = {*source, *map(fold, lexicon.counts)} - words
    for word, count in target.items():
        if count >= (_MIN_TOKEN_COUNT if word in rare_sources else _MIN_OCCURRENCES):
            words.add(word)
    links = []
    for word, translations in lexicon.translations.items():
        pairs = lexicon.counts[word]
        occurrences = max(source[fold(word)], pairs)
        max_from_one_pair = min(occurrences - pairs + 1, _MAX_LINK_REPEATS) + _ROUNDING_MARGIN
        for translation, probability in translations.items() if pairs > 1 else ():
            folded = fold(translation)
            may_recur = folded in words or (target[folded] > 1 and folded not in rare_sources)
            if may_recur and probability * occurrences > max_from_one_pair:
                links.append(f"{word} {translation}")
                words.add(folded)
    return words, links


def back_translation(stored: Stored) -> Stored:
    """Migrate `back-translation/state.json`. Format 2 gave synthetic pairs the tag SOS."""
    return {"tag": 0} | stored


def model_description(stored: Stored) -> Stored:
    """Migrate `model.json`."""
    older = {"kind": "lstm", "cell": "lstm", "lexicon": 0, "coverage": False, "n_directions": 1}
    added: Stored = {"exported": None, "search_by_direction": {}}
    return added | stored | {"architecture": older | stored["architecture"]}


def tensor_names(stored: Mapping[str, Any]) -> Stored:
    """Rename the weights in `stored`, including where they are part of a checkpoint's keys."""
    return {_part_name(name): tensor for name, tensor in stored.items()}


def _part_name(name: str) -> str:
    return _RENAMED_PART.sub(lambda old: _RENAMED_PARTS[old[0]], name)


def weights(stored: Mapping[str, Any], initial: Mapping[str, Any]) -> Stored:
    """Migrate a network's weights, given the `initial` weights of a new network of that shape.

    Before format 4, a shortlist's common tokens were not stored. They were always the first ids, as
    they are in a new network.
    """
    return {name: initial[name] for name in ["lexicon.common"] if name in initial} | dict(stored)


def common_tokens(encoder_outputs: Stored, first_ids: Any) -> Any:
    """Return an exported model's common tokens. Before format 4 they were the `first_ids`."""
    return encoder_outputs.get("common_tokens", first_ids)


def _conventions(path: Path, tokens: Iterable[tuple[str, int]]) -> Stored:
    """Read `conventions.json` at `path`, and estimate from `tokens` what its format lacks.

    Format 1 has no such file at all. Each item of `tokens` is a token's text, with a leading space
    if it starts a word, and its count.
    """
    stored: Stored = storage.read_json(path) if path.exists() else {}
    if "source_words" in stored:
        return {"copying": {}} | stored
    tokens = list(tokens)
    stored = {"copying": {}} | (stored or _estimated_conventions(tokens))
    stored["source_words"] = stored.pop("lexicon")
    # Release 0.2 wrote null here when it saved a model of format 1 again.
    if stored["source_words"]["unknown_rate"] is None:
        stored["source_words"]["unknown_rate"] = 1.0
    # The tokens mix the words of both languages. They can stand in for the target's words only if
    # the two languages share a script.
    words = _estimated_words(tokens)["counts"] if stored.pop("shares_script", True) else {}
    names = {name: 1 + words.get(name.lower(), 0) for name in stored.pop("target_names", [])}
    stored["target_words"] = {"counts": names | words}
    has_other_digits = any(c.isdecimal() and not c.isascii() for text, _ in tokens for c in text)
    facts = storage.read_json(path.with_name("text.json"))
    for side in ("source", "target"):
        typography = stored[f"{side}_typography"]
        if typography.pop("is_wide", None):
            typography["marks"] = dict(zip(".,?!:;()", "。，？！：；（）", strict=True))
        typography["zero"] = "" if has_other_digits else "0"
        typography["has_dotless_i"] = facts[side].lower() in ("tr", "tur", "az", "aze")
    return stored


def _estimated_conventions(tokens: list[tuple[str, int]]) -> Stored:
    characters: Counter[str] = Counter()
    for text, count in tokens:
        for character in text:
            characters[character] += count
    full_stop = max(".。।։።", key=lambda mark: characters[mark])
    has_sentences = characters[full_stop] > 0.002 * characters.total()
    has_capitals = any(character.isupper() and count for character, count in characters.items())
    min_count = 0.01 * max(characters[full_stop], characters.total() / 200)
    marks = [mark for mark, n in characters.most_common() if not mark.isalnum() and n >= min_count]
    return {
        "lexicon": _estimated_words(tokens),
        "final_marks": {"usual": full_stop, "share": 1.0} if has_sentences else {},
        "common_marks": "".join(sorted(marks)),
        "has_entities": any(text.strip() in ("apos", "quot", "&apos;s") for text, _ in tokens),
        "capitalised_share": float(has_sentences and has_capitals),
        "source_typography": {"apostrophes": "".join(mark for mark in marks if mark in "'’´`‘")},
        "target_typography": {},
    }


def _estimated_words(tokens: list[tuple[str, int]]) -> Stored:
    """Estimate the known words from the tokens that are whole words.

    The corpus may have had any other word too, so the rate of unknown words is set to 1.
    """
    import regex  # Imported here so that the commands start quickly.

    # This matches letters of scripts that put spaces between words. It excludes the others by their
    # Unicode line-breaking classes.
    word_start = regex.compile(r" [[\p{L}\p{M}]--[\p{Line_Break=ID}\p{Line_Break=SA}]]+", regex.V1)
    words = Counter({text.strip(): n for text, n in tokens if n and word_start.fullmatch(text)})
    if not words:  # In a vocabulary of characters, the letters stand in for words.
        words = Counter({text: n for text, n in tokens if n and word_start.fullmatch(f" {text}")})
    # Tokens do not show whether a capital starts a sentence or a name. So a word that also occurs
    # in lower case is assumed not to be a name.
    for word in [word for word in words if word.istitle() and word.lower() in words]:
        words[word.lower()] += words.pop(word)
    starters = sorted(word.lower() for word, _ in words.most_common(50))
    return {"counts": dict(words), "starters": starters, "unknown_rate": 1.0}


def lacks_token_ids(data: Path) -> bool:
    """Return whether a run's `data` folder is from before format 3, and has no training pairs."""
    return not (data / storage.CHECKSUMS).exists()


def add_token_ids(data: Path, prepared: Path) -> None:
    """Copy the token ids from `prepared`, a run's corpus prepared again, into its `data` folder."""
    report = storage.read_json(data / "report.json")
    today = storage.read_json(prepared / "report.json")
    if today["fingerprint"] != report["fingerprint"]:
        log.warning(
            "This release reads the run's corpus a little differently than the one that began "
            "it. Training uses today's reading, so it is not bit for bit what it would have "
            "been. The dev and test sets stay as they were."
        )
        storage.write_json(data / "report.json", today | {s: report[s] for s in ("dev", "test")})
    for name in ("tokens.bin", "lengths.npy", "monolingual.txt", "train-keys.npy"):
        if (prepared / name).exists():
            with storage.replacing(data / name) as scratch:
                shutil.copy(prepared / name, scratch)
    storage.write_checksums(data)
