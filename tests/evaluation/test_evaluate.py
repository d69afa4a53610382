import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from boxgraft.data import Dataset, LabelledImage
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import evaluate
from boxgraft.evaluation.matching import match
from boxgraft.structures import Detections

A, B, C, NOWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (80, 80, 90, 90)


def labelled(boxes, names="cat", difficult=(), crowd=()):
    """An image with these boxes. `difficult` and `crowd` are places among them."""
    places = np.arange(len(boxes))
    return LabelledImage(
        source=Path("unread.jpg"),
        width=500,
        height=500,
        xyxy=np.array(boxes, np.float32).reshape(-1, 4),
        names=[names] * len(boxes) if isinstance(names, str) else list(names),
        difficult=np.isin(places, difficult),
        crowd=np.isin(places, crowd),
    )


def found(boxes, names="cat", scores=None):
    """Detections that rank in the order given, unless they have scores."""
    return Detections(
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(np.linspace(0.9, 0.1, len(boxes)) if scores is None else scores, np.float32),
        [names] * len(boxes) if isinstance(names, str) else list(names),
    )


def score(images, detections):
    return evaluate(Dataset(images), detections, base=["cat"], novel=[]).overall


TEN = [(20 * i, 0, 20 * i + 10, 10) for i in range(10)]

# The expected figure is the sum of the best precision at each of the 11 recall points.
ON_PAPER = {
    "all found": (labelled([A, B]), [A, B], 11),
    "no detections": (labelled([A]), [], 0),
    "half found": (labelled([A, B]), [A], 6),
    "a false box first": (labelled([A]), [NOWHERE, A], 11 / 2),
    "a false box last": (labelled([A]), [A, NOWHERE], 11),
    "right, wrong, right of three": (labelled([A, B, C]), [A, NOWHERE, B], 4 + 3 * 2 / 3),
    "a second hit is wrong": (labelled([A, B]), [A, A, B], 6 + 5 * 2 / 3),
    "IoU of exactly a half misses": (labelled([A]), [(0, 0, 10, 5)], 0),
    "IoU just over a half hits": (labelled([A]), [(0, 0, 10, 5.1)], 11),
    "three of ten reach recall 0.3": (labelled(TEN), TEN[:3], 4),
    "a taken best match gives no second choice": (labelled([A, (1, 0, 11, 10)]), [A, A], 6),
    "a difficult box need not be found": (labelled([A, B], difficult=[1]), [A], 11),
    "hits on a difficult box are free": (labelled([A, B], difficult=[1]), [B, B, A], 11),
    "a part of a difficult box is wrong": (labelled([A, B], difficult=[1]), [(20, 0, 23, 3), A], 11 / 2),
    "a crowd excuses boxes inside it": (labelled([A, (70, 70, 200, 200)], crowd=[1]), [NOWHERE, A], 11),
    "a crowd hides no hit": (labelled([A, (0, 0, 10, 11)], crowd=[1]), [(0, 0, 10, 11)], 11),
    "a detection of no area is wrong": (labelled([A]), [(5, 5, 5, 5), A], 11 / 2),
}


@pytest.mark.parametrize(("image", "boxes", "points"), ON_PAPER.values(), ids=ON_PAPER)
def test_voc_ap_on_paper(image, boxes, points):
    assert score([image], [found(boxes)]).ap50 == pytest.approx(100 * points / 11)


def test_detections_rank_across_images_and_match_only_their_own():
    images = [labelled([A]), labelled([]), labelled([B])]
    detections = [found([A], scores=[0.5]), found([A], scores=[0.7]), found([B], scores=[0.9])]
    assert score(images, detections).ap50 == pytest.approx(100 * (6 + 5 * 2 / 3) / 11)


def test_coco_figures_on_paper():
    # IoU 0.72 passes five of the ten thresholds, 0.5 to 0.7.
    scores = score([labelled([A])], [found([(0, 0, 10, 7.2)])])
    assert (scores.ap, scores.coco_ap50, scores.ap75, scores.ar) == pytest.approx((50, 100, 0, 50))


