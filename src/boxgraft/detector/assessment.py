"""Running a model over a labelled set, to score it."""

from collections.abc import Mapping, Sequence

import torch

from boxgraft.assembly.families import Detecting
from boxgraft.data import Dataset
from boxgraft.detector import streaming
from boxgraft.evaluation import Evaluation, evaluate


def assess(
    pipeline: Detecting,
    columns: Sequence[str],
    base: Sequence[str],
    novel: Sequence[str],
    dataset: Dataset,
    names: Mapping[str, str] | None,
) -> Evaluation:
    """`columns` names the probabilities that the pipeline shows a watcher, hidden classes included."""
    detect = torch.no_grad()(lambda image: pipeline.detect(image, 0).only([*base, *novel]))
    return evaluate(dataset, streaming.over_dataset(detect, dataset), base=base, novel=novel)
