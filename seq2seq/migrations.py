"""Bringing what earlier releases stored into today's form, as it is loaded.

Each function takes stored values and returns them as this release would have written them, so no
other module knows of earlier formats. Values that are up to date come back unchanged.

Format 1 (release 0.1) has no conventions, and lacks several settings. In format 2 (release 0.2), a
run has no copy of its token ids. Before format 4 (release 0.4), a model does not record what only
one of its training pairs has.
"""

import json
import logging
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import StorageError

log = logging.getLogger(__name__)

# Of runs, checkpoints and models. To change one, raise this, migrate here, and add a folder to
# tests/released.
FORMAT = 4

Stored = dict[str, Any]

# Parts of the network that had other names before format 4.
_RENAMED_PARTS = {
    "tables": "embeddings",
    "decoder.widen": "decoder.up_proj",
    "decoder.narrow": "decoder.down_proj",
}
_RENAMED_PART = re.compile(rf"(?<![^/])(?:{'|'.join(map(re.escape, _RENAMED_PARTS))})(?![^.])")

# In `shareable`, the counts from which a word or token is taken to be in more than one pair.
_MIN_OCCURRENCES = 3  # on one side
_MIN_TOKEN_COUNT = 13  # twice on each side of a pair, and of two augmented copies of it, is 12
_MAX_REPEATS = 4  # of a word link within one pair
_ROUNDING = 0.15  # of the expected count of a link, from its probability


def check_format(path: Path, found: int) -> None:
    """Refuse the file at `path` if the version `found` in it is that of a later release."""
    if found > FORMAT:
        raise StorageError(
            f"{path} has format version {found}, and this seq2seq reads up to {FORMAT}. "
            "Upgrade seq2seq."
        )


def config_file(stored: Stored) -> Stored:
    """Migrate any stored settings, by dotted key. `evaluate.ter` is now in `evaluate.metrics`."""
    settings = dict(stored)
    if settings.pop("evaluate.ter", False):
        settings["evaluate.metrics"] = [*settings.get("evaluate.metrics", []), "ter"]
    if isinstance(parts := settings.get("train.freeze"), list):
        settings["train.freeze"] = [_part_name(str(part)) for part in parts]
    return settings


def run_settings(stored: Stored) -> Stored:
    """Migrate a run's `config.yaml`, by dotted key, so that the run goes on as it began."""
    settings = {"data.augment": False, "train.metric": "bleu", "train.tune_search": False} | stored
    settings = {"model.lexicon": 0, "train.sparse_embeddings": False} | settings
    settings = {"train.embedding_decay": 0.0, "train.affix_lr_scale": 0.0} | settings
    settings = {"model.coverage": False} | settings
    if settings.get("data.monolingual"):
        settings = {"train.both_directions": 0.4, "train.synthetic_ratio": 1.0} | settings
    if "data.check_languages" not in settings:  # training made no checks, and used one reference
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
    """Migrate `scores.json`."""
    return {"tuned_search": {}} | stored


def progress(stored: Stored) -> Stored:
    """Migrate a checkpoint's counters. A stage that is over by the budget is skipped anyway."""
    counters = dict(stored)
    back_translated = counters.pop("back_translated", False)
    # The first stage of back-translation ended as a whole run does.
    is_later = back_translated or counters["finished_under"] is not None
    return {"stage": int(is_later), "is_set_up": back_translated or not is_later} | counters


def text_facts(folder: Path, tokens: Iterable[tuple[str, int]]) -> Stored:
    """Read `text.json` in `folder`, with the content of the attachments that it names.

    Before format 4, it had the words that translations copy, and named no attachments. Before
    format 3, equally rare words were in the order of the corpus. For `tokens`, see `_conventions`.
    """
    stored: Stored = {"is_sorted": False} | storage.read_json(folder / "text.json")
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

    Before format 3 there was none. Format 3 took the spelling of its words from the conventions.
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
    tokens: Mapping[str, tuple[list[str], int]],
    source: Mapping[str, int],
    target: Mapping[str, int],
    pair_counts: Mapping[str, int],
    translations: Mapping[str, Mapping[str, float]],
    fold: Callable[[str], str],
) -> Stored:
    """Estimate `shareable.json`, which models before format 4 lack, from the counts that they have.

    Args:
        tokens: The folded words in each token, and its count.
        source: The occurrences of each folded word of the source side.
        target: Those of the target side.
        pair_counts: The lexicon's counts of the pairs with each source word. Format 2 has none.
        translations: The lexicon's probabilities.
        fold: Gives the folded form of a word.
    """
    if pair_counts:
        words = {fold(word) for word, count in pair_counts.items() if count > 1}
    else:
        words = {word for word, count in source.items() if count >= _MIN_OCCURRENCES}
    # What one source sentence has is probably repeated in its translation.
    rare_sources = {*source, *map(fold, pair_counts)} - words
    for word, count in target.items():
        if count >= (_MIN_TOKEN_COUNT if word in rare_sources else _MIN_OCCURRENCES):
            words.add(word)
    links = []
    for word, found in translations.items():
        pairs = pair_counts[word]
        occurrences = max(source.get(fold(word), 0), pairs)
        max_from_one_pair = min(occurrences - pairs + 1, _MAX_REPEATS) + _ROUNDING
        for translation, probability in found.items() if pairs > 1 else ():
            other = fold(translation)
            may_recur = other in words or (target.get(other, 0) > 1 and other not in rare_sources)
            if may_recur and probability * occurrences > max_from_one_pair:
                links.append(f"{word} {translation}")
                words.add(other)
    kept = [
        token
        for token, (parts, count) in tokens.items()
        if count >= _MIN_TOKEN_COUNT
        or (words.issuperset(parts) and (len(parts) < 2 or "".join(parts).isalpha()))
    ]
    return {"words": sorted(words), "tokens": sorted(kept), "links": sorted(links)}


