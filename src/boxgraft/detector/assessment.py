"""Running a model over a labelled set, to score it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import torch

from boxgraft.data import Dataset, LabelledImage
from boxgraft.detector import streaming
from boxgraft.evaluation import Diagnostics, Evaluation, Renaming, evaluate, renamed
from boxgraft.evaluation.diagnostics import Examiner, Sums
from boxgraft.inference.pipeline import Pipeline
from boxgraft.runtime import launch
from boxgraft.runtime.views import Picture
from boxgraft.structures import Detections


def assess(
    pipeline: Pipeline,
    base: Sequence[str],
    novel: Sequence[str],
    dataset: Dataset,
    names: Renaming | None,
    *,
    threshold: float,
    threaded: bool = False,
) -> Evaluation:
    classes = [*base, *novel]
    if names is not None:
        dataset = renamed(dataset, names, classes)
    examiner = Examiner(pipeline.names, base, novel)
    sums: list[Sums] = []

    @torch.no_grad()
    def detect(image: Picture) -> Detections:
        assert isinstance(image, LabelledImage)
        result = pipeline.examine(image)
        sums.append(examiner.sums(image, result.proposals.numpy(), result.probabilities.numpy()))
        return pipeline.detections(result).only(classes)

    detections = streaming.over_dataset(detect, dataset, threaded=threaded)
    scored = evaluate(dataset, detections, base=base, novel=novel, threshold=threshold)
    return replace(scored, diagnostics=Diagnostics.of(chain(*launch.gathered(sums))))
