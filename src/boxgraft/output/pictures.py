"""Saving the input with its detections drawn: a picture for each image, and a video for each video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from boxgraft.data import Dataset, Frame, Inputs
from boxgraft.data.paths import absolute, fold
from boxgraft.data.video import is_video
from boxgraft.files import replacing
from boxgraft.output.drawing import draw
from boxgraft.output.writer import Writer, reporting
from boxgraft.progress import track
from boxgraft.structures import Detections

_TICK = Fraction(1, 1000)


class PictureWriter(Writer):
    """Mirrors the inputs' folders under `out`. It replaces earlier drawings, but never an input."""

    def __init__(self, out: str | PathLike[str], inputs: Inputs) -> None:
        super().__init__(Path(out), inputs)
        self._targets: dict[Path, Path] = {}
        self._film: tuple[Path, Callable[[Image.Image, float], None]] | None = None

    def _start(self) -> None:
        self._targets = _targets(self.inputs, self.out)
        self.out.mkdir(parents=True, exist_ok=True)

    def _add(self, frame: Frame, found: Detections) -> None:
        target = self._targets[frame.path]
        self.inputs.protect(target)  # Again, as another writer may have linked the input here since.
        picture = draw(frame.image, found.xyxy, found.names, found.scores)
        if frame.seconds is None:
            save_picture(picture, target)
            return
        if self._film is None or self._film[0] != target:
            self._open.close()
            self._film = target, self._open.enter_context(_filming(target, picture.size))
        self._film[1](picture, frame.seconds)


def draw_labels(dataset: Dataset, out: str | PathLike[str]) -> list[Path]:
    """Draw each image of a set with its labels into the folder `out`, and return the files written."""
    files = [absolute(image.source) for image in dataset if isinstance(image.source, Path)]
    targets = _targets(Inputs(files), Path(out)) if files else {}
    written = []
    with reporting(Path(out)):
        for number, image in enumerate(track(dataset, "Drawing the labels"), 1):
            written.append(
                targets[absolute(image.source)]
                if isinstance(image.source, Path)
                else Path(out, f"example_{number}.jpg")
            )
            marks = np.where(image.crowd, " (crowd)", np.where(image.difficult, " (difficult)", ""))
            names = [name + mark for name, mark in zip(image.names, marks.tolist(), strict=True)]
            save_picture(draw(image.source, image.xyxy, names), written[-1])
    return written


def _targets(inputs: Inputs, out: Path) -> dict[Path, Path]:
    """Where each input is drawn: under its own name, plus a suffix if its format is not one for viewing."""
    targets, taken = {}, set()
    for file in inputs.files:
        target = out / inputs.name(file)
        usual = (".mp4",) if is_video(file) else (".jpg", ".jpeg", ".png")
        while target.suffix.lower() not in usual or fold(str(target)) in taken:
            target = target.with_name(target.name + usual[0])
        inputs.protect(target)
        taken.add(fold(str(target)))
        targets[file] = target
    return targets


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a PNG if the suffix says so, and otherwise a JPEG whose thin coloured lines stay sharp."""
    with replacing(path, durable=False) as scratch:
        if path.suffix.lower() == ".png":
            picture.save(scratch, "PNG", compress_level=1, icc_profile=None)
        else:
            picture.save(scratch, "JPEG", quality=92, subsampling=0)


@contextmanager
def _filming(path: Path, size: tuple[int, int]) -> Iterator[Callable[[Image.Image, float], None]]:
    import av

    with replacing(path) as scratch, av.open(str(scratch), "w", format="mp4") as container:
        stream = container.add_stream("h264", options={"preset": "veryfast", "crf": "20"})
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)  # Players want even sides.
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        last = -1

        def add(picture: Image.Image, seconds: float) -> None:
            nonlocal last
            frame = av.VideoFrame.from_image(picture)
            frame.pts = last = max(last + 1, round(seconds / _TICK))
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode(None))