def back_translation(stored: Stored) -> Stored:
    """Migrate `back-translation/state.json`. Format 2 gave synthetic pairs the tag SOS."""
    return {"tag": 0} | stored


def model_description(stored: Stored) -> Stored:
    """Migrate `model.json`."""
    older = {"kind": "lstm", "cell": "lstm", "lexicon": 0, "coverage": False}
    return {"exported": None} | stored | {"architecture": older | stored["architecture"]}


def tensor_names(stored: Mapping[str, Any]) -> Stored:
    """Migrate the names of weights, also within the names of a checkpoint's tensors."""
    return {_part_name(name): tensor for name, tensor in stored.items()}


def _part_name(name: str) -> str:
    return _RENAMED_PART.sub(lambda old: _RENAMED_PARTS[old[0]], name)


def weights(stored: Mapping[str, Any], initial: Mapping[str, Any]) -> Stored:
    """Migrate a network's weights. What they lack keeps its `initial` value in a new network.

    Before format 4, the common tokens of a shortlist were always the first ids.
    """
    return {name: initial[name] for name in ["lexicon.common"] if name in initial} | dict(stored)


def common_tokens(encoder_outputs: Stored, first_ids: Any) -> Any:
    """Return an exported model's common tokens. Before format 4 they were the `first_ids`."""
    return encoder_outputs.get("common_tokens", first_ids)


def _conventions(path: Path, tokens: Iterable[tuple[str, int]]) -> Stored:
    """Read `conventions.json` at `path`. What earlier formats lack is estimated from `tokens`.

    Format 1 has no such file. Each token is its text, with a space if it starts a word, and its
    count.
    """
    stored: Stored = storage.read_json(path) if path.exists() else {}
    if "source_words" in stored:
        return {"copying": {}} | stored
    tokens = list(tokens)
    stored = {"copying": {}} | (stored or _estimated_conventions(tokens))
    stored["source_words"] = stored.pop("lexicon")
    if stored["source_words"]["unknown_rate"] is None:  # 0.2 saved a model of format 1 again
        stored["source_words"]["unknown_rate"] = 1.0
    # The tokens have the words of both languages, which is right only if they share a script.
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
    least = 0.01 * max(characters[full_stop], characters.total() / 200)
    marks = [mark for mark, n in characters.most_common() if not mark.isalnum() and n >= least]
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
    """The words that are one token. The corpus may have had any other word too."""
    import regex  # only here, so that the commands start quickly

    # Letters of a script that has spaces. Lines break anywhere in those that have none.
    word_start = regex.compile(r" [[\p{L}\p{M}]--[\p{Line_Break=ID}\p{Line_Break=SA}]]+", regex.V1)
    words = Counter({text.strip(): n for text, n in tokens if n and word_start.fullmatch(text)})
    if not words:  # a vocabulary of characters has only its letters
        words = Counter({text: n for text, n in tokens if n and word_start.fullmatch(f" {text}")})
    # Tokens do not tell a sentence's first capital from a name's. A word that ever has a small
    # letter first is taken to be no name.
    for word in [word for word in words if word.istitle() and word.lower() in words]:
        words[word.lower()] += words.pop(word)
    starters = sorted(word.lower() for word, _ in words.most_common(50))
    return {"counts": dict(words), "starters": starters, "unknown_rate": 1.0}


def lacks_token_ids(data: Path) -> bool:
    """Return whether a run's `data` folder is from before format 3, and has no training pairs."""
    return not (data / storage.CHECKSUMS).exists()


def add_token_ids(data: Path, prepared: Path) -> None:
    """Complete a run's `data` folder from `prepared`: its corpus, as this release reads it."""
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
