"""Average precision at IoU 0.5 by the rule of the VOC 2007 development kit."""

import numpy as np
from numpy.typing import NDArray

from boxgraft.evaluation.matching import ranking


def voc_scores(found: np.ndarray, wanted: int) -> dict[str, float]:
    """`ap50` and `recall` from the detections of a class with so many boxes that count."""
    return {
        "ap50": float(precision_curve(found, wanted, 10).mean()),
        "recall": float(found["right"].sum() / wanted),
    }


def precision_curve(found: np.ndarray, wanted: int, steps: int) -> NDArray[np.float64]:
    """The best precision at each recall from 0 to 1, or beyond it, in so many steps."""
    found = found[~found["excused"]]
    hits = np.cumsum(found["right"][ranking(found["score"])])
    precision = hits / np.arange(1, len(hits) + 1)
    # Whole numbers, because in floats 3 hits of 10 fall short of the recall point 3 * 0.1.
    return np.array([precision[hits * steps >= step * wanted].max(initial=0) for step in range(steps + 1)])