@pytest.mark.parametrize(("first", "ap"), [(B, 100), ((20, 0, 23, 3), 50)])
def test_coco_ignores_a_difficult_box_but_not_its_parts(first, ap):
    scores = score([labelled([A, B], difficult=[1])], [found([first, A])])
    assert (scores.boxes, scores.ap) == (1, pytest.approx(ap))


def test_recall_counts_boxes_found_at_any_score():
    assert score([labelled([A, B, C], difficult=[2])], [found([NOWHERE, A, A, C])]).recall == 50


def test_a_match_names_the_box_that_each_detection_found():
    image = labelled([A, B, C], ["dog", "Cat", "cat"], difficult=[2])
    matches = match(found([B, A, B, C, A], ["cat"] * 4 + ["dog"], [0.2, 0.9, 0.8, 0.7, 0.1]), image)
    assert matches.box.tolist() == [-1, -1, 1, -1, 0]
    assert matches.excused.tolist() == [False, False, False, True, False]


def test_every_form_leads_with_what_the_threshold_lets_through():
    image = labelled(TEN[:5], difficult=[4])
    seen = found([TEN[0], TEN[4], NOWHERE, TEN[1], TEN[2]], scores=[0.9, 0.8, 0.7, 0.31, 0.27])
    result = evaluate(Dataset([image]), [seen], base=["cat"], novel=[])
    point = {
        "precision": 50,
        "recall": 25,
        "f1": 100 / 3,
        "threshold": 0.5,
        "right": 1,
        "wrong": 1,
        "missed": 3,
    }
    assert next(iter(result.to_dict()["overall"].values())) == pytest.approx(point)
    assert (result.overall.recall, result.overall.best_f1, result.overall.best.threshold) == (75, 75, 0.1)
    lead = "At a threshold of 0.5: precision 50.0, recall 25.0, F1 33.3."
    assert str(result).startswith(lead)
    assert lead in result._repr_html_()
    at_a_score = evaluate(Dataset([image]), [seen], base=["cat"], novel=[], threshold=0.7)
    assert at_a_score.overall.at_threshold.wrong == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_best_f1_is_what_its_threshold_gives_and_no_other_beats_it(seed):
    rng = np.random.default_rng(seed)
    boxes = rng.choice([*TEN, *[NOWHERE] * 4], 16)
    seen = found(boxes, scores=rng.random(16).round(1) + 1e-4 * rng.integers(0, 2, 16) * (seed % 2))

    def at(threshold):
        shown = seen[seen.scores >= threshold]  # as `detect` would give them
        return evaluate(Dataset([labelled(TEN)]), [shown], base=["cat"], novel=[], threshold=0).overall

    best = at(0).best
    assert at(best.threshold).f1 == best.f1 == max(at(score).f1 for score in set(seen.scores))


def test_a_group_counts_boxes_for_f1_and_classes_for_ap():
    image, seen = labelled(TEN, ["cat"] * 9 + ["dog"]), found([TEN[9]], "dog")
    result = evaluate(Dataset([image]), [seen], base=["cat"], novel=["dog"])
    assert (result.overall.f1, result.overall.ap50) == pytest.approx((200 / 11, 50))
    assert (result.over("DOG"), result.over("cat", "dog")) == (result.novel, result.overall)
    assert (result.base.at_threshold.precision, result.base.best_f1) == (0, 0)
    with pytest.raises(BoxgraftError, match="scored classes: cat, dog"):
        result.over("cat", "emu")


@pytest.mark.parametrize("threshold", [-0.1, 50, float("nan"), "0.5", None])
def test_a_threshold_must_be_a_score(threshold):
    with pytest.raises(BoxgraftError, match="from 0 to 1"):
        evaluate(Dataset([labelled([A])]), [found([A])], base=["cat"], novel=[], threshold=threshold)


