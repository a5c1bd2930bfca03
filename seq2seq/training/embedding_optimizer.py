"""The optimiser of the embeddings, in which tokens with similar spellings learn from each other.

A whole-word token hides its stem and its ending, on which agreement and elision depend. So each
embedding is trained as if it were the sum of one vector for the token and one vector for each of
its affixes (compare Botha and Blunsom, 2014). Only that sum is stored: an update of an affix's
vector is added to every row that has the affix. The network is therefore unchanged, and translates
no more slowly.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from seq2seq.text.lang import SPECIALS, Lang

MEAN_SQUARE_DECAY = 0.98  # per update, like Adam's beta 2
EPSILON = 1e-8
# Weight decay and the affix update touch every row, so they are applied only every this many steps.
DENSE_UPDATE_INTERVAL = 8
STEM_LENGTH = 5
SUFFIX_LENGTHS = (1, 2, 3)
NO_AFFIX = 0


def affix_ids(lang: Lang) -> Tensor:
    """Return the ids [tokens, 5] of the first letter, stem and suffixes of each token of `lang`.

    An affix that belongs to only one token gets the id NO_AFFIX.
    """
    affixes = [_affixes(lang.tokenizer.surface(token)) for token in lang.word2int]
    counts = Counter(affix for token_affixes in affixes for affix in token_affixes)
    shared = (affix for affix, count in counts.items() if count > 1)
    ids = {affix: number for number, affix in enumerate(shared, NO_AFFIX + 1)}
    rows = [[ids.get(affix, NO_AFFIX) for affix in token_affixes] for token_affixes in affixes]
    return nn.functional.pad(torch.tensor(rows), (0, 0, len(SPECIALS), 0), value=NO_AFFIX)


def _affixes(text: str) -> list[str]:
    """List the affixes of a token. Its `text` starts with a space if the token starts a word."""
    first_letter = text[: 1 + text.startswith(" ")]
    suffixes = [f"suffix {length} {text.lower()[-length:]}" for length in SUFFIX_LENGTHS]
    return [f"first {first_letter}", f"stem {text.lower().lstrip()[:STEM_LENGTH]}", *suffixes]


class EmbeddingOptimizer(torch.optim.Optimizer):
    """RMSprop with one mean square for each row, no momentum, and decoupled weight decay.

    A sparse gradient, of only the rows that a batch touched, gives the same update as the dense one
    that a GPU computes. Each parameter group needs `lr`, and `step`, the number of this update.
    """

    found_inf: Tensor  # set before each step; 1 skips it, as in torch's fused optimisers

    def __init__(
        self, groups: Iterable[Any], weight_decay: float, affixes: Tensor, affix_lr_scale: float
    ) -> None:
        """`affixes` comes from `affix_ids`. Their vectors learn at `affix_lr_scale` times `lr`."""
        super().__init__(groups, {})
        self._weight_decay = weight_decay
        self._affixes = affixes
        self._affix_count = int(affixes.max()) + 1
        self._affix_lr_scale = affix_lr_scale

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update each embedding matrix from its gradient."""
        (group,) = self.param_groups
        for embeddings in group["params"]:
            if embeddings.grad is not None:
                self._update_rows(embeddings, embeddings.grad, group["lr"])
                if (group["step"] + 1) % DENSE_UPDATE_INTERVAL == 0:
                    self._update_all_rows(embeddings, group["lr"] * (1 - self.found_inf))

    def _update_rows(self, embeddings: Tensor, gradient: Tensor, lr: float) -> None:
        """Update the rows that have a `gradient`, and add it to that of their affixes."""
        state = self.state[embeddings] = self.state[embeddings] or self.initial_state(embeddings)
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, gradient = gradient.indices()[0], gradient.values()
        else:
            rows = torch.arange(len(embeddings), device=embeddings.device)
        is_finite = 1 - self.found_inf  # 0 or 1; an `if` would make the host wait for a GPU
        gradient = gradient.nan_to_num().mul_(is_finite)
        state["step"] += is_finite
        state["mean_square"] *= MEAN_SQUARE_DECAY**is_finite
        state["mean_square"].index_add_(0, rows, _weighted_mean_square(gradient))
        if self._affix_lr_scale:
            for affixes in self._affixes[rows].t().contiguous():
                state["affix_gradient"].index_add_(0, affixes, gradient)
        step_sizes = -lr / _root_mean_square(state["mean_square"][rows], state["step"])
        embeddings.index_add_(0, rows, gradient.mul_(step_sizes))

    def _update_all_rows(self, embeddings: Tensor, lr: Tensor) -> None:
        """Apply the weight decay and the affixes' gradient of the last interval."""
        if self._weight_decay:
            embeddings.mul_((1 - lr * self._weight_decay).clamp(min=0) ** DENSE_UPDATE_INTERVAL)
        if not self._affix_lr_scale:
            return
        state = self.state[embeddings]
        gradient = state["affix_gradient"]
        gradient[NO_AFFIX].zero_()
        state["affix_mean_square"].mul_(MEAN_SQUARE_DECAY).add_(_weighted_mean_square(gradient))
        scale = _root_mean_square(state["affix_mean_square"], state["step"] / DENSE_UPDATE_INTERVAL)
        gradient.mul_(-lr * self._affix_lr_scale / scale)
        embeddings += nn.functional.embedding_bag(self._affixes, gradient, mode="sum")
        gradient.zero_()

    def initial_state(self, embeddings: Tensor) -> dict[str, Tensor]:
        """Return the state of `embeddings` before their first update."""
        state = {
            "step": embeddings.new_zeros(()),
            "mean_square": embeddings.new_zeros(len(embeddings)),
        }
        if self._affix_lr_scale:
            state["affix_gradient"] = embeddings.new_zeros(self._affix_count, embeddings.size(1))
            state["affix_mean_square"] = embeddings.new_zeros(self._affix_count)
        return state


def _weighted_mean_square(gradient: Tensor) -> Tensor:
    """Return what each row of `gradient` adds to the moving average of its mean square."""
    return gradient.norm(dim=1).square() * ((1 - MEAN_SQUARE_DECAY) / gradient.size(1))


def _root_mean_square(moving_average: Tensor, updates: Tensor) -> Tensor:
    """Return the root [rows, 1] of a `moving_average` [rows], with Adam's bias correction."""
    unbiased = moving_average / (1 - MEAN_SQUARE_DECAY ** updates.clamp(min=1))
    return (unbiased.sqrt() + EPSILON)[:, None]
