"""Fitting the rows of a linear softmax."""

import torch
from torch import Tensor


def fit_rows(
    features: Tensor, targets: Tensor, weights: Tensor, *, l2: float, iterations: int = 100
) -> Tensor:
    """Rows (C, D + 1), the bias last, that minimise the weighted cross-entropy, by L-BFGS.

    Background has the target -1, and no row: its logit is zero.
    """
    classes = int(targets.max()) + 1
    weights = weights / weights.sum()
    centre = weights @ features
    wanted = torch.nn.functional.one_hot(targets + 1, classes + 1)[:, 1:].T * weights
    rows = features.new_zeros(classes, features.shape[1] + 1)
    gain = 10.0  # features have unit length, so the weights must grow much further than the bias

    def unpack() -> tuple[Tensor, Tensor]:
        weight = gain * rows[:, :-1]
        return weight, rows[:, -1:] - 3 - weight @ centre[:, None]

    def loss() -> Tensor:
        weight, bias = unpack()
        logits = (features @ weight.T).T + bias
        total = torch.logaddexp(logits.logsumexp(0), logits.new_zeros(()))
        error = (logits - total).clamp(min=-40).exp() * weights - wanted
        slope = error.sum(1, keepdim=True)
        rows.grad = torch.cat([gain * (error @ features - slope * centre + l2 * weight), slope], 1)
        return total @ weights - (wanted * logits).sum() + l2 / 2 * weight.square().sum()

    torch.optim.LBFGS(
        [rows], max_iter=iterations, history_size=10, tolerance_grad=1e-6, line_search_fn="strong_wolfe"
    ).step(loss)
    return torch.cat(unpack(), 1)
