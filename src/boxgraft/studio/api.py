"""The page's routes, which serve any other client as well."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Header, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, FiniteFloat
from starlette.background import BackgroundTask

from boxgraft.data import load_image
from boxgraft.data.images import from_bytes
from boxgraft.defaults import THRESHOLD
from boxgraft.studio import downloads, lessons, pictures, pointing, replies
from boxgraft.studio.work import MOST_PHOTOS, BoxEdit, Conflict, Corners, Name, Photo, Sent, has_area, inside
from boxgraft.studio.workshop import Workshop

router = APIRouter()


async def _workshop(
    request: Request,
    boxgraft_work: Annotated[str | None, Header(description="If given, the work must have this id.")] = None,
) -> Workshop:
    shop: Workshop = request.app.state.workshop
    if boxgraft_work not in (None, shop.state.work.id):
        raise Conflict("the server has another work folder now")
    return shop


Shop = Annotated[Workshop, Depends(_workshop)]
ClassName = Annotated[Name, Body(embed=True)]
_GROUP = "Changes of one group that follow each other are undone together."


class Edits(BaseModel, extra="forbid"):
    photos: dict[str, BoxEdit] = Field(max_length=MOST_PHOTOS)
    group: str | None = Field(None, max_length=64, description=_GROUP)
    sent: Sent | None = None


@router.get("/health", tags=["model"])
async def health(shop: Shop) -> replies.Health:
    """Answered at once, even during a lesson."""
    return replies.Health(status="UP", model_version=shop.state.version)


@router.post("/detect", tags=["model"])
async def detect(
    shop: Shop,
    image: UploadFile,
    threshold: Annotated[float, Query(ge=0, le=1)] = THRESHOLD,
    classes: Annotated[list[str] | None, Query()] = None,
) -> replies.Detected:
    """Find objects in an image, which is not kept."""

    def run() -> replies.Detected:
        state = shop.state
        picture = load_image(from_bytes(image.file.read(), "the upload"))
        found = replies.detections(state.detector.detect(picture, threshold, classes))
        return replies.Detected(
            model_version=state.version, width=picture.width, height=picture.height, detections=found
        )

    return await asyncio.wrap_future(shop.detecting.submit(run))


@router.post("/learn", tags=["model"])
async def learn(shop: Shop, afresh: bool = False) -> replies.Learned:
    """Teach the boxes on the photos, and answer when the new model has replaced the old.

    That model is the quick one. A better one may follow, for which `/work` shows the progress.
    `afresh` starts from the base even where building on the last lesson would be quicker.
    """
    notes = await asyncio.wrap_future(shop.learn(afresh))
    state = shop.state
    return replies.Learned(model_version=state.version, classes=replies.classes(state), notes=notes)


@router.post("/stop", tags=["model"], status_code=204)
def stop(shop: Shop) -> None:
    """End the lesson. If it is improving its quick model, the best so far is kept."""
    shop.rounds.stop()


@router.get("/classes", tags=["model"])
def classes(shop: Shop) -> list[replies.Class]:
    """The model's classes, those that wait for a lesson, and those forgotten."""
    return replies.classes(shop.state)


@router.post("/forget", tags=["model"], status_code=204)
def forget(shop: Shop, name: ClassName) -> None:
    """Take a class out of the model. Its boxes are set aside."""
    shop.forget(name)


@router.post("/restore", tags=["model"], status_code=204)
def restore(shop: Shop, name: ClassName) -> None:
    """Bring back a forgotten class and its boxes."""
    shop.restore(name)


@router.post("/rename", tags=["model"], status_code=204)
def rename(shop: Shop, name: ClassName, to: ClassName) -> None:
    """Rename a class and its boxes. If another class has that name, the two are merged."""
    shop.rename(name, to)


@router.post("/suggest", tags=["work"])
def suggest(
    shop: Shop,
    count: Annotated[int, Body(ge=1, le=100)] = 10,
    passed: Annotated[set[str] | None, Body(max_length=MOST_PHOTOS)] = None,
) -> list[replies.Suggestion]:
    """The photos without a box that are most worth labelling, other than those `passed` and their like."""
    return [
        replies.Suggestion(photo=id, reason=why) for id, why in shop.sweep.suggestions(count, passed or ())
    ]


@router.get("/work", tags=["work"])
def work(shop: Shop, after: int = 0, first: str | None = None) -> replies.Changes:
    """The photos, their boxes and their detections. `first` is the photo to detect in before the others."""
    shop.sweep.watched = first or shop.sweep.watched
    return replies.changes(shop, after)


