"""Photos and labels that are named on the command line. They are copied in, so no request reads them."""

from collections.abc import Sequence
from pathlib import Path

from boxgraft.data import Dataset, Inputs
from boxgraft.data.paths import absolute
from boxgraft.data.video import is_video
from boxgraft.errors import BoxgraftError
from boxgraft.progress import track
from boxgraft.studio.work import Work, boxes_of, check_photo_count
from boxgraft.studio.workshop import Workshop, reason


def bring_in(shop: Workshop, paths: Sequence[Path], labels: Dataset | None) -> None:
    """A photo that is in the work already stays as it is, so the same command can be given again."""
    labelled = {image.source: image for image in labels or [] if isinstance(image.source, Path)}
    if len(labelled) < len(labels or []):
        shop.report("left out the images that lie inside label files, or that are labelled twice")
    listed = (
        Inputs(paths, on_error=lambda error: shop.report(str(error)), exclude=[shop.folder.path]).files
        if paths
        else []
    )
    files = [*labelled, *(file for file in listed if not is_video(file))]
    check_photo_count(len(set(map(absolute, files))))

    def change(work: Work) -> Work:
        for file in track(files, "Copying photos"):
            try:
                photo = shop.folder.add_photo(file.name, _content(file))
            except BoxgraftError as error:
                shop.report(f"skipped {error}")
                continue
            before, work = len(work.photos), work.with_photos([photo])
            if file in labelled and len(work.photos) > before:
                work = work.with_boxes(photo.id, boxes_of(labelled[file], photo), [], shop.known)
        return work

    shop.edit(None, change)


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise BoxgraftError(reason(error)) from error
