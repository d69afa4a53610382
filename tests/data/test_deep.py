"""Microscope and thermal data show their content, however they are stored."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from boxgraft.data import image_size, load_image
from boxgraft.data.images import from_bytes

SCENE = np.tile(np.linspace(0, 1, 48), (32, 1))
SCENE[8:16, 8:16] = 1
COLOURS = np.dstack([SCENE, SCENE[:, ::-1], SCENE / 2])

SENSORS = {
    "10 bits": (np.uint16, 0, 1023),
    "12 bits with a floor": (np.uint16, 100, 4095),
    "hundredths of a kelvin": (np.uint16, 29000, 31000),
    "signed": (np.int16, -1000, 3000),
    "counts": (np.int32, 0, 10**6),
    "large counts": (np.uint32, 0, 4e9),
    "room temperature": (np.float32, 18, 37),
    "frost": (np.float32, -20, 5),
    "kelvin": (np.float64, 290, 310),
    "an index": (np.float32, -0.2, 0.6),
    "faint": (np.float32, 0.001, 0.02),
}


def error(source, scene):
    picture = np.asarray(load_image(source), float)
    assert image_size(source) == scene.shape[1::-1]
    return np.abs(picture - 255 * np.atleast_3d(scene)).max()


@pytest.mark.parametrize(("dtype", "low", "high"), SENSORS.values(), ids=SENSORS)
@pytest.mark.parametrize("planes", [None, "contig", "separate"])
def test_any_depth_as_an_array_a_file_or_an_upload(tmp_path, dtype, low, high, planes):
    scene = COLOURS if planes else SCENE
    data = (low + scene * (high - low)).astype(dtype)
    stored = data.transpose(2, 0, 1) if planes == "separate" else data
    for options in ({}, {"compression": "zlib"}, {"byteorder": ">"}):
        path = tmp_path / "a.tif"
        tifffile.imwrite(path, stored, photometric="rgb" if planes else None, planarconfig=planes, **options)
        upload = from_bytes(path.read_bytes(), "a.tif")
        for source in (data, path, upload, upload):
            assert error(source, scene) <= 1


def test_twelve_bits_of_colour_in_a_png():
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + row.tobytes() for row in (COLOURS * 4095).astype(">u2"))
    parts = [
        b"IHDR" + struct.pack(">IIBBBBB", 48, 32, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    assert error(Image.open(io.BytesIO(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))), COLOURS) <= 1


@pytest.mark.parametrize("dtype", [np.uint16, np.float64])
def test_a_deep_file_is_turned_upright_once(tmp_path, dtype):
    data = (COLOURS * 4095).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", extratags=[(274, "H", 1, 6)])
    assert error(tmp_path / "a.tif", np.rot90(COLOURS, -1)) <= 1


@pytest.mark.parametrize("fault", [65535, -5000, np.nan, np.inf, -9999, -3.4e38])
def test_a_faulty_column_does_not_flatten_the_rest(fault):
    data = (20 + 15 * SCENE).astype(np.float32)
    data[:, 30] = fault
    picture = np.asarray(load_image(data), float)[..., 0]
    assert np.abs(np.delete(picture - 255 * SCENE, 30, axis=1)).max() <= 255 / 47 + 1  # One step of the ramp.


def test_a_tiny_warm_object_stands_out_from_noise():
    data = np.random.default_rng(0).normal(20, 0.1, (200, 200))
    data[50:53, 50:53] = 36
    picture = np.asarray(load_image(data))[..., 0]
    assert (picture > 128).sum() == (picture[50:53, 50:53] == 255).sum() == 9


def test_a_speck_on_an_even_ground_shows():
    data = np.zeros((200, 200), np.uint16)
    data[50:53, 50:53] = 900
    assert np.array_equal(np.asarray(load_image(data))[..., 0], np.where(data, 255, 0))


def test_a_fourth_band_is_not_transparency():
    assert error((np.dstack([COLOURS, SCENE / 3]) * 4095).astype(np.uint16), COLOURS) <= 1


def test_a_dark_photo_stays_dark_in_a_wider_type():
    dark = (COLOURS * 20).astype(np.uint8)
    for wide in (dark / 255, dark.astype(np.float32), dark.astype(int), dark.astype(np.uint16) * 257):
        assert np.array_equal(load_image(wide), dark)