@router.post("/photos", tags=["work"])
async def add_photo(
    shop: Shop,
    image: UploadFile,
    group: Annotated[str | None, Query(max_length=64, description=_GROUP)] = None,
) -> Photo:
    """Keep a photo to teach from. If it is here already, it keeps its boxes."""
    adding = shop.decoding.submit(lambda: shop.add_photo(image.filename or "", image.file.read(), group))
    return await asyncio.wrap_future(adding)


@router.get(
    "/photos/{id}", tags=["work"], response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
async def picture(
    shop: Shop,
    id: str,
    side: Annotated[int, Query(ge=16, le=4096)] = 2560,
    part: Annotated[list[FiniteFloat] | None, Query(min_length=4, max_length=4)] = None,
) -> Response:
    """The upright photo as a JPEG, with no side longer than `side`. `part` is the box to cut out of it."""
    photo = shop.state.work.photo(id)
    corners = None if part is None else (part[0], part[1], part[2], part[3])
    making = shop.decoding.submit(pictures.jpeg, shop.folder.photo(photo.id), photo, side, corners)
    content = await asyncio.wrap_future(making)
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


@router.delete("/photos/{id}", tags=["work"], status_code=204)
def remove_photo(shop: Shop, id: str) -> None:
    """Remove a photo with its boxes."""
    shop.remove_photo(id)


@router.post("/photos/{id}/restore", tags=["work"], status_code=204)
def restore_photo(shop: Shop, id: str) -> None:
    """Bring back, with its boxes, a photo that was removed since the server started."""
    shop.restore_photo(id)


@router.get("/photos/{id}/proposals", tags=["work"])
async def proposals(shop: Shop, id: str, x: FiniteFloat, y: FiniteFloat) -> list[Corners]:
    """Boxes for the object at a point, the likeliest first."""
    photo, glance = shop.state.work.photo(id), shop.sweep.glance(id)
    image = lessons.labelled(shop.folder.photo(id), photo.width, photo.height)
    x, y, _, _ = inside((x, y, x, y), photo)
    seeking = shop.detecting.submit(
        pointing.boxes_at, shop.base, image, x, y, glance.found if glance else None
    )
    return [
        box for box in (inside(box, photo) for box in await asyncio.wrap_future(seeking)) if has_area(box)
    ]


@router.post("/photos/{id}/boxes", tags=["work"])
def edit_boxes(shop: Shop, id: str, edit: BoxEdit) -> Photo:
    """Remove some boxes, then add others. They are on disk when this answers."""
    return shop.edit_boxes({id: edit}).photo(id)


@router.post("/boxes", tags=["work"], status_code=204)
def edit_many(shop: Shop, edits: Edits) -> None:
    """The same for several photos, as one step."""
    shop.edit_boxes(edits.photos, edits.group, edits.sent)


@router.get("/unsent/{id}", include_in_schema=False)
async def unsent(request: Request) -> dict[str, str]:
    """A page can't read the cookies of another path, where it leaves edits for a page on another port."""
    return {name: value for name, value in request.cookies.items() if name.startswith("boxgraft-")}


@router.post("/undo", tags=["work"], status_code=204)
def undo(shop: Shop) -> None:
    """Take back the last change, whoever made it: an edit, a lesson, or forgetting."""
    shop.undo()


@router.post("/redo", tags=["work"], status_code=204)
def redo(shop: Shop) -> None:
    """Make again the change that was last undone."""
    shop.redo()


_download = partial(router.get, tags=["downloads"], response_class=FileResponse)


@_download("/download/model.safetensors")
def download_model(shop: Shop) -> FileResponse:
    """The model that is being served."""
    return _sent(partial(downloads.model, shop.state.detector))


@_download("/download/model.onnx")
def download_onnx(shop: Shop) -> FileResponse:
    """The same as one ONNX file."""
    with shop.exporting:
        return _sent(partial(downloads.onnx, shop.state.detector))


@_download("/download/labels.zip")
def download_labels(shop: Shop) -> FileResponse:
    """The examples in COCO's format, with their photos."""
    return _sent(partial(downloads.labels, shop.state.work, shop.folder))


def _sent(write: Callable[[Path], Path]) -> FileResponse:
    scratch = TemporaryDirectory()
    try:
        path = write(Path(scratch.name))
    except BaseException:
        scratch.cleanup()
        raise
    kind = "application/zip" if path.suffix == ".zip" else "application/octet-stream"
    return FileResponse(path, filename=path.name, media_type=kind, background=BackgroundTask(scratch.cleanup))
