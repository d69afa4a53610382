"""Scoring a model's detections on a labelled set."""

from collections import Counter
from collections.abc import Iterable, Sequence

from boxgraft.data import Dataset, census, name_key
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.coco import coco_scores
from boxgraft.evaluation.figures import Scores
from boxgraft.evaluation.records import Records, tabulate
from boxgraft.evaluation.report import Evaluation
from boxgraft.evaluation.thresholds import OperatingPoint, checked
from boxgraft.evaluation.voc import voc_scores
from boxgraft.structures import Detections
from boxgraft.text import some


def evaluate(
    dataset: Dataset,
    detections: Iterable[Detections],
    *,
    base: Sequence[str],
    novel: Sequence[str],
    threshold: float = THRESHOLD,
) -> Evaluation:
    """Score `detections`, one for each image of `dataset` in order, from a model with these classes.

    Pass detections of every score: `threshold` is applied here, to precision, recall and F1 alone.
    A class that is in both `base` and `novel` counts as base. The classes are checked before the first
    detection is asked for, so a lazy `detections` costs nothing when they don't fit.
    """
    threshold = checked(threshold)
    base_keys = {name_key(name) for name in base}
    known = {name_key(name): name for name in [*base, *novel]}
    boxes = count_boxes(dataset)
    classes = [name for key, name in known.items() if key in boxes]
    unknown = [name for name in dataset.classes if name_key(name) not in known]
    if not classes:
        raise BoxgraftError(
            f"nothing to score: the data has no boxes of the model's classes ({some(list(known.values()))});"
            f" its own are: {some(dataset.classes)}"
        )

    absent = [name for key, name in known.items() if key not in boxes]
    names = [*classes, *absent, *unknown]
    truth, found = tabulate(dataset, detections, names)
    scored = len(classes)
    by_coco = coco_scores(truth[truth["label"] < scored], found[found["label"] < scored], scored)
    records, by_class = Records(dataset, names, scored, truth, found), {}
    for name, coco in zip(classes, by_coco, strict=True):
        own, wanted = records.found_as([name]), boxes[name_key(name)]
        shown, best = OperatingPoint.at(threshold, own, wanted), OperatingPoint.best(own, wanted)
        shares = coco | voc_scores(own, wanted)
        by_class[name] = Scores(shown, best, wanted, **{key: 100 * share for key, share in shares.items()})

    def together(group: Sequence[str]) -> Scores | None:
        return (
            Scores.together({name: by_class[name] for name in group}, records, threshold) if group else None
        )

    taught = [name for name in classes if name_key(name) not in base_keys]
    return Evaluation(
        threshold=threshold,
        overall=Scores.together(by_class, records, threshold),
        base=together([name for name in classes if name not in taught]),
        novel=together(taught),
        by_class=by_class,
        images=len(dataset),
        novel_classes=taught,
        absent=absent,
        unknown=unknown,
        records=records,
    )


def count_boxes(dataset: Dataset) -> Counter[str]:
    """How many boxes of each class count, being neither difficult nor a crowd, by `name_key`."""
    counts: Counter[str] = Counter()
    for row in census(dataset):
        counts[name_key(row.name)] += row.boxes - row.ignored
    return +counts
