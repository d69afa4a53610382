"""Saving the input with its detections drawn: a picture for each image, and a video for each video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from boxgraft.data import Dataset, Frame, Inputs
from boxgraft.data.paths import absolute, fold
from boxgraft.data.video import is_video
from boxgraft.drawing import draw
from boxgraft.files import Derived, Output
from boxgraft.output.writer import Writer
from boxgraft.progress import track
from boxgraft.structures import Detections

_TICK = Fraction(1, 1000)


class PictureWriter(Writer):
    """Mirrors the inputs' folders under `out`. It replaces earlier drawings, but never an input."""

    def _start(self) -> None:
        self._targets = _targets(self.inputs, self.out, self.overwrite)
        self._film: tuple[Output, Callable[[Image.Image, float], None]] | None = None
        self.out.mkdir(parents=True, exist_ok=True)

    def _add(self, frame: Frame, found: Detections) -> None:
        target = self._targets[frame.path]
        picture = found.plot(frame.image)
        if frame.seconds is None:
            save_picture(picture, target)
            return
        if self._film is None or self._film[0] is not target:
            self._open.close()
            self._film = target, self._open.enter_context(_filming(target, picture.size))
        self._film[1](picture, frame.seconds)


def draw_labels(dataset: Dataset, out: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Draw each image of a set with its labels into the folder `out`, and return the files written."""
    files = [absolute(image.source) for image in dataset if isinstance(image.source, Path)]
    by_file = _targets(Inputs(files), Path(out), overwrite) if files else {}
    targets = [
        by_file[absolute(image.source)]
        if isinstance(image.source, Path)
        else Derived(Path(out, f"example_{number}.jpg"), "jpeg", overwrite=overwrite)
        for number, image in enumerate(dataset, 1)
    ]
    for image, target in zip(track(dataset, "Drawing the labels"), targets, strict=True):
        marks = np.where(image.crowd, " (crowd)", np.where(image.difficult, " (difficult)", ""))
        names = [name + mark for name, mark in zip(image.names, marks.tolist(), strict=True)]
        save_picture(draw(image.source, image.xyxy, names), target)
    return [target.path for target in targets]


def _targets(inputs: Inputs, out: Path, overwrite: bool) -> dict[Path, Output]:
    """Where each input is drawn: under its own name, plus a suffix if its format is not one for viewing."""
    targets: dict[Path, Output] = {}
    taken = set()
    for file in inputs.files:
        target = out / inputs.name(file)
        formats = {".mp4": "mp4"} if is_video(file) else {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png"}
        while target.suffix.lower() not in formats or fold(str(target)) in taken:
            target = target.with_name(target.name + next(iter(formats)))
        inputs.protect(target)
        taken.add(fold(str(target)))
        # What a camera saw can't be drawn again.
        kind = Output if inputs.live else partial(Derived, format=formats[target.suffix.lower()])
        targets[file] = kind(target, overwrite=overwrite, within=out)
    return targets


def save_picture(picture: Image.Image, out: Output) -> None:
    """Write a PNG if the suffix says so, and otherwise a JPEG whose thin coloured lines stay sharp."""
    with out.writing(durable=False) as scratch:
        if out.path.suffix.lower() == ".png":
            picture.save(scratch, "PNG", compress_level=1, icc_profile=None)
        else:
            picture.save(scratch, "JPEG", quality=92, subsampling=0)


@contextmanager
def _filming(out: Output, size: tuple[int, int]) -> Iterator[Callable[[Image.Image, float], None]]:
    import av

    with out.writing() as scratch, av.open(str(scratch), "w", format="mp4") as container:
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
