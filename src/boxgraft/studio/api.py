"""The page's routes, which serve any other client as well."""

import asyncio
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from boxgraft.data import load_image
from boxgraft.data.images import from_bytes
from boxgraft.defaults import THRESHOLD
from boxgraft.studio import downloads, replies
from boxgraft.studio.work import MOST_BOXES, Box, Name, Photo
from boxgraft.studio.workshop import Workshop

router = APIRouter()


async def _workshop(request: Request) -> Workshop:
    return request.app.state.workshop


Shop = Annotated[Workshop, Depends(_workshop)]
ClassName = Annotated[Name, Body(embed=True)]


class BoxEdit(BaseModel, extra="forbid"):
    add: list[Box] = Field([], max_length=MOST_BOXES)
    remove: list[Box] = Field([], max_length=MOST_BOXES)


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

    `afresh` starts from the base even where building on the last lesson would be quicker.
    """
    notes = await asyncio.wrap_future(shop.learn(afresh))
    state = shop.state
    return replies.Learned(model_version=state.version, classes=replies.classes(state), notes=notes)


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


@router.get("/work", tags=["work"])
def work(shop: Shop, after: int = 0, first: str | None = None) -> replies.Changes:
    """The photos, their boxes and their detections. `first` is the photo to detect in before the others."""
    shop.watched = first or shop.watched
    return replies.changes(shop, after)


@router.post("/photos", tags=["work"])
async def add_photo(shop: Shop, image: UploadFile) -> Photo:
    """Keep a photo to teach from. If it is here already, it keeps its boxes."""
    adding = shop.decoding.submit(lambda: shop.add_photo(image.filename or "", image.file.read()))
    return await asyncio.wrap_future(adding)


@router.get(
    "/photos/{id}", tags=["work"], response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
async def picture(shop: Shop, id: str, side: Annotated[int, Query(ge=16, le=4096)] = 2560) -> Response:
    """The upright photo as a JPEG, with no side longer than `side`."""
    photo = shop.state.work.photo(id)

    def run() -> bytes:
        scale = min(side / max(photo.width, photo.height), 1)
        size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
        jpeg = io.BytesIO()
        load_image(shop.folder.photo(photo.id), at_least=size).resize(size).save(jpeg, "JPEG", quality=88)
        return jpeg.getvalue()

    content = await asyncio.wrap_future(shop.decoding.submit(run))
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


@router.delete("/photos/{id}", tags=["work"], status_code=204)
def remove_photo(shop: Shop, id: str) -> None:
    """Remove a photo with its boxes."""
    shop.remove_photo(id)


@router.post("/photos/{id}/boxes", tags=["work"])
def edit_boxes(shop: Shop, id: str, edit: BoxEdit) -> Photo:
    """Remove some boxes, then add others. They are on disk when this answers."""
    return shop.edit_boxes(id, edit.add, edit.remove)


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
