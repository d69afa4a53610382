"""Stage I (section 3.3): training the generator against the frozen RoI head, from the statistics alone."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.inference.model import Model
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.generator import FeatureGenerator
from boxgraft.papers.defrcn.networks import Forger, built, stored
from boxgraft.papers.defrcn.roi_head import RoiHead
from boxgraft.papers.expandable.base import ImprintedBase
from boxgraft.papers.niff.presets import Forging
from boxgraft.runtime import cache
from boxgraft.statistics.profiles import Profile
from boxgraft.training.loop import optimise, seeded
from boxgraft.training.schedule import Schedule

PROBES, PROBED = 20, 16
"""How often in a run its progress is measured, and on how many features of each class."""


def not_for_this_family(job: str) -> BoxgraftError:
    return BoxgraftError(
        f"{job} is for the hidden layers of a `defrcn` RoI head, and this model's head is linear: "
        "`learn --method graft` needs no generator, or `train --arch defrcn` makes such a base"
    )


def rcnn_of(model: Model, job: str) -> RcnnBase:
    if not isinstance(model.base.native, RcnnBase):
        raise not_for_this_family(job)
    return model.base.native


def generator_loss(
    head: RoiHead, profiles: dict[str, Profile], forged: Tensor, labels: Tensor, settings: Forging
) -> Tensor:
    """Equation 4, for one batch. Its features are held to the statistics of its first label."""
    _, seen = head.watched(forged)
    divergences = [profile.divergence(int(labels[0]), seen[place]) for place, profile in profiles.items()]
    cross_entropy = F.cross_entropy(seen["logits"], labels + 1)
    if settings.literal:
        cross_entropy = cross_entropy / (seen["logits"].shape[1] - 1)
    return settings.divergence * torch.stack(divergences).mean() + settings.cross_entropy * cross_entropy


def with_forger(model: Model, settings: Forging, seed: int, start: Forger | None = None) -> Model:
    """`model` with a generator for all its classes. From `start`, only its missing heads are trained."""
    rcnn = rcnn_of(model, "forge")
    counts = rcnn.statistics.counts
    head, classes, channels = rcnn.network.module.head, len(counts), rcnn.network.resnet.channels
    design = start.design if start else settings.design
    start = None if design.shared_head else start
    first = start.classes if start else 0
    left_out = {"both": "none", "norms": "activation ", "activations": "norm "}[settings.watchers]
    profiles = {
        place: (profile if settings.class_wise else profile.pooled(counts)).to(device())
        for place, profile in rcnn.profiles.items()
        if not place.startswith(left_out)
    }
    module = built(
        lambda: FeatureGenerator(design, classes, channels, rcnn.network.design.bins),
        seed,
        start.weights if start else None,
    )
    probed = sorted({round(number * settings.steps / PROBES) for number in range(PROBES + 1)})
    history = module.history = nn.Buffer(torch.zeros(len(probed), 4))  # so that a checkpoint holds it

    def loss(sample: int, generator: torch.Generator) -> Tensor:
        labels = torch.full((settings.features,), first + sample % (classes - first))
        if not settings.class_wise:
            labels = torch.tensor(counts).float().multinomial(settings.features, True, generator=generator)
        labels = labels.to(device())
        return generator_loss(head, profiles, module(labels, generator), labels, settings)

    @torch.no_grad()
    def probe(step: int, gradients: object = None) -> None:
        if step in probed:
            history[probed.index(step)] = torch.tensor([step, *quality(module, head, seeded(seed, "probe"))])

    schedule = Schedule(settings.steps, settings.rate, classes - first, 5e-5, 0, settings.optimiser, clip=10)
    optimise(
        module,
        loss,
        replace(schedule, drops=() if settings.optimiser == "sgd" else None),
        seed=seed,
        title="Training the generator",
        run=cache.key("forge", rcnn.network.fingerprint, counts, start and start.fingerprint, settings, seed),
        rate_factor=lambda name: float(start is None or not name.startswith("trunk.")),
        on_gradients=probe,
    )
    probe(settings.steps)
    weights = stored(module)
    for name, old in start.weights.items() if start else ():
        weights[name][: len(old)] = old  # which weight decay has touched
    rcnn = replace(rcnn, forger=Forger(design, classes, weights, history.clone()))
    return replace(
        model, base=replace(model.base, native=rcnn) if isinstance(model.base, ImprintedBase) else rcnn
    )


def quality(
    module: FeatureGenerator, head: RoiHead, generator: torch.Generator, count: int = PROBED
) -> tuple[float, float, float]:
    """Over the classes, the mean and the lowest probability of their forged features, and their variance."""
    probabilities, variances = [], []
    for label in range(module.classes):
        features = head(module(torch.full((count,), label, device=device()), generator))
        probabilities.append(float(head.logits(features).softmax(1)[:, 1 + label].mean()))
        variances.append(float(features.var(0).mean()))
    return sum(probabilities) / module.classes, min(probabilities), sum(variances) / module.classes
