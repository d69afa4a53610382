"""Photos and labels that are named on the command line. They are copied in, so no request reads them."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from boxgraft.data import Dataset, ImageSource, Inputs, load_image, name_key
from boxgraft.data.paths import absolute
from boxgraft.data.video import is_video
from boxgraft.errors import BoxgraftError
from boxgraft.progress import track
from boxgraft.studio.bench import reason
from boxgraft.studio.work import SAME_OBJECT, Box, Corners, Photo, Work, boxes_of, check_photo_count, iou
from boxgraft.studio.workshop import Workshop

NEW_PHOTOS, NEW_BOXES = "Photos added", "Boxes added"
CORRECTED = "Boxes replaced, because their labels have changed"
REMOVED = "Photos left out, because they were removed on the page (drop them on it to bring them back)"
EDITED = "Labels left out, because their boxes were drawn, changed or deleted on the page"
UNUSABLE = "Labels left out, because they are difficult, a crowd or thinner than a pixel"


def bring_in(shop: Workshop, paths: Sequence[Path], labels: Dataset | None) -> list[str]:
    """Add what is new, and tell what became of the rest. Whatever was done on the page stands."""
    images = list(labels or [])
    listed = (
        Inputs(paths, on_error=lambda error: shop.report(str(error)), exclude=[shop.folder.path]).files
        if paths
        else []
    )
    named = {absolute(image.source) for image in images if isinstance(image.source, Path)}
    plain = [file for file in listed if not (is_video(file) or absolute(file) in named)]
    check_photo_count(len(named) + len(plain))

    counts: Counter[str] = Counter()
    photos: dict[str, Photo] = {}
    boxes: dict[str, list[Box]] = defaultdict(list)  # Copies of one photo pool their labels.
    sources = [*((image.source, image) for image in images), *((file, None) for file in plain)]
    for number, (source, image) in enumerate(track(sources, "Copying photos"), 1):
        try:
            photo = shop.folder.add_photo(*_file(source, number))
        except BoxgraftError as error:
            shop.report(f"skipped {error}")
            continue
        photos.setdefault(photo.id, photo)
        if image is not None:
            boxes[photo.id] += (usable := boxes_of(image, photo))
            counts[UNUSABLE] += len(image.names) - len(usable)

    def change(before: Work) -> Work:
        counts[REMOVED] = len(gone := photos.keys() & before.removed)
        work = before.with_photos(photo for id, photo in photos.items() if id not in gone)
        counts[NEW_PHOTOS] = len(work.photos) - len(before.photos)
        for id in (id for id in boxes if id not in gone):
            work = _with_labels(work, work.photo(id), boxes[id], shop.known, counts)
        return work

    shop.edit(None, change)
    outcomes = (NEW_PHOTOS, NEW_BOXES, CORRECTED, REMOVED, EDITED, UNUSABLE)
    return [f"{outcome}: {counts[outcome]:,}." for outcome in outcomes if counts[outcome]]


def _with_labels(work: Work, photo: Photo, labels: list[Box], known: list[str], counts: Counter[str]) -> Work:
    """A label comes in once, so a box that was changed or deleted since stays so."""
    given = {_identity(box): box for box in labels}
    here = {_identity(box): box for box in photo.boxes if not box.wrong}
    earlier = work.imported.get(photo.id, ())
    if earlier is None:  # No record was kept, but one of these very boxes shows that they all came.
        earlier = tuple(labels) if given.keys() & here.keys() else ()
    seen = {_identity(box): box for box in earlier}
    others = [box for key, box in here.items() if key not in given]
    add, remove = [], []
    for key, label in given.items():
        if key in here:
            continue
        twins = [box for box in others if iou(box.xyxy, label.xyxy) > SAME_OBJECT]
        if key in seen or any(_identity(twin) not in seen for twin in twins):
            counts[EDITED] += 1
        else:
            counts[CORRECTED if twins else NEW_BOXES] += 1
            add.append(label)
            remove += twins
    record = seen | given
    for box in remove:
        record.pop(_identity(box), None)
    work = work.with_boxes(photo.id, add, remove, known) if add else work
    return work.but(imported=work.imported | {photo.id: tuple(record.values())})


def _identity(box: Box) -> tuple[str, Corners]:
    return name_key(box.name), box.xyxy


def _file(source: ImageSource, number: int) -> tuple[str, bytes]:
    """A name and a content, also for an image that lies inside its label file."""
    if not isinstance(source, Path):
        load_image(source).save(content := io.BytesIO(), "PNG")
        return f"{number}.png", content.getvalue()
    try:
        return source.name, source.read_bytes()
    except OSError as error:
        raise BoxgraftError(reason(error)) from error
