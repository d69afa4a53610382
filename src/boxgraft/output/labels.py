"""Saving detections as labels, which `load_dataset` and the labelling tools read back."""

import csv
import filecmp
import json
import os
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import ClassVar, NamedTuple
from xml.sax.saxutils import escape

from boxgraft.data import Frame, Inputs
from boxgraft.data.formats.table import as_text
from boxgraft.data.paths import absolute
from boxgraft.data.video import is_video
from boxgraft.errors import BoxgraftError
from boxgraft.files import Output
from boxgraft.output.numbering import Numbering
from boxgraft.output.pictures import save_picture
from boxgraft.output.writer import Writer, writing_text
from boxgraft.structures import Detections


class _Options(NamedTuple):
    classes: Sequence[str]
    needed: Sequence[str]
    frames: bool
    ids: bool


class _LabelWriter(Writer):
    suffix: ClassVar[str]

    def __init__(self, out: Path, inputs: Inputs, options: _Options, overwrite: bool) -> None:
        super().__init__(out, inputs, overwrite=overwrite)
        self.options = options

    @property
    def _folder(self) -> Path:
        return self.out

    def _claim(self, path: Path, kind: type[Output] = Output) -> Output:
        """What lies there may be someone's hand-made labels."""
        self.inputs.protect(path)
        return kind(path, overwrite=self.overwrite, within=self._folder)

    def _claim_frames(self, *suffixes: str) -> None:
        """How many frames a video has is not known yet, so any that an earlier run left are in the way."""
        for video in filter(is_video, self.inputs.files):
            for suffix in suffixes:
                for path in (self._folder / self.inputs.stem(video)).glob(f"frame_[0-9]*{suffix}"):
                    self._claim(path)

    def _still(self, frame: Frame) -> Path:
        """Labels need an image file to refer to, so a video's frame becomes one."""
        path = self._folder / self.inputs.stem(frame.path) / f"frame_{frame.number:06}.jpg"
        save_picture(frame.image, self._claim(path, _Shared))
        return path


class _Shared(Output):
    """A file that another writer of the same run may have just written, with the same content."""

    def loss(self, new: Path | None) -> str | None:
        return None if new is None else super().loss(new)


class _OneFile(_LabelWriter):
    """A file for the whole set, which appears when it is complete, and refers to images where they are."""

    @property
    def _folder(self) -> Path:
        return self.out.parent

    @property
    def _saves_frames(self) -> bool:
        return True

    def _start(self) -> None:
        if self.out.suffix.lower() != self.suffix:
            self.out /= f"annotations{self.suffix}"
        out = self._claim(self.out)
        if self._saves_frames:
            self._claim_frames(".jpg")
        self._file = self._open.enter_context(writing_text(out))

    def _reference(self, frame: Frame) -> str:
        folder = absolute(self.out).parent
        still = frame.number is not None and self._saves_frames
        if frame.source and not still:
            return frame.source
        image = absolute(self._still(frame) if still else frame.path)
        if image.is_relative_to(folder):
            return image.relative_to(folder).as_posix()
        # `..` leads up from where a folder really is, not from a link to it.
        image, folder = image.parent.resolve() / image.name, folder.resolve()
        return Path(os.path.relpath(image, folder) if image.anchor == folder.anchor else image).as_posix()


class _Coco(_OneFile):
    suffix = ".json"

    def _start(self) -> None:
        super()._start()
        self._images = self._boxes = 0
        self.numbers = {name: number for number, name in enumerate(self.options.classes)}
        # Two lists grow at once, so one waits in a file of its own.
        waiting = tempfile.TemporaryFile("w+", dir=self._folder)  # noqa: SIM115
        self._annotations = self._open.enter_context(waiting)
        categories = [{"id": number + 1, "name": name} for name, number in self.numbers.items()]
        self._file.write(f'{{"info": {{}},\n"categories": {json.dumps(categories)},\n"images": [')
        self._open.callback(self._finish)

    def _add(self, frame: Frame, found: Detections) -> None:
        self._images += 1
        width, height = frame.image.size
        image = {"id": self._images, "file_name": self._reference(frame), "width": width, "height": height}
        self._file.write("," * (self._images > 1) + "\n" + json.dumps(image))
        for (name, score, (x0, y0, x1, y1)), one in zip(_rows(found), found, strict=True):
            self._boxes += 1
            annotation = {
                "id": self._boxes,
                "image_id": self._images,
                "category_id": self.numbers[name] + 1,
                "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                "area": round((x1 - x0) * (y1 - y0), 2),
                "iscrowd": 0,
                "score": score,
                **({} if one.id is None else {"track_id": one.id}),
            }
            self._annotations.write("," * (self._boxes > 1) + "\n" + json.dumps(annotation))

    def _finish(self) -> None:
        self._file.write('],\n"annotations": [')
        self._annotations.seek(0)
        shutil.copyfileobj(self._annotations, self._file)
        self._file.write("]}\n")


class _Csv(_OneFile):
    suffix = ".csv"

    @property
    def _saves_frames(self) -> bool:
        return self.options.frames

    def _start(self) -> None:
        super()._start()
        columns = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "score"]
        columns += ["frame", "seconds"] * (self.inputs.total is None) + ["id"] * self.options.ids
        self._table = csv.DictWriter(self._file, columns, extrasaction="ignore")
        self._table.writeheader()

    def _add(self, frame: Frame, found: Detections) -> None:
        image = {"filename": as_text(self._reference(frame)), "frame": frame.number, "seconds": frame.seconds}
        image |= {"width": frame.image.width, "height": frame.image.height}
        rows = [
            {
                "class": as_text(name),
                "xmin": x0,
                "ymin": y0,
                "xmax": x1,
                "ymax": y1,
                "score": score,
                "id": one.id,
            }
            for (name, score, (x0, y0, x1, y1)), one in zip(_rows(found), found, strict=True)
        ]
        self._table.writerows({**image, **row} for row in rows or [{}])


