import itertools
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter
from cyclopts.validators import Number

from boxgraft import progress
from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.printing import Printer
from boxgraft.cli.terminal import complain, tell
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.files import check_folder
from boxgraft.runtime import launch

if TYPE_CHECKING:
    from boxgraft import Detector
    from boxgraft.data import Frame
    from boxgraft.detector.quick import Light
    from boxgraft.structures import Detections

SOME_SKIPPED = 3

FINDING, VIDEO, PRINTING, SAVING = (
    Parameter(group=Group(title, sort_key=place))
    for place, title in enumerate(["What to find", "Video", "What to print", "What to save"])
)
File = Annotated[Path | None, Parameter(metavar="FILE"), SAVING]
Folder = Annotated[options.Folder, SAVING]


def detect(
    model: options.Model,
    /,
    *inputs: Annotated[str, Parameter(name="INPUT", required=True)],
    threshold: Annotated[float, Parameter(validator=Number(gte=0, lte=1), metavar="T"), FINDING] = THRESHOLD,
    classes: Annotated[options.Names, FINDING] = None,
    taught: Annotated[options.Flag, FINDING] = False,
    track: Annotated[options.Flag, VIDEO] = False,
    every: Annotated[int, options.POSITIVE, Parameter(metavar="N"), VIDEO] = 1,
    seconds: Annotated[float | None, Parameter(validator=Number(gt=0), metavar="S"), VIDEO] = None,
    count: Annotated[options.Flag, PRINTING] = False,
    json: Annotated[options.Json, PRINTING] = False,
    draw: Folder = None,
    crops: Folder = None,
    coco: File = None,
    csv: File = None,
    voc: Folder = None,
    yolo: Folder = None,
    frames: Annotated[options.Flag, SAVING] = False,
    overwrite: Annotated[options.Overwrite, SAVING] = False,
) -> int:
    """Find, count and track objects in images, folders, videos and cameras.

    Prints a line for each picture. A file that can't be read is reported and skipped, and the exit
    status is then 3.

    Parameters
    ----------
    inputs
        Images, videos, and folders of either; or one camera's number, or one stream's address.
    threshold
        The lowest score to keep, from 0 to 1.
    classes
        Keep only these classes.
    taught
        Keep only the classes that the model was taught, and any in --classes.
    track
        Give each object an id and a name that last, and count distinct objects.
    every
        Take each Nth frame of a video.
    seconds
        Stop a camera or a stream after this long. By default, Ctrl+C stops it.
    count
        Print a table of counts by picture and class, with totals.
    draw
        Save the inputs with their boxes drawn in this folder.
    crops
        Save each object as a picture, in a folder for its class below this one.
    coco
        Save the boxes as COCO labels in this .json file.
    csv
        Save the boxes in this .csv file, or with --count the table of counts.
    voc
        Save the boxes as VOC labels in this folder.
    yolo
        Save the boxes as YOLO labels in this folder.
    frames
        Save a video's frames as images beside the --csv file, which makes it a labelled set.
    """
    from boxgraft import tracking
    from boxgraft.data import Inputs
    from boxgraft.detector.quick import QuickStart
    from boxgraft.output import Counts, CountWriter, CropWriter, PictureWriter, Writer, label_writer

    skipped = 0

    def skip(error: BoxgraftError) -> None:
        nonlocal skipped
        skipped += 1
        if launch.rank() == 0:
            complain(str(error))

    for out in filter(None, [draw, crops, voc, yolo]):
        check_folder(out)
    if draw and draw.resolve() in [out.resolve() for out in (voc, yolo) if out]:
        raise BoxgraftError(f"the labels in {draw} need their images beside them: --draw somewhere else")
    if frames and not (coco or voc or yolo or (csv and not count)):
        raise BoxgraftError("--frames goes with --csv FILE, and not with --count")
    outputs = filter(None, [draw, crops, coco, csv, voc, yolo])
    source = Inputs(inputs, on_error=skip, every=every, exclude=outputs, seconds=seconds)
    if track:
        tracking.check_trackable(source)
    if source.live and launch.workers() > 1:
        raise BoxgraftError(f"{source.live.title} is live, and only one worker can read it")
    # A live source is opened last, or its first frame would be stale by the time that the model is ready.
    loaded = read_model(model) if source.live else None
    pictures = iter(source)
    # With nothing readable, no labels are replaced by empty ones.
    if (first := next(pictures, None)) is None:
        return 1

    quick = QuickStart(
        model, None if source.live or launch.workers() > 1 else source.total, (classes, taught, track)
    )
    light = None if loaded else quick.open()
    detector = light or (loaded := loaded or read_model(model))
    asked = _asked(detector, classes, taught)
    least, among = (tracking.lowest_score(threshold), None) if track else (threshold, asked or None)
    results = _results(
        detector, itertools.chain([first], pictures), least, among, ahead=not (source.live or light)
    )
    if launch.rank() > 0:  # the first worker writes, and torchrun would stop it if another failed
        deque(results, maxlen=0)
        return 0
    results = progress.track(results, "Detecting", source.total)
    if track:
        results = tracking.tracked(results, source, threshold, asked or detector.classes)

    counts = Counts(asked)
    labels = {"coco": coco, "csv": None if count else csv, "voc": voc, "yolo": yolo}
    writers: list[Writer] = [
        label_writer(
            name, out, source, detector.classes, overwrite=overwrite, needed=asked, frames=frames, ids=track
        )
        for name, out in labels.items()
        if out
    ]
    if count and csv:
        writers.append(CountWriter(csv, source, counts, overwrite=overwrite))
    for kind, folder in [(PictureWriter, draw), (CropWriter, crops)]:
        writers += [kind(folder, source, overwrite=overwrite)] if folder else []
    printer = Printer(counts, count=count, json=json)
    with ExitStack() as stack:
        if source.live:
            stack.enter_context(_on_interrupt(source.live.stop))
        for writer in writers:
            stack.enter_context(writer)
        for frame, found in results:
            for writer in writers:
                writer.add(frame, found)
            printer.add(frame, found)
    printer.finish()
    if loaded:
        quick.prepare(loaded, first.image, among)
    for note in (note for writer in writers for note in writer.notes()):
        tell(note)
    if skipped and not source.live:
        complain(f"skipped {skipped} of {len(source.files)} files")
    return SOME_SKIPPED if skipped else 0


