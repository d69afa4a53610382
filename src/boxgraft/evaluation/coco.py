"""Average precision and recall by the COCO rule, computed by hotcoco."""

from typing import Any

import hotcoco
import numpy as np

MAX_DETECTIONS = 100


def coco_scores(truth: np.ndarray, found: np.ndarray, classes: int) -> list[dict[str, float]]:
    """`ap`, `coco_ap50`, `ap75` and `ar` for each label, from the records of a whole set."""
    # A box outside the range of areas is ignored yet matched by plain IoU, which is what `difficult` means.
    labelled = [
        {**box, "area": -1.0 if difficult else 1.0, "iscrowd": int(crowd)}
        for box, difficult, crowd in zip(_annotations(truth), truth["difficult"], truth["crowd"], strict=True)
    ]
    detected = [
        {**box, "area": 1.0, "score": score}
        for box, score in zip(_annotations(found), found["score"].tolist(), strict=True)
    ]
    frame = {
        "images": [{"id": image + 1} for image in np.union1d(truth["image"], found["image"]).tolist()],
        "categories": [{"id": label + 1, "name": str(label)} for label in range(classes)],
    }
    run = hotcoco.COCOeval(
        hotcoco.COCO({**frame, "annotations": labelled}),
        hotcoco.COCO({**frame, "annotations": detected}),
        "bbox",
    )
    run.params.max_dets = [MAX_DETECTIONS]
    run.evaluate()
    run.accumulate()
    assert run.eval is not None
    precision = np.asarray(run.eval["precision"])[..., 0, 0].mean(axis=1)  # (IoU 0.5 to 0.95, class)
    recall = np.asarray(run.eval["recall"])[..., 0, 0]
    return [
        {"ap": float(ap.mean()), "coco_ap50": float(ap[0]), "ap75": float(ap[5]), "ar": float(ar.mean())}
        for ap, ar in zip(precision.T, recall.T, strict=True)
    ]


def _annotations(records: np.ndarray) -> list[dict[str, Any]]:
    """Records in COCO's form. Ids start at 1, because its matching takes 0 for "none"."""
    columns = zip(*(records[column].tolist() for column in ("image", "label", "xyxy")), strict=True)
    return [
        {"id": number, "image_id": image + 1, "category_id": label + 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for number, (image, label, (x0, y0, x1, y1)) in enumerate(columns, start=1)
    ]
