"""Saving each detected object as a picture of its own, in a folder for its class."""

import re
import zlib
from pathlib import Path

from boxgraft.data import Frame
from boxgraft.data.paths import ignore, walk
from boxgraft.files import Derived
from boxgraft.output.pictures import save_picture
from boxgraft.output.writer import Writer
from boxgraft.structures import Detections

# What some system forbids in a folder's name, hides, strips from its end, or keeps for a device.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^[.~]|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).')
_CROP = re.compile(r"(.*)_(?:\d+|id\d+)\.jpg")


class CropWriter(Writer):
    """Writes CLASS/PHOTO_1.jpg and so on, best first. A tracked object gets one crop, from its best frame."""

    def _start(self) -> None:
        self._best: dict[tuple[Path, int], float] = {}
        self._written: dict[tuple[Path, int], Path] = {}
        # The crops' names are not known yet, so every file that might be in their way is checked.
        stems = set(map(self.inputs.stem, self.inputs.files))
        for file in walk(self.out, ignore):
            crop = _CROP.fullmatch(Path(*file.relative_to(self.out).parts[1:]).as_posix())
            if crop and stems & {Path(crop[1]), Path(re.sub(r"_frame\d+$", "", crop[1]))}:
                self._claim(file)
        self.out.mkdir(parents=True, exist_ok=True)

    def _add(self, frame: Frame, found: Detections) -> None:
        stem = self.inputs.stem(frame.path)
        moment = "" if frame.number is None else f"_frame{frame.number:06}"
        for place, (one, crop) in enumerate(zip(found, found.crops(frame.image), strict=True), 1):
            folder = self.out / _folder_name(one.name)
            if one.id is None:
                save_picture(crop, self._claim(folder / f"{stem}{moment}_{place}.jpg"))
            elif one.score > self._best.get(track := (frame.path, one.id), 0):
                save_picture(crop, out := self._claim(folder / f"{stem}_id{one.id}.jpg"))
                if self._written.get(track, out.path) != out.path:  # a live track has changed its name
                    self._written[track].unlink(missing_ok=True)
                self._best[track], self._written[track] = one.score, out.path

    def _claim(self, path: Path) -> Derived:
        self.inputs.protect(path)
        return Derived(path, "jpeg", overwrite=self.overwrite, within=self.out)


def _folder_name(name: str) -> str:
    """The name itself, with anything unsafe spelled as in a web address. No two classes share one."""
    safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
    if len(safe.encode()) <= 200:
        return safe
    return f"{safe.encode()[:190].decode(errors='ignore')}-{zlib.crc32(safe.encode()):08x}"