def _asked(detector: Detector | Light, classes: list[str] | None, taught: bool) -> list[str]:
    """The classes to keep, as the model spells them. None at all stands for every one."""
    from boxgraft.detector.arguments import among

    if taught and not detector.taught_classes:
        raise BoxgraftError("--taught keeps the classes that a model was taught, and this one has none")
    names = [*(detector.taught_classes if taught else ()), *(classes or ())]
    return among(names, detector.classes, "the model") if names else []


def _results(
    detector: Detector | Light,
    frames: Iterable[Frame],
    threshold: float,
    classes: list[str] | None,
    ahead: bool,
) -> Iterator[tuple[Frame, Detections]]:
    """Each frame with its detections. Under torchrun, each worker detects in its share of them."""
    mapper: Callable[..., Iterator[Any]] = map
    if ahead:
        from boxgraft.runtime.threads import overlapped  # it brings PyTorch

        mapper = overlapped

    def find(frame: Frame) -> tuple[object, Detections]:
        return (frame.path, frame.number), detector.detect(frame.image, threshold, classes)

    for frame, (place, found) in launch.sharded(find, frames, mapper):
        if place != (frame.path, frame.number):
            raise BoxgraftError(f"the workers don't all read the same files: they part at {frame.path}")
        yield frame, found


@contextmanager
def _on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl+C is how a live source ends, so it must leave the outputs whole. A second one interrupts."""
    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) for number in handled}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop()
        restore()

    for number in handled:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
