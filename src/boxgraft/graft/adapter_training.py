"""Training an adapter and a proposer together, with a cosine classifier that is thrown away afterwards."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.backbones.lora import Adaptable
from boxgraft.backbones.vit import Backbone
from boxgraft.devices import device
from boxgraft.graft.settings import Adapting
from boxgraft.graft.windows import Window, Windows
from boxgraft.heads import pooling
from boxgraft.heads.proposer import Dense, Proposer, unit_tokens
from boxgraft.heads.roi_features import BANDS, INNER
from boxgraft.inference.domain import Domain
from boxgraft.runtime.weights import BackboneId
from boxgraft.structures import ops
from boxgraft.training.loop import optimise, seeded
from boxgraft.training.proposer_loss import dense_and_refiner_loss
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule

BATCH = 2
PROPOSED, JITTERED = 16, 12
SCALE = 12.0
"""Of the cosines."""


class Trainee(nn.Module):
    def __init__(self, backbone: BackboneId, start: Domain, settings: Adapting, seed: int) -> None:
        """The proposer and the class means start as those of the frozen lesson."""
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            network = Backbone(backbone.folder())
        self.network = Adaptable(network, settings.rank, settings.first_block, seeded(seed, "adapter"))
        assert start.proposers[0]
        self.proposer = deepcopy(start.proposers[0]).requires_grad_(True)
        self.settings, self.label_of = settings, {name: n for n, name in enumerate(start.classes, 1)}

        means = torch.stack([one.examples.details.mean for one in start.classes.values()])
        others = start.negatives[0].cluster.details.mean if start.negatives else 0 * means[0]
        means = torch.cat([others[None], means]).unflatten(1, (BANDS, -1)).mean(1)
        self.centre = (means[0] + means[1:].mean(0)) / 2
        # Each number is about 0.1, so that the adapter's rate suits these too. Flat, they are left to AdamW.
        self.prototypes = nn.Parameter(
            0.1 * means.shape[1] ** 0.5 * F.normalize(means - self.centre).flatten()
        )
        self.to(device())

    def train_on(self, windows: Windows, steps: int, rate: float, seed: int, title: str) -> None:
        settings = self.settings
        optimise(
            self,
            lambda _, generator: self._loss(windows.draw(generator), generator),
            Schedule(steps, rate * settings.rate, BATCH, optimiser=settings.optimiser),
            seed=seeded(seed, title).initial_seed(),
            title=title,
            rate_factor=lambda name: settings.proposer_rate if name.startswith("proposer.") else 1,
        )

    def frozen_proposer(self) -> Proposer:
        return deepcopy(self.proposer).requires_grad_(False).cpu().half().float()

    def _loss(self, window: Window, generator: torch.Generator) -> Tensor:
        raw = self.network(window.pixels)
        tokens, weights = unit_tokens(raw), torch.ones(len(window.boxes))
        scene = Scene(
            raw, window.boxes, weights, window.ignored, self.settings.background * window.background
        )
        dense = self.proposer(tokens)
        finding = dense_and_refiner_loss(self.proposer, tokens, dense, scene, generator)
        return finding + self.settings.naming * self._naming_loss(tokens, dense, window, generator)

    def _naming_loss(
        self, tokens: Tensor, dense: Dense, window: Window, generator: torch.Generator
    ) -> Tensor:
        """On the best proposals, the labelled boxes, and boxes near those. Label 0 is background."""
        truth, side = window.boxes, len(tokens)
        near = truth[torch.randint(len(truth), (JITTERED,), generator=generator)] if len(truth) else truth
        boxes = torch.cat(
            [dense.boxes.detach()[dense.best(PROPOSED)], truth, ops.jitter(near, 0.25, generator)]
        )
        boxes = ops.clip(boxes, side, side)
        overlap, owner = ops.best(ops.iou(boxes[:, None], truth))
        labels = torch.tensor([*(self.label_of.get(name, 0) for name in window.names), 0])[owner] * (
            overlap > 0.5
        )

        plain = pooling.mean(window.background[..., None], boxes)[:, 0].square()
        plain *= (overlap < 0.3) & (ops.share_inside(boxes[:, None], window.ignored) < 0.5).all(1)
        weights = torch.where(overlap > 0.5, 1, 0.5 * plain)
        features = pooling.mean(tokens.flatten(2), ops.grow(boxes, INNER)).unflatten(1, tokens.shape[2:])
        features = F.normalize(F.normalize(features, dim=2).flatten(1) - self.centre)
        logits = SCALE * features @ F.normalize(self.prototypes.cpu().view(-1, features.shape[1])).T
        return F.cross_entropy(logits, labels, reduction="none") @ weights / (weights.sum() + 4)
