"""All that a search needs from a model."""

from typing import Any, Protocol

from torch import Tensor


class Steps(Protocol):
    """A decoder over B encoded sentences. Its state has one row for each live hypothesis."""

    def start(self) -> Any:
        """Return the first state, which has one row for each sentence."""

    def step(
        self, state: Any, parents: Tensor, tokens: Tensor, slots: Tensor, width: int
    ) -> tuple[Tensor, Any]:
        """Extend hypotheses by one token. Returns log-probabilities [R, V] and the next state.

        Args:
            state: From `start`, or from the step before.
            parents: For each new row, the row of `state` that it continues. [R]
            tokens: The token that each new row adds. [R]
            slots: Each new row's index in a flattened [B, width] grid, which tells its sentence.
            width: The most rows that a sentence can have.
        """