def reference(images, detections, names):
    """The figures of pycocotools for each class."""

    def entry(image, name, box):
        x0, y0, x1, y1 = box.tolist()
        size = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
        return {"image_id": image, "category_id": names.index(name), **size}

    labels = [
        entry(i, name, box) | {"iscrowd": int(crowd)}
        for i, image in enumerate(images)
        for name, box, crowd in zip(image.names, image.xyxy, image.crowd, strict=True)
    ]
    results = [
        entry(i, name, box) | {"score": float(score)}
        for i, seen in enumerate(detections)
        for name, box, score in zip(seen.names, seen.xyxy, seen.scores, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(images))],
        "categories": [{"id": i} for i in range(len(names))],
        "annotations": [label | {"id": i} for i, label in enumerate(labels, 1)],
    }
    truth.createIndex()
    for category in range(len(names)):
        run = COCOeval(truth, truth.loadRes(results), "bbox")
        run.params.catIds = [category]
        run.evaluate()
        run.accumulate()
        run.summarize()
        yield 100 * run.stats[[0, 1, 2, 8]]


@pytest.mark.parametrize("seed", range(3))
def test_coco_figures_match_pycocotools(seed):
    rng = np.random.default_rng(seed)
    names = ["cat", "dog", "owl"]

    def boxes(count):
        corners = rng.uniform(0, 300, (count, 2))
        return np.hstack([corners, corners + rng.uniform(25, 200, (count, 2))])

    images, detections = [], []
    for strays in [400, *rng.integers(0, 6, 24)]:  # The first image passes COCO's limit of 100 a class.
        count = rng.integers(0, 7)
        image = labelled(
            boxes(count), rng.choice(names, count), crowd=np.flatnonzero(rng.random(count) < 0.15)
        )
        near = np.tile(image.xyxy, (2, 1)) + rng.uniform(-12, 12, (2 * count, 4))
        scores = np.concatenate([rng.uniform(0.3, 1, 2 * count), rng.uniform(0, 0.6, strays)]).round(2)
        images.append(image)
        detections.append(
            found([*near, *boxes(strays)], [*image.names * 2, *rng.choice(names, strays)], scores)
        )

    result = evaluate(Dataset(images), detections, base=names, novel=[])
    for ours, theirs in zip(result.by_class.values(), reference(images, detections, names), strict=True):
        assert 0 < ours.ap < 100
        assert [ours.ap, ours.coco_ap50, ours.ap75, ours.ar] == pytest.approx(theirs)


@pytest.fixture
def mixed():
    image = labelled([A, B, C, NOWHERE, A], ["Cat", "Cat", "fire_truck", "yak", "dog"], difficult=[4])
    seen = found([A, C, B], ["cat", "Fire Truck", "sofa"])
    return evaluate(Dataset([image]), iter([seen]), base=["cat", "dog", "sofa"], novel=["Fire Truck", "cat"])


def test_groups_average_the_classes_that_have_boxes(mixed):
    assert list(mixed.by_class) == ["cat", "Fire Truck"]
    assert mixed.base.ap50 == pytest.approx(600 / 11)
    assert mixed.novel.ap50 == 100
    assert mixed.overall.ap50 == pytest.approx((600 / 11 + 100) / 2)
    assert mixed.overall.boxes == 3


def test_unscored_classes_are_listed(mixed):
    assert (mixed.absent, mixed.unknown) == (["dog", "sofa"], ["yak"])
    assert "yak" in str(mixed)


def test_table_and_json_hold_the_same_figures(mixed):
    assert json.loads(json.dumps(mixed.to_dict()))["by_class"]["cat"]["ap50"] == mixed.base.ap50
    assert " ".join(str(mixed).splitlines()[5].split()[:9]) == "cat base 2 100.0 50.0 66.7 66.7 0.4 54.5"


def test_an_empty_group_has_no_scores():
    result = evaluate(Dataset([labelled([A])]), [found([A])], base=["cat"], novel=["owl"])
    assert result.novel is None
    assert "novel" not in str(result)


def test_names_stay_text_in_the_table():
    name = "\x1b[31m[red]"
    result = evaluate(Dataset([labelled([A], name)]), [found([A], name)], base=[], novel=[name])
    assert r"\x1b[31m[red]" in str(result)


def test_no_class_in_common_is_refused_before_any_detection():
    detections = iter([found([A])])
    with pytest.raises(BoxgraftError, match=r"cat.*yak"):
        evaluate(Dataset([labelled([A], "yak")]), detections, base=["cat"], novel=[])
    assert len(list(detections)) == 1


def test_detections_must_cover_the_images():
    with pytest.raises(ValueError, match="shorter"):
        score([labelled([A]), labelled([A])], [found([A])])
