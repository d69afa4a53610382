"""Learning what a class is not: from boxes marked wrong, empty pictures, and decoys among the examples."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch

from boxgraft.data import LabelledImage
from boxgraft.defaults import THRESHOLD
from boxgraft.graft.negatives import decoys
from boxgraft.graft.samples import RANK, SOMETHING_ELSE, UNKNOWN, Evidence, Samples
from boxgraft.inference.classifier import Classifier, gate_of
from boxgraft.inference.families import pipeline_of, view_of
from boxgraft.inference.model import Correction, Model
from boxgraft.progress import track
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.training.prime_sampling import PrimeSampler

NEARLY_SHOWN = 0.28
"""A box that scores this much is worth correcting, since its like may well pass the threshold."""
AROUND_WRONG = 12
TOGETHER = 8
"""Wrong boxes to a correction. More might be too unlike each other for one gate to stop them all."""


def without_contradicted(model: Model, evidence: Evidence) -> Model:
    """Drop the corrections that stand against most of a lesson's examples: the latest word holds."""

    def holds(correction: Correction) -> bool:
        if correction.name not in evidence.names:
            return True
        examples = evidence.examples[evidence.examples.label == evidence.names.index(correction.name)]
        features = examples.features if correction.name in model.base.classes else examples.details
        return bool(gate_of(model, correction).passes(features).mean() > 0.5)

    return replace(model, corrections=tuple(filter(holds, model.corrections)))


def with_decoys(model: Model, evidence: Evidence, patches: int) -> Model:
    """Corrections for the hard negatives in a lesson's images, which the rows alone let through."""
    others = evidence.others
    scores, winners = others.verdicts(Classifier(model, patches))
    found = []
    for label, name in enumerate(evidence.names):
        if name in model.base.classes:
            continue
        claimed = others[(winners == model.label_of[name]) & (scores > NEARLY_SHOWN)]
        examples = evidence.examples[evidence.examples.label == label]
        unboxed = decoys(examples, claimed[claimed.label == UNKNOWN])
        wrong = Samples.join([claimed[claimed.label == SOMETHING_ELSE], unboxed])
        if len(wrong):
            found.append(Correction(name, Gaussian.of(wrong.details, len(wrong), RANK), certain=False))
    return replace(model, corrections=(*model.corrections, *found))


def trusts_empty_pictures(model: Model, evidence: Evidence, patches: int) -> bool:
    """Whether the pictures without boxes, among a lesson's examples, are empty rather than skipped.

    They are not trusted if the boxed pictures have many unboxed instances too, or if they hold several
    things that pass for examples as well as the examples do.
    """
    classifier = Classifier(model, patches)
    unboxed = evidence.others[evidence.others.label == UNKNOWN]
    scores, winners = unboxed.verdicts(classifier)
    labels = torch.tensor([model.label_of[name] for name in evidence.names])
    shown = (scores >= THRESHOLD) & torch.isin(winners, labels)
    beside_examples = torch.isin(unboxed.image, evidence.examples.image)
    if (shown & beside_examples).sum() >= max(2, 0.2 * len(evidence.examples)):
        return False
    alone = scores[shown & ~beside_examples]
    return len(alone) < 3 or bool(alone.median() < 0.9 * evidence.examples.verdicts(classifier)[0].median())


def false_alarms(model: Model, empty: Sequence[LabelledImage], names: Collection[str]) -> list[LabelledImage]:
    """Pictures with nothing in them, boxed with what the model takes for one of `names`."""
    if not empty:  # a pipeline solves every discriminant as it is built
        return []
    pipeline, boxed = pipeline_of(model), []
    for image in track(empty, "Checking empty pictures"):
        found = pipeline.detect(image, NEARLY_SHOWN).only(names)
        boxed.append(image.with_boxes(found.xyxy, found.names))
    return boxed


def with_corrections(model: Model, wrong: Sequence[LabelledImage], generator: torch.Generator) -> Model:
    """Every box of `wrong` has one of the model's names, and is not that."""
    samples = defaultdict(list)
    for image in track([image for image in wrong if image.names], "Learning corrections"):
        for name in dict.fromkeys(image.names):
            coarse = name in model.base.classes
            branch = model.branches[0 if coarse else model.taught[name].branches[-1]]
            view = view_of(model, image, branch.patches)
            marked = torch.tensor(image.select([each == name for each in image.names]).xyxy)
            boxes = PrimeSampler().around(
                marked, [AROUND_WRONG] * len(marked), (image.width, image.height), generator
            )
            samples[name].append(view.features(boxes) if coarse else view.details(boxes))
    found = [
        Correction(name, Gaussian.of(features, len(features) // AROUND_WRONG, RANK), certain=True)
        for name, parts in samples.items()
        for features in torch.cat(parts).split(TOGETHER * AROUND_WRONG)
    ]
    return replace(model, corrections=(*model.corrections, *found))
