"""Training an adapter and a proposer together, with a cosine classifier that is thrown away afterwards."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.backbones.lora import Adaptable
from boxgraft.backbones.vit import Backbone
from boxgraft.devices import device
from boxgraft.graft.naming import Namer
from boxgraft.graft.settings import Adapting
from boxgraft.graft.windows import Window, Windows
from boxgraft.heads import pooling
from boxgraft.heads.proposer import Dense, unit_tokens
from boxgraft.heads.roi_features import detail_features
from boxgraft.inference.domain import Domain
from boxgraft.runtime.weights import BackboneId
from boxgraft.structures import ops
from boxgraft.training.loop import optimise, seeded
from boxgraft.training.proposer_loss import dense_and_refiner_loss
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule

BATCH = 2
PROPOSED, JITTERED = 16, 12


class Trainee(nn.Module):
    def __init__(self, backbone: BackboneId, start: Domain, settings: Adapting, seed: int) -> None:
        """The proposer, the class means and any adapter start as those of the lesson so far."""
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            network = Backbone(backbone.folder())
        self.network = Adaptable(network, settings.rank, settings.first_block, seeded(seed, "adapter"))
        if start.adapter:
            self.network.go_on_from(start.adapter)
        assert start.proposers[0]
        self.proposer = deepcopy(start.proposers[0]).requires_grad_(True)
        self.settings, self.namer = settings, Namer(start, settings.logit_scale)
        self.to(device())

    def train_on(self, windows: Windows, steps: int, cycle: int, seed: int, title: str) -> None:
        settings = self.settings
        rate = settings.rate * (settings.later_rate if cycle else 1)
        optimise(
            self,
            lambda _, generator: self._loss(windows.draw(generator), generator),
            Schedule(steps, rate, BATCH, optimiser=settings.optimiser),
            seed=seeded(seed, "cycle", cycle).initial_seed(),
            title=title,
            rate_factor=lambda name: settings.proposer_rate if name.startswith("proposer.") else 1,
        )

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
        labels = torch.tensor([*(self.namer.label_of.get(name, 0) for name in window.names), 0])[owner] * (
            overlap > 0.5
        )

        plain = pooling.mean(window.background[..., None], boxes)[:, 0].square()
        plain *= (overlap < 0.3) & (ops.share_inside(boxes[:, None], window.ignored) < 0.5).all(1)
        weights = torch.where(
            overlap > 0.5, F.pad(window.seen, (0, 1))[owner] > self.settings.legible, 0.5 * plain
        )
        logits = self.namer(detail_features(tokens, boxes))
        return F.cross_entropy(logits, labels, reduction="none") @ weights / (weights.sum() + 4)
