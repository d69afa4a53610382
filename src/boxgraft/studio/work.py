"""What a user has done: photos, boxes and lessons. It never changes, so undoing is going back to an old one.

The work folder holds these classes field by field: a change here is a change of format.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from boxgraft.data import LabelledImage, limits, name_key
from boxgraft.data.names import tidy
from boxgraft.errors import BoxgraftError
from boxgraft.text import printable

FORMAT = 2
MOST_PHOTOS, MOST_BOXES = 2000, 2000
"""In a work folder, and on a photo."""
MOST_TABS = 500
SAME_OBJECT = 0.7
"""Boxes of this IoU are on one object, whatever their names."""


class Missing(BoxgraftError):
    """No photo or class has this name."""


class Conflict(BoxgraftError):
    """The request was sound, but something else has happened."""


def _named(name: str) -> str:
    if not name_key(name):
        raise ValueError("a class needs a name")
    return tidy(name)


Name = Annotated[str, Field(max_length=limits.NAME_LENGTH), AfterValidator(_named)]
Corners = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
FILE_NAME = r"^[0-9a-f]{32}\.[a-z0-9]{1,12}$"
FileName = Annotated[str, Field(pattern=FILE_NAME)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Box(Frozen):
    name: Name
    xyxy: Corners = Field(description="Left, top, right and bottom, in pixels of the upright photo.")
    wrong: bool = Field(default=False, description="Whether the box is not what its name says.")
    annotation: int | None = Field(default=None, description="The Label Studio annotation that it came from.")


class BoxEdit(BaseModel, extra="forbid"):
    add: list[Box] = Field([], max_length=MOST_BOXES)
    remove: list[Box] = Field([], max_length=MOST_BOXES)


class Sent(Frozen):
    """Which of a sender's edits this is. One whose number is not above the last has been made already."""

    tab: str = Field(max_length=64, pattern=r"^\w+$")
    number: int = Field(ge=0, lt=2**53)


class Rename(Frozen):
    old: Name
    new: Name
    merge: bool
    """Whether a class had the new name already."""

    def boxes(self, boxes: Iterable[Box]) -> tuple[Box, ...]:
        return tuple(dict.fromkeys(box.but(name=self.new) if box.name == self.old else box for box in boxes))


class Photo(Frozen):
    id: FileName
    name: str
    width: int
    height: int
    boxes: tuple[Box, ...] = ()


class Verdict(Frozen):
    """How a class fared in its latest lesson."""

    held_out: float | None = None
    f1: float | None = None
    advice: str = ""


class Lesson(Frozen):
    """A taught model, and all the boxes that went into it, by photo."""

    model: FileName
    boxes: dict[str, tuple[Box, ...]]
    founded_on: int
    """The examples that it had when it was last taught from the base."""
    verdicts: dict[str, Verdict] = {}
    renames: int = 0
    """How many of the work's renames came before it. Its names are those of that time."""
    improved: bool = False
    """Whether more effort has nothing left to add."""
    outcome: str = ""
    """What came of that effort."""

    def renaming(self, rename: Rename) -> Lesson:
        """Of two classes that were merged, it has learned neither, and the next lesson starts afresh."""
        lost = (rename.old, rename.new) if rename.merge else ()
        return self.but(
            boxes={
                id: rename.boxes(box for box in boxes if box.name not in lost)
                for id, boxes in self.boxes.items()
            },
            founded_on=0 if lost else self.founded_on,
            verdicts={
                rename.new if name == rename.old else name: verdict
                for name, verdict in self.verdicts.items()
                if name not in lost
            },
        )


