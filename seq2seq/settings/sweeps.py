"""Reading the overrides of a sweep before Hydra runs it."""

from itertools import islice

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override

from seq2seq.settings.composition import CONFIGS, as_config_errors

_MOST_VALUES = 20  # for each key, since composing a config is slow


def choices(overrides: list[str]) -> list[list[str]]:
    """Return, for each of `overrides`, the plain overrides that it stands for; at most 20."""
    with as_config_errors():
        parsed = OverridesParser.create().parse_overrides(overrides)
    return [
        [f"{own.get_key_element()}={value}" for value in _values(own)]
        if own.is_sweep_override()
        else [text]
        for text, own in zip(overrides, parsed, strict=True)
    ]


def first_job(overrides: list[str]) -> list[str]:
    """Return `overrides` with the first value of each one that is swept."""
    return [own[0] for own in choices(overrides)]


def _values(override: Override) -> list[str]:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        middle = (sweep.start + sweep.end) / 2
        return [str(type(sweep.start)(middle))]  # int(interval(1, 8)) has whole numbers
    if "glob(" in str(override.input_line):
        names = sorted(file.stem for file in (CONFIGS / override.key_or_group).glob("*.yaml"))
        return sweep.filter(names) or names[:1]  # type: ignore[union-attr]
    return list(islice(override.sweep_string_iterator(), _MOST_VALUES))
