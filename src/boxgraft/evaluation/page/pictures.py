"""The worst mistakes, as crops with their boxes."""

import base64
import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from boxgraft.data import LabelledImage, load_image
from boxgraft.evaluation.outcomes import Outcome
from boxgraft.evaluation.page.markup import clipped, tag
from boxgraft.evaluation.records import Records

MOST, SIZE, CONTEXT = 12, np.array([400, 300]), 1.4
MOST_SPARE = 80
"""A gallery holds so many more pictures, which it shows when their class is chosen."""
GALLERIES = {
    "Wrong names, the surest first": ("misnamed",),
    "False alarms, the surest first": ("unfounded", "loose", "repeated"),
    "Missed objects, the largest first": ("missed",),
}
_REASONS = {"unfounded": "not labelled so", "loose": "its box is off", "repeated": "found twice"}


def galleries(outcomes: Sequence[Outcome], records: Records) -> Iterator[Element]:
    for title, kinds in GALLERIES.items():
        if mistakes := [outcome for outcome in outcomes if outcome.kind in kinds]:
            ranked = _ranked(mistakes, records)
            worst, spare = ranked[:MOST], _spare(ranked, records.scored)
            counts = json.dumps(Counter(map(_label_list, ranked)))
            yield tag("h3", title, tag("small", f"{len(worst)} of {len(mistakes)}"))
            yield tag(
                "div.gallery",
                *(
                    _figure(outcome, records)
                    for outcome in sorted(worst, key=lambda one: -_gravity(one, records))
                ),
                *(_figure(outcome, records, hidden="", data_spare="") for outcome in spare),
                data_counts=counts,
            )


def _labels(outcome: Outcome) -> list[int]:
    """The classes whose mistake it is. A wrong name concerns two."""
    return [label for label in outcome.labels if label is not None]


def _label_list(outcome: Outcome) -> str:
    return " ".join(map(str, _labels(outcome)))


def _subject(outcome: Outcome) -> np.void:
    subject = outcome.truth if outcome.found is None else outcome.found
    assert subject is not None
    return subject


def _gravity(outcome: Outcome, records: Records) -> float:
    if outcome.found is not None:
        return float(outcome.found["score"])
    box, image = _subject(outcome)["xyxy"], records.images[_subject(outcome)["image"]]
    return float((box[2:] - box[:2]).prod() / (image.width * image.height))


def _ranked(mistakes: Sequence[Outcome], records: Records) -> list[Outcome]:
    """Every image gives its worst before any gives a second, so that one crowd can't fill the page."""
    ranked, seen, turns = sorted(mistakes, key=lambda one: -_gravity(one, records)), Counter[int](), []
    for outcome in ranked:
        seen[image := int(_subject(outcome)["image"])] += 1
        turns.append(seen[image])
    return [ranked[place] for place in np.argsort(turns, kind="stable")]


def _spare(ranked: Sequence[Outcome], scored: int) -> list[Outcome]:
    """The worst of each class, beyond the worst of all. Classes take turns, the most mistaken first."""
    places = defaultdict[int, list[int]](list)
    for place, outcome in enumerate(ranked):
        for label in _labels(outcome):
            places[label].append(place)
    queues = sorted((own for label, own in places.items() if label < scored), key=len, reverse=True)
    turns = chain(*islice(zip_longest(*queues, fillvalue=0), MOST))
    kept = [place for place in dict.fromkeys(turns) if place >= MOST][:MOST_SPARE]
    return [ranked[place] for place in sorted(kept)]


def _figure(outcome: Outcome, records: Records, **attributes: str) -> Element:
    number = int(_subject(outcome)["image"])
    image, name = records.images[number], clipped(records.names[_subject(outcome)["label"]])
    if outcome.found is None:
        caption = [tag("span.key.truth", name)]
    else:
        caption = [tag("span.key.found", name, f" {outcome.found['score']:.2f}")]
        if outcome.kind == "misnamed" and outcome.truth is not None:
            caption.append(tag("span.key.truth", clipped(records.names[outcome.truth["label"]])))
        else:
            caption.append(tag("span.note", _REASONS[outcome.kind]))
    source = image.source.name if isinstance(image.source, Path) else f"image {number}"
    words = tag("figcaption", *caption, tag("small", clipped(source)))
    return tag("figure", _crop(image, outcome), words, data_labels=_label_list(outcome), **attributes)


def _crop(image: LabelledImage, outcome: Outcome) -> Element:
    named = {"truth": outcome.truth, "found": outcome.found}
    boxes = {kind: record["xyxy"] for kind, record in named.items() if record is not None}
    corners = np.concatenate(list(boxes.values())).reshape(-1, 2)
    low, high, whole = corners.min(0), corners.max(0), np.array([image.width, image.height])
    size = np.minimum(SIZE * max(CONTEXT * ((high - low) / SIZE).max(), 0.3), whole)
    start = np.clip((low + high - size) / 2, 0, whole - size)
    zoom = (SIZE / size).min()
    width, height = np.ceil(size * zoom).astype(int).tolist()

    region = (*start, *np.minimum(start + size, whole))
    picture = load_image(image.source).resize((width, height), box=region, reducing_gap=2)
    content = io.BytesIO()
    Image.fromarray(np.asarray(picture)).save(content, "JPEG", quality=75)  # the pixels, with no metadata
    address = "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()

    def outline(kind: str, box: np.ndarray) -> Element:
        x0, y0, x1, y1 = ((box.reshape(2, 2) - start) * zoom).round(1).flat
        return tag(f"path.box.{kind}", d=f"M{x0} {y0}H{x1}V{y1}H{x0}Z")

    return tag(
        "svg.crop",
        tag("image", href=address, width=width, height=height),
        *(outline("halo", box) for box in boxes.values()),
        *(outline(kind, box) for kind, box in reversed(boxes.items())),
        viewBox=f"-3 -3 {width + 6} {height + 6}",
        role="img",
        aria_label="The part of the image around the mistake",
    )
