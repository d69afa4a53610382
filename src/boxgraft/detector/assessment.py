"""Running a model over a labelled set, to score it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor

from boxgraft.data import Dataset, LabelledImage
from boxgraft.detector import streaming
from boxgraft.evaluation import Diagnostics, Evaluation, Renaming, evaluate, renamed
from boxgraft.evaluation.diagnostics import Examiner, Sums
from boxgraft.inference.families import Detecting
from boxgraft.runtime import launch
from boxgraft.runtime.views import Picture
from boxgraft.structures import Detections


def assess(
    pipeline: Detecting,
    columns: Sequence[str],
    base: Sequence[str],
    novel: Sequence[str],
    dataset: Dataset,
    names: Renaming | None,
    *,
    threshold: float,
    threaded: bool = False,
) -> Evaluation:
    """`columns` names the probabilities that the pipeline shows a watcher, hidden classes included."""
    classes = [*base, *novel]
    if names is not None:
        dataset = renamed(dataset, names, classes)
    examiner = Examiner(columns, base, novel)
    sums: list[Sums] = []

    @torch.no_grad()
    def detect(image: Picture) -> Detections:
        def watch(proposals: Tensor, probabilities: Tensor) -> None:
            assert isinstance(image, LabelledImage)
            sums.append(examiner.sums(image, proposals.numpy(force=True), probabilities.numpy(force=True)))

        return pipeline.detect(image, 0, watch).only(classes)

    detections = streaming.over_dataset(detect, dataset, threaded=threaded)
    scored = evaluate(dataset, detections, base=base, novel=novel, threshold=threshold)
    return replace(scored, diagnostics=Diagnostics.of(chain(*launch.gathered(sums))))
