"""The classifier under which an adapter trains: a head's whitened cosines, with means that can move.

Whitening matters. Under plain cosines the adapter learns whichever cue is largest, such as the table that an
example lay on, and here it builds on the faint ones that already tell the classes apart.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.heads.discriminant import Whitening
from boxgraft.inference.domain import Domain


class Namer(nn.Module):
    def __init__(self, domain: Domain, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.label_of = {name: label for label, name in enumerate(domain.classes, 1)}
        """Background is 0."""
        classes = [one.examples.details for one in domain.classes.values()]
        others = [one.cluster.details for one in domain.negatives]
        self.whitening = Whitening.of(classes, others, domain.settings.detail_ridge)
        means = torch.stack(
            [others[0].mean if others else 0 * classes[0].mean, *(one.mean for one in classes)]
        )
        # Each number is about 0.1, so that the adapter's rate suits these too. Flat, they are left to AdamW.
        self.means = nn.Parameter(0.1 * means.shape[1] ** 0.5 * self.whitening(means).flatten())

    def forward(self, details: Tensor) -> Tensor:
        """(N, 1 + K) logits."""
        return (
            self.scale * self.whitening(details) @ F.normalize(self.means.cpu().view(-1, details.shape[1])).T
        )
