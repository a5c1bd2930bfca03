"""The optimiser of embedding tables, whose cost does not grow with the vocabulary."""

import torch
from torch import Tensor

_DECAY = 0.98  # of the mean square, at each step
_EPSILON = 1e-8


class RowRMSprop(torch.optim.Optimizer):
    """RMSprop with one mean square for each row, and with no momentum or weight decay.

    A row without a gradient does not move. So a sparse gradient, of only the rows that a batch
    touched, gives the same update as the dense one that a GPU computes.
    """

    found_inf: Tensor  # set before each step; 1 skips it, as in torch's fused optimisers

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update each table from its gradient."""
        (group,) = self.param_groups
        for table in group["params"]:
            if table.grad is not None:
                self._update(table, table.grad, group["lr"])

    def _update(self, table: Tensor, gradient: Tensor, lr: float) -> None:
        state = self.state[table]
        if not state:
            state["step"] = table.new_zeros(())
            state["mean_square"] = table.new_zeros(len(table))
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, gradient = gradient.indices()[0], gradient.values()
        else:
            rows = torch.arange(len(table), device=table.device)
        is_taken = 1 - self.found_inf
        gradient = gradient.nan_to_num() * is_taken
        state["step"] += is_taken
        state["mean_square"] *= _DECAY**is_taken
        state["mean_square"].index_add_(0, rows, gradient.square().mean(dim=1), alpha=1 - _DECAY)
        unbiased = state["mean_square"][rows] / (1 - _DECAY ** state["step"].clamp(min=1))
        table.index_add_(0, rows, gradient / (unbiased.sqrt() + _EPSILON)[:, None], alpha=-lr)
