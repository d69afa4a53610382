"""The loader gives the picture that a viewer shows."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from boxgraft.data import image_size, load_image
from boxgraft.errors import BoxgraftError

RAMP = np.tile(np.arange(0, 240, 5, dtype=np.uint8), (32, 1))
GREY = np.dstack([RAMP] * 3)
COLOUR = np.dstack([RAMP, RAMP[:, ::-1], np.repeat(RAMP[:1, :32].T, 48, axis=1)])


def distance(source, expected):
    image = load_image(source)
    assert image.mode == "RGB" and image.size == image_size(source) == expected.shape[1::-1]
    return np.abs(np.asarray(image, int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "codec", "image", "expected"),
    [
        ("grey.png", "PNG", Image.fromarray(RAMP), GREY),
        ("palette.gif", "GIF", Image.fromarray(RAMP).convert("P"), GREY),
        ("cmyk.JPG", "JPEG", Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
        ("16.png", "PNG", Image.fromarray(RAMP.astype(np.uint16) * 257), GREY),
        ("16.tif", "TIFF", Image.fromarray((RAMP.astype(np.uint16) * 257).astype(">u2")), GREY),
        ("16.pgm", "PPM", Image.fromarray(RAMP.astype(np.uint16) * 257), GREY),
        ("float.tif", "TIFF", Image.fromarray(RAMP.astype(np.float32) / 255), GREY),
        ("really-png.jpg", "PNG", Image.fromarray(COLOUR), COLOUR),
        ("a.webp", "WEBP", Image.fromarray(COLOUR), COLOUR),
        ("a.avif", "AVIF", Image.fromarray(COLOUR), COLOUR),
        ("a.bmp", "BMP", Image.fromarray(COLOUR), COLOUR),
    ],
)
def test_kinds_of_file(tmp_path, name, codec, image, expected):
    image.save(tmp_path / name, codec)
    assert distance(tmp_path / name, expected) < 3


def test_what_is_transparent_shows_white(tmp_path):
    alpha = np.where(RAMP < 100, 0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([COLOUR, alpha])).save(tmp_path / "a.png")
    assert distance(tmp_path / "a.png", np.where(alpha[..., None], COLOUR, 255)) == 0
    Image.fromarray(RAMP).save(tmp_path / "keyed.png", transparency=0)
    assert distance(tmp_path / "keyed.png", np.where(GREY, GREY, 255)) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_exactly_once(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    path, stored = tmp_path / f"a.{suffix}", Image.fromarray(COLOUR)
    stored.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(stored))
    Image.fromarray(COLOUR).save(path, exif=stored.getexif().tobytes())
    with Image.open(path) as opened:
        for source in (path, str(path), opened, opened, load_image(path)):
            assert distance(source, expected) < 5


@pytest.mark.parametrize(
    "array",
    [
        RAMP,
        RAMP[..., None],
        GREY,
        np.dstack([GREY, np.full_like(RAMP, 255)]),
        GREY / 255,
        GREY.astype(np.float32),
        GREY.astype(np.int64),
        GREY.astype(np.uint16) * 257,
        np.asfortranarray(GREY),
    ],
)
def test_arrays(array):
    assert distance(array, GREY) == 0


def test_a_large_jpeg_can_be_decoded_small(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (1600, 400)).save(tmp_path / "a.jpg", exif=exif)
    assert load_image(tmp_path / "a.jpg", at_least=(100, 300)).size == (100, 400)
    with Image.open(tmp_path / "a.jpg") as theirs:
        assert load_image(theirs, at_least=(100, 300)).size == (400, 1600)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 32, 48)), "expected the shape"),
        (np.zeros((0, 0, 3)), "no pixels"),
        (GREY * np.nan, "none of its pixels is a finite number"),
        (GREY * 1j, "pixels must be numbers"),
        (None, "not NoneType"),
        ("gone.jpg", "No such file"),
    ],
)
def test_what_is_no_picture_is_refused(source, message):
    with pytest.raises(BoxgraftError, match=message):
        load_image(source)


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(BoxgraftError, match="truncated"):
        load_image(path)


def png_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


def test_size_and_limit_come_from_the_header_alone(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(png_header(15_000))
    assert image_size(path) == (15_000, 15_000)
    for side in (16_000, 60_000):
        path.write_bytes(png_header(side))
        with pytest.raises(BoxgraftError, match="limit of 250,000,000 pixels"):
            load_image(path)


def test_importing_is_light():
    heavy = "{'torch', 'supervision', 'av', 'cv2', 'pillow_heif'}"
    code = f"import sys, boxgraft.data, boxgraft.output; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