class _FileEach(_LabelWriter):
    """A file for each image. Tools pair them by name, so an image that is not near gets a link beside it."""

    def _start(self) -> None:
        photos = [file for file in self.inputs.files if not is_video(file)]
        self._labels = {file: self._claim(self._label(file)) for file in photos}
        self._links = {file: self._link(file) for file in photos}
        self._claim_frames(".jpg", self.suffix)

    def _add(self, frame: Frame, found: Detections) -> None:
        if frame.number is not None:
            image = self._still(frame)
            label = self._claim(image.with_suffix(self.suffix))
        else:
            image, label = frame.path, self._labels[frame.path]
            if link := self._links[image]:
                _make_link(image, link)
        with writing_text(label, durable=False) as file:
            file.write(self._text(label.path, image, frame.image.size, found))

    @abstractmethod
    def _text(self, label: Path, image: Path, size: tuple[int, int], found: Detections) -> str: ...

    def _label(self, image: Path) -> Path:
        return self.out / f"{self.inputs.stem(image)}{self.suffix}"

    def _link(self, image: Path) -> Output | None:
        """Where the image needs a link, unless it is there already, or in `images` beside `labels`."""
        link, out = self.out / self.inputs.name(image), absolute(self.out)
        layouts = (folder.parent for folder in (out, out.parent) if folder.name in _LABEL_FOLDERS)
        near = any(
            absolute(image).is_relative_to(layout / name) for layout in layouts for name in _IMAGE_FOLDERS
        )
        if near or link.resolve() == image.resolve():
            return None
        # Asking to replace labels is not asking to replace photos.
        if link.is_file() and not link.is_symlink():
            if image.is_file() and not filecmp.cmp(link, image, shallow=False):
                raise BoxgraftError(f"{link} is another picture than {image}: write somewhere else")
            return None
        return self._claim(link)


class _Yolo(_FileEach):
    suffix = ".txt"

    def _start(self) -> None:
        super()._start()
        labels = [label.path for label in self._labels.values()]
        films = [self.out / self.inputs.stem(file) for file in self.inputs.files if is_video(file)]
        self._numbering = Numbering(self.out, labels, films, self.options.classes, self.options.needed)

    def _text(self, label: Path, image: Path, size: tuple[int, int], found: Detections) -> str:
        """Without scores, since trainers refuse a sixth column."""
        width, height = size
        return "".join(
            f"{number} {(x0 + x1) / 2 / width:.7f} {(y0 + y1) / 2 / height:.7f}"
            f" {(x1 - x0) / width:.7f} {(y1 - y0) / height:.7f}\n"
            for number, (_, _, (x0, y0, x1, y1)) in zip(
                self._numbering.of(found.names, label.parent), _rows(found), strict=True
            )
            if number is not None
        )

    def notes(self) -> list[str]:
        return self._numbering.notes()


class _Voc(_FileEach):
    suffix = ".xml"

    def _text(self, label: Path, image: Path, size: tuple[int, int], found: Detections) -> str:
        things = "".join(
            f"  <object>\n    <name>{_xml(name)}</name>\n"
            f"    <difficult>0</difficult>\n    <score>{score}</score>\n"
            f"    <bndbox><xmin>{x0 + 1:.2f}</xmin><ymin>{y0 + 1:.2f}</ymin>"
            f"<xmax>{x1:.2f}</xmax><ymax>{y1:.2f}</ymax></bndbox>\n  </object>\n"
            for name, score, (x0, y0, x1, y1) in _rows(found)
        )
        return (
            f"<annotation>\n  <filename>{_xml(image.name)}</filename>\n"
            f"  <size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>\n"
            f"{things}</annotation>\n"
        )


_LABEL_FOLDERS = ("labels", "Annotations", "annotations")
_IMAGE_FOLDERS = ("images", "JPEGImages")
_WRITERS: dict[str, type[_LabelWriter]] = {"coco": _Coco, "yolo": _Yolo, "voc": _Voc, "csv": _Csv}
LABEL_FORMATS = tuple(_WRITERS)


def label_writer(
    format: str,
    out: str | PathLike[str],
    inputs: Inputs,
    classes: Sequence[str],
    *,
    overwrite: bool = False,
    needed: Sequence[str] = (),
    frames: bool = False,
    ids: bool = False,
) -> Writer:
    """A writer of one of `LABEL_FORMATS` into the folder `out`, which for COCO and CSV may name the file.

    `classes` are all the names that may be found. Labels that exist are replaced only with `overwrite`.
    A YOLO set gets only boxes of the classes that it names, and is refused if it lacks one of `needed`.
    A CSV file refers to a video itself unless `frames` has its frames saved, and `ids` adds a column.
    """
    if format not in _WRITERS:
        raise BoxgraftError(f"can't write the format {format!r}: the formats are {', '.join(_WRITERS)}")
    return _WRITERS[format](Path(out), inputs, _Options(classes, needed, frames, ids), overwrite)


def _rows(found: Detections) -> Iterator[tuple[str, float, list[float]]]:
    scores, boxes = found.scores.astype(float).round(4), found.xyxy.astype(float).round(2)
    return zip(found.names, scores.tolist(), boxes.tolist(), strict=True)


def _xml(text: str) -> str:
    """XML has no way to spell control codes."""
    return escape(re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text))


def _make_link(image: Path, link: Output) -> None:
    with link.writing(durable=False) as scratch:
        scratch.unlink()
        try:
            scratch.symlink_to(image.resolve())
        except OSError:  # Windows without the privilege, or a FAT drive.
            shutil.copyfile(image, scratch)
