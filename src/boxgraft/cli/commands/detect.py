import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import complain, say, say_json, tell
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.files import check_folder
from boxgraft.progress import track
from boxgraft.runtime import launch
from boxgraft.text import tally

if TYPE_CHECKING:
    from boxgraft import Detector
    from boxgraft.data import Frame
    from boxgraft.structures import Detections

SOME_SKIPPED = 3

File = Annotated[Path | None, Parameter(metavar="FILE")]


def detect(
    model: options.Model,
    /,
    *inputs: Annotated[Path, Parameter(name="INPUT", required=True)],
    threshold: Annotated[float, Parameter(validator=Number(gte=0, lte=1), metavar="T")] = THRESHOLD,
    classes: options.Names = None,
    every: Annotated[int, options.POSITIVE, Parameter(metavar="N")] = 1,
    json: options.Json = False,
    draw: options.Folder = None,
    coco: File = None,
    csv: File = None,
    voc: options.Folder = None,
    yolo: options.Folder = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Find objects in images, folders and videos.

    Prints a line for each picture. A file that can't be read is reported and skipped, and the exit
    status is then 3.

    Parameters
    ----------
    inputs
        Images, videos, and folders of either.
    threshold
        The lowest score to keep, from 0 to 1.
    classes
        Keep only these classes.
    every
        Take each Nth frame of a video.
    draw
        Save the inputs with their boxes drawn in this folder.
    coco
        Save the boxes as COCO labels in this .json file.
    csv
        Save the boxes in this .csv file.
    voc
        Save the boxes as VOC labels in this folder.
    yolo
        Save the boxes as YOLO labels in this folder.
    """
    from boxgraft.data import Inputs
    from boxgraft.output import PictureWriter, Writer, label_writer

    skipped = 0

    def skip(error: BoxgraftError) -> None:
        nonlocal skipped
        skipped += 1
        if launch.rank() == 0:
            complain(str(error))

    labels = {name: out for name, out in {"coco": coco, "csv": csv, "voc": voc, "yolo": yolo}.items() if out}
    outputs = [out for out in [draw, *labels.values()] if out]
    for out in filter(None, [draw, voc, yolo]):
        check_folder(out)
    if draw and draw.resolve() in [out.resolve() for out in (voc, yolo) if out]:
        raise BoxgraftError(f"the labels in {draw} need their images beside them: --draw somewhere else")
    source = Inputs(inputs, on_error=skip, every=every, exclude=outputs)
    frames = iter(source)
    # With nothing readable, no model is loaded, and no labels are replaced by empty ones.
    if (first := next(frames, None)) is None:
        return 1

    detector = read_model(model)
    results = _results(detector, itertools.chain([first], frames), threshold, classes)
    if launch.rank() > 0:  # the first worker writes, and torchrun would stop it if another failed
        deque(results, maxlen=0)
        return 0
    writers: list[Writer] = [
        label_writer(name, out, source, detector.classes, overwrite=overwrite, needed=classes or ())
        for name, out in labels.items()
    ]
    if draw:
        writers.append(PictureWriter(draw, source, overwrite=overwrite))
    with ExitStack() as stack:
        for writer in writers:
            stack.enter_context(writer)
        for frame, found in track(results, "Detecting", source.total):
            for writer in writers:
                writer.add(frame, found)
            if json:
                say_json(_as_json(frame, found))
            else:
                moment = "" if frame.number is None else f", frame {frame.number}"
                say(f"{frame.path}{moment}: {tally(found.names)}")
    for note in (note for writer in writers for note in writer.notes()):
        tell(note)
    if skipped:
        complain(f"skipped {skipped} of {len(source.files)} files")
    return SOME_SKIPPED if skipped else 0


def _results(
    detector: "Detector", frames: Iterable["Frame"], threshold: float, classes: list[str] | None
) -> Iterator[tuple["Frame", "Detections"]]:
    """Each frame with its detections. Under torchrun, each worker detects in its share of them."""
    from boxgraft.runtime.threads import overlapped

    def find(frame: "Frame") -> tuple[object, "Detections"]:
        return (frame.path, frame.number), detector.detect(frame.image, threshold, classes)

    for frame, (place, found) in launch.sharded(find, frames, overlapped):
        if place != (frame.path, frame.number):
            raise BoxgraftError(f"the workers don't all read the same files: they part at {frame.path}")
        yield frame, found


def _as_json(frame: "Frame", found: "Detections") -> dict[str, Any]:
    scores, boxes = found.scores.astype(float).round(4).tolist(), found.xyxy.astype(float).round(2).tolist()
    return {
        "image": str(frame.path),
        **({} if frame.number is None else {"frame": frame.number, "seconds": frame.seconds}),
        "width": frame.image.width,
        "height": frame.image.height,
        "detections": [
            {"name": name, "score": score, "xyxy": xyxy}
            for name, score, xyxy in zip(found.names, scores, boxes, strict=True)
        ],
    }
