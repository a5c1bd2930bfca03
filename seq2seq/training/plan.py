"""What a run trains on, and when: a list of stages."""

from collections.abc import Callable
from dataclasses import dataclass

from seq2seq.corpus.mixture import Mixture, in_both_directions
from seq2seq.translation.trained_model import Model


@dataclass(frozen=True)
class Stage:
    """One mixture of pairs, and its share of the budget."""

    pairs: Callable[[], Mixture]  # called as the stage begins, when they exist
    until: float = 1.0  # the share of the whole budget that is spent at its end
    # Whether the learning rate falls to zero by that end, and not by the end of the run.
    anneals: bool = False
    # Whether its targets may have tokens that the real ones lack, as reversed pairs do.
    writes_all_tokens: bool = False
    # Work that must be done first, with the model so far. It returns the seconds that it cost.
    set_up: Callable[[Model], float] | None = None
    announcement: str = ""  # said when it follows another stage


Plan = list[Stage]


def plan_on(pairs: Mixture, both_directions: float | None) -> Plan:
    """Return the usual plan for `pairs`, which first learns `both_directions` for that share."""
    forwards = Stage(
        lambda: pairs, announcement="From here on, training is in the wanted direction alone."
    )
    if not both_directions:
        return [forwards]
    both = Stage(lambda: in_both_directions(pairs), until=both_directions, writes_all_tokens=True)
    return [both, forwards]
