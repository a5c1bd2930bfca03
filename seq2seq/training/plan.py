"""What a run trains on, and when: a list of stages."""

from collections.abc import Callable
from dataclasses import dataclass

from seq2seq.corpus.mixture import REVERSED, Mixture, Tagged, join, reverse_tags, sampling_weights
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.trained_model import Model


@dataclass(frozen=True)
class Stage:
    """A part of a run's budget that is spent on one mixture of pairs."""

    # This is called only when the stage begins, since `set_up` may have to create the pairs.
    pairs: Callable[[], Mixture]
    until: float = 1.0  # the fraction of the run's budget at which the stage ends
    # Whether the learning rate decays to zero by the end of this stage, and not that of the run.
    anneals: bool = False
    # Whether the output layer also covers the tokens of the source side, which reversed pairs need.
    uses_full_vocabulary: bool = False
    # Work to do first, with the model as trained so far. It returns the seconds that it took.
    set_up: Callable[[Model], float] | None = None
    announcement: str = ""  # logged when this stage follows another one


Plan = list[Stage]


def tagged_pairs(
    vocabularies: list[Vocabulary], pairs: list[Mixture], temperature: float | None
) -> list[Tagged]:
    """Give the `pairs` of each direction its tag, and its weight under that `temperature`."""
    weights = sampling_weights([part.tokens_per_epoch() for part in pairs], temperature or 1.0)
    return [
        Tagged(part.scaled(weight), vocabulary.tags)
        for vocabulary, part, weight in zip(vocabularies, pairs, weights, strict=True)
    ]


def basic_plan(
    vocabularies: list[Vocabulary], pairs: list[Tagged], both_directions: float | None
) -> Plan:
    """Return the stages for training on the `pairs` of the directions with these `vocabularies`.

    If `both_directions` is above 0, that fraction of the budget is first spent on the pairs and
    their reverses together.
    """
    forwards = Stage(
        lambda: join(pairs), announcement="From here on, training is in the forward direction only."
    )
    if not both_directions:
        return [forwards]
    backwards = [
        Tagged(part.pairs, tags, reverse=True)
        for vocabulary, part in zip(vocabularies, pairs, strict=True)
        if REVERSED in (tags := reverse_tags(vocabulary, vocabularies))  # else it is in `pairs`
    ]
    both = Stage(lambda: join(pairs + backwards), until=both_directions, uses_full_vocabulary=True)
    return [both, forwards]