class Work(Frozen):
    format: int = FORMAT
    id: str = Field(default="", pattern=r"^[0-9a-f]{0,32}$")
    """Random, so that an edit that waits in a browser finds its work wherever that is served."""
    base: str
    """What the user called the model that lessons start from."""
    photos: tuple[Photo, ...] = ()
    forgotten: tuple[str, ...] = ()
    """These classes are left out of the model. Their boxes are kept, so that they can come back."""
    lesson: Lesson | None = None
    imported: dict[str, tuple[Box, ...] | None] = {}
    """By photo, the labels that files have brought. None if that is not known."""
    removed: tuple[str, ...] = ()
    """The photos that the user took out, which the command line must not bring back."""
    renames: tuple[Rename, ...] = ()
    """The base and the lesson's model keep their files, and get these when they are loaded."""
    received: dict[str, int] = {}
    """The number of the last edit from each of the latest browser tabs."""

    def upgraded(self) -> Work:
        """Format 1 kept no record of where boxes came from."""
        if self.format == FORMAT:
            return self
        return self.but(format=FORMAT, imported={photo.id: None for photo in self.photos if photo.boxes})

    @property
    def names(self) -> list[str]:
        """Those on boxes, in the order of the photos."""
        return list(dict.fromkeys(box.name for photo in self.photos for box in photo.boxes))

    def photo(self, id: str) -> Photo:
        for photo in self.photos:
            if photo.id == id:
                return photo
        raise Missing(f"there is no photo {id!r}")

    def with_photos(self, photos: Iterable[Photo]) -> Work:
        """A photo that is here already stays as it is."""
        merged = {photo.id: photo for photo in self.photos}
        for photo in photos:
            merged.setdefault(photo.id, photo)
        check_photo_count(len(merged))
        removed = tuple(id for id in self.removed if id not in merged)
        return self.but(photos=tuple(merged.values()), removed=removed)

    def without_photo(self, id: str) -> Work:
        gone = self.photo(id)
        return self.but(
            photos=tuple(photo for photo in self.photos if photo is not gone),
            imported={other: boxes for other, boxes in self.imported.items() if other != id},
            removed=(*self.removed, id),
        )

    def with_photo_from(self, earlier: Work, id: str) -> Work:
        """A photo back in its place, with the boxes that it had."""
        if any(photo.id == id for photo in self.photos):
            return self
        photo = earlier.photo(id)
        ahead = {other.id for other in earlier.photos[: earlier.photos.index(photo)]}
        for rename in self.renames[len(earlier.renames) :]:
            photo = photo.but(boxes=rename.boxes(photo.boxes))
        work = self.with_photos([photo])
        return work.but(
            photos=tuple(sorted(work.photos, key=lambda other: (other.id not in ahead, other.id != id))),
            imported=self.imported | {id: earlier.imported.get(id, ())},
        )

    def with_boxes(self, id: str, add: Iterable[Box], remove: Iterable[Box], known: Iterable[str]) -> Work:
        """Boxes are told apart by value, so an edit that is sent twice does no harm.

        A name is spelled as it is in `known` or on another box, if it is there.
        """
        photo = self.photo(id)
        spelling = {name_key(name): name for name in [*self.names, *known]}

        def fitted(box: Box) -> Box:
            name = spelling.setdefault(name_key(box.name), box.name)
            return box.but(name=name, xyxy=inside(box.xyxy, photo))

        gone = set(map(fitted, remove))
        boxes = dict.fromkeys([*(box for box in photo.boxes if box not in gone), *map(fitted, add)])
        if not all(has_area(box.xyxy) for box in boxes):
            raise BoxgraftError(f"a box must cover a pixel or more of the {photo.width}x{photo.height} photo")
        if len(boxes) > MOST_BOXES:
            raise BoxgraftError(f"a photo holds at most {MOST_BOXES:,} boxes")
        edited = photo.but(boxes=tuple(boxes))
        return self.but(photos=tuple(edited if each is photo else each for each in self.photos))

    def renaming(self, rename: Rename) -> Work:
        photos = tuple(photo.but(boxes=rename.boxes(photo.boxes)) for photo in self.photos)
        return self.but(photos=photos, renames=(*self.renames, rename))

    def receiving(self, sent: Sent) -> Work:
        others = [(tab, number) for tab, number in self.received.items() if tab != sent.tab]
        return self.but(received=dict([*others, (sent.tab, sent.number)][-MOST_TABS:]))

    def restoring(self, names: Iterable[str]) -> Work:
        keys = set(map(name_key, names))
        return self.but(forgotten=tuple(name for name in self.forgotten if name_key(name) not in keys))


def inside(xyxy: Corners, photo: Photo) -> Corners:
    """The corners in order, within the photo, to a hundredth of a pixel."""
    x0, x1 = sorted(round(min(max(x, 0.0), photo.width), 2) for x in xyxy[::2])
    y0, y1 = sorted(round(min(max(y, 0.0), photo.height), 2) for y in xyxy[1::2])
    return x0, y0, x1, y1


def has_area(xyxy: Corners) -> bool:
    return min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]) >= 1


def iou(a: Corners, b: Corners) -> float:
    def area(x0: float, y0: float, x1: float, y1: float) -> float:
        return max(x1 - x0, 0) * max(y1 - y0, 0)

    shared = area(*map(max, a[:2], b[:2], strict=False), *map(min, a[2:], b[2:], strict=False))
    return shared and shared / (area(*a) + area(*b) - shared)


def boxes_of(image: LabelledImage, photo: Photo) -> list[Box]:
    """Checked labels as boxes of `photo`, without those that are ignored or thinner than a pixel."""
    image = image.without_ignored()
    boxes = zip(image.names, (inside(xyxy, photo) for xyxy in image.xyxy.tolist()), strict=True)
    return [Box(name=name, xyxy=xyxy) for name, xyxy in boxes if has_area(xyxy)]


def check_photo_count(count: int) -> None:
    if count > MOST_PHOTOS:
        raise BoxgraftError(
            f"a work folder holds at most {MOST_PHOTOS:,} photos, and this would make {count:,}"
        )


def first_fault(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's complaints as one line, without the input that drew them."""
    place = ".".join(map(str, errors[0]["loc"]))
    return printable(f"{place}: " * bool(place) + errors[0]["msg"].removeprefix("Value error, "))
