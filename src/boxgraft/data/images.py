"""The one image loader: any picture becomes the upright RGB that a viewer shows."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from boxgraft.data import deep, limits
from boxgraft.data.levels import eight_bit
from boxgraft.errors import BoxgraftError

type ImageSource = str | PathLike[str] | Image.Image | NDArray[Any]
"""A path, a PIL image, or an array of shape (H, W) or (H, W, 1 to 4) in RGB order."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
    | {".heic", ".heif", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
# Pillow knows many more, and one of them hands the file to Ghostscript.
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "JPEG2000", "PPM")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's own limit is global, and refuses a large phone's photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.PIXELS)
# tifffile logs what it thinks of a damaged file, which is reported as an error anyway.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
# Pillow remarks on every odd EXIF block. A filter around each call would not be safe in threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def load_image(source: ImageSource, *, at_least: tuple[int, int] | None = None) -> Image.Image:
    """The upright RGB picture. It may be the very PIL image that was passed, so copy it before drawing.

    With `at_least`, a width and height, a JPEG file may come at a half, a quarter or an eighth of its size.
    """
    with _opened(source) as image:
        turn = _orientation(image)
        if at_least and image is not source:
            image.draft(None, (at_least[1], at_least[0]) if turn > 4 else at_least)
        promised = image.size
        samples = deep.sixteen_bit_colour(image)
        decoded = image if samples is None else _from_array(samples)
        decoded.load()
        if decoded.size != promised:  # Boxes were checked against the header's size.
            raise ValueError("its pixels are not of the size that its header states")
        picture = _rgb(decoded)
        if turn == 1 or _turns_itself(image):
            return picture
        picture = picture.transpose(_UPRIGHT[turn])
        picture.info = {}  # Or the picture would be turned again if it came back here.
        return picture


def image_size(source: ImageSource) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    return size_and_orientation(source)[0]


def size_and_orientation(source: ImageSource) -> tuple[tuple[int, int], int]:
    """The upright size, and the EXIF orientation (1 to 8) in which the pixels are stored."""
    with _opened(source) as image:
        turn = _orientation(image)
        sideways = turn > 4 and not _turns_itself(image)
        return (image.height, image.width) if sideways else image.size, turn


def from_bytes(content: bytes, place: str) -> Image.Image:
    """The image in a file's content, not yet decoded."""
    with _blaming(place):
        return _sized(_open(io.BytesIO(content)))


def describe(source: ImageSource) -> str:
    """How a message refers to an image."""
    return str(source) if isinstance(source, str | PathLike) else "an image in memory"


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """The image, not yet decoded."""
    with _blaming(describe(source)):
        if isinstance(source, str | PathLike):
            with Path(source).open("rb") as file:
                yield _sized(_open(file))
        else:
            yield _sized(source if isinstance(source, Image.Image) else _from_array(source))


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    """Whatever goes wrong with an image in the block is the input's fault."""
    try:
        yield
    except UnidentifiedImageError:
        raise BoxgraftError(f"{place}: not an image, or one in an unknown format") from None
    except Image.DecompressionBombError:
        raise BoxgraftError(f"{place}: more than the limit of {limits.PIXELS:,} pixels") from None
    except MemoryError:
        raise BoxgraftError(f"{place}: not enough memory to decode the image") from None
    except Exception as error:  # Damaged files draw every kind of exception from the decoders.
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise BoxgraftError(f"{place}: can't read the image: {reason}") from error


def _open(file: BinaryIO) -> Image.Image:
    try:
        image = Image.open(file, formats=_DECODERS)
    except UnidentifiedImageError:
        file.seek(0)
        if deep.is_tiff(file.read(4)):
            return deep.DataTiff(file)
        _register_heif()
        return Image.open(file, formats=["HEIF"])
    return deep.DataTiff(file) if image.format == "TIFF" and deep.is_misread(image) else image


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _sized(image: Image.Image) -> Image.Image:
    if image.width * image.height > limits.PIXELS:
        raise Image.DecompressionBombError
    if 0 in image.size:
        raise ValueError("it has no pixels")
    return image


def _orientation(image: Image.Image) -> int:
    try:
        # Not `image.getexif()`, which decodes a whole PNG in search of a tag that browsers ignore there.
        turn = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # Viewers show a picture with damaged metadata as it is stored.
        return 1
    return int(turn) if turn in _UPRIGHT else 1


def _turns_itself(image: Image.Image) -> bool:
    return image.format == "TIFF" and not isinstance(image, deep.DataTiff)


def _from_array(array: NDArray[Any]) -> Image.Image:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected a path, a PIL image or a numpy array, not {type(array).__name__}")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError(f"expected the shape (height, width) or (height, width, 1 to 4), not {array.shape}")
    if array.shape[0] * array.shape[1] > limits.PIXELS:
        raise Image.DecompressionBombError
    if not array.size:
        raise ValueError("it has no pixels")
    return Image.fromarray(eight_bit(array[..., 0] if array.shape[2:] == (1,) else array))


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to white.
        image = Image.fromarray(eight_bit(np.asarray(image)))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _through_profile(image, profile)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """Inks mean little without their profile: the plain formula gives garish colours."""
    from PIL import ImageCms

    try:
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        return image
