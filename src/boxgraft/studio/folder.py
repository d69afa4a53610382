"""The work folder. A file is whole on disk before `work.json` names it, so a kill loses nothing."""

import filecmp
import hashlib
import re
import uuid
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from boxgraft import Detector
from boxgraft.data import image_size, load_image
from boxgraft.data.images import from_bytes
from boxgraft.errors import BoxgraftError
from boxgraft.files import replacing
from boxgraft.studio.work import FILE_NAME, FORMAT, Lesson, Photo, Work, first_fault
from boxgraft.text import printable


class _Version(BaseModel):
    """All that every format is sure to share."""

    format: int


class Folder:
    """Only one process at a time may have it open."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._index, self._base = self.path / "work.json", self.path / "base.safetensors"
        self._photos, self._models = self.path / "photos", self.path / "models"
        self._lock = FileLock(self.path / ".lock", thread_local=False)

    def open(self, model: str | None) -> tuple[Work, Detector]:
        """The work, and the model that its lessons start from: `model`, the one kept here, or the starter."""
        if not self._index.exists() and any(self.path.glob("[!.]*")):
            raise BoxgraftError(
                f"{self.path} holds other files: name a new folder as --work, and your photos as --photos"
            )
        given = None if model is None else Detector.load(model)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise BoxgraftError(
                f"another server is using {self.path}: stop it, or choose another --work"
            ) from None
        work = self._read() if self._index.exists() else Work(base=model or "starter")
        if not self._base.exists():
            self.write(work)
            (given or Detector.load(work.base)).save(self._base)
        elif given and not self._is_base(given):
            # The other model may be this work's own result, and would then count every box twice.
            if work.names or work.forgotten or work.renames or work.lesson:
                raise BoxgraftError(
                    f"the work in {self.path} began on another model ({work.base}): "
                    "leave out MODEL to go on with it, or choose another --work"
                )
            given.save(self._base, overwrite=True)
            self.write(work := work.but(base=model))
        if not work.id:
            self.write(work := work.but(id=uuid.uuid4().hex))
        _remove_others(self._photos, (photo.id for photo in work.photos))
        return work, given or Detector.load(self._base)

    def close(self) -> None:
        self._lock.release()

    def write(self, work: Work) -> None:
        with replacing(self._index) as scratch:
            scratch.write_text(work.model_dump_json(), encoding="utf-8")

    def photo(self, id: str) -> Path:
        return self._photos / id

    def add_photo(self, name: str, content: bytes) -> Photo:
        """Keep the bytes as they came, in a file named for their hash. `name` is only ever shown."""
        name = printable(re.split(r"[/\\]", name)[-1][-255:]) or "photo"
        image = from_bytes(content, name)
        id = f"{hashlib.sha256(content).hexdigest()[:32]}.{str(image.format).lower()}"
        try:
            width, height = image_size(image)
            load_image(image)  # A photo that is cut short is refused now, not in the middle of a lesson.
        except BoxgraftError as error:
            raise BoxgraftError(f"{name}: the image is damaged or cut short") from error
        with replacing(self.photo(id)) as scratch:
            scratch.write_bytes(content)
        return Photo(id=id, name=name, width=width, height=height)

    def model(self, name: str) -> Detector:
        return Detector.load(self._models / name)

    def add_model(self, detector: Detector) -> str:
        name = f"{uuid.uuid4().hex}.safetensors"
        detector.save(self._models / name)
        return name

    def keep_models(self, lessons: Iterable[Lesson | None]) -> None:
        """Remove the models that none of `lessons` has."""
        _remove_others(self._models, (lesson.model for lesson in lessons if lesson))

    @property
    def base_hash(self) -> str:
        return hashlib.sha256(self._base.read_bytes()).hexdigest()

    def _is_base(self, detector: Detector) -> bool:
        copy = self._models / self.add_model(detector)
        same = filecmp.cmp(copy, self._base, shallow=False)
        copy.unlink()
        return same

    def _read(self) -> Work:
        content = self._index.read_bytes()
        try:
            if (version := _Version.model_validate_json(content).format) > FORMAT:
                raise BoxgraftError(
                    f"{self._index} has format {version}, newer than {FORMAT}: upgrade boxgraft"
                )
            return Work.model_validate_json(content).upgraded()
        except ValidationError as error:
            raise BoxgraftError(f"{self._index} is damaged: {first_fault(error.errors())}") from error


def _remove_others(folder: Path, names: Iterable[str]) -> None:
    kept = set(names)
    for file in folder.glob("*"):
        if re.match(FILE_NAME, file.name) and file.name not in kept:
            file.unlink()
