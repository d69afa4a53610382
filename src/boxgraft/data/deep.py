"""The full samples of the files that Pillow would cut to eight bits a colour, or can't open."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from boxgraft.data import limits
from boxgraft.data.levels import eight_bit

_MOST_BANDS = 16
_PLAIN_OR_DEFLATE = (1, 8, 32946)


class DataTiff(ImageFile.ImageFile):
    """A TIFF file of doubles, of floats in colour, of many bands, or of one band after another."""

    format = "TIFF"

    def _open(self) -> None:
        with self._file() as file:
            page = file.pages.first
            self._size, self._mode = (page.imagewidth, page.imagelength), "RGB"
            if (
                max(page.size, math.prod(page.chunks)) > 4 * limits.PIXELS
                or page.samplesperpixel > _MOST_BANDS
            ):
                raise ValueError(f"it has over {_MOST_BANDS} bands or {4 * limits.PIXELS:,} values")
            Image.Image.getexif(self)[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)

    def samples(self) -> NDArray[Any]:
        """As (H, W) or (H, W, 3). A band that is no colour is left out."""
        with self._file() as file:
            page = file.pages.first
            # Its five axes are separate bands, depth, rows, columns and interleaved bands.
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        bands = planes.transpose(1, 2, 0, 3).reshape(self.height, self.width, -1)
        return bands[..., :3] if bands.shape[2] >= 3 else bands[..., 0]

    def load(self) -> Any:
        if self._im is None:
            self.im = Image.fromarray(eight_bit(self.samples())).convert("RGB").im
        return Image.Image.load(self)

    def _file(self) -> Any:
        import tifffile

        assert self.fp
        self.fp.seek(0)
        return tifffile.TiffFile(self.fp)


def is_tiff(start: bytes) -> bool:
    return start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_misread(image: Image.Image) -> bool:
    """Whether Pillow opens this TIFF file and then takes its bytes for something else."""
    tags = getattr(image, "tag_v2", {})
    bits, kind = (
        np.ravel(tags.get(tag, 1))[0] for tag in (ExifTags.Base.BitsPerSample, ExifTags.Base.SampleFormat)
    )
    planes = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and len(image.getbands()) > 1
    unsigned = bits == 32 and kind == 1 and tags.get(ExifTags.Base.Compression) in _PLAIN_OR_DEFLATE
    return bool((planes and bits > 8) or unsigned)


def sixteen_bit_colour(image: Image.Image) -> NDArray[Any] | None:
    """Pillow keeps each sample's high byte. Told that the bytes come in the other order, it keeps the low."""
    tiles = getattr(image, "tile", None)
    if not tiles or image.format not in ("PNG", "TIFF") or _raw_mode(tiles[0]) not in _SWAPPED:
        return None
    assert isinstance(image, ImageFile.ImageFile) and image.fp
    halves = []
    for swap in (False, True):
        half = Image.open(image.fp, formats=[image.format])
        half.seek(image.tell())
        if swap:
            half.tile = [_swapped(tile) for tile in half.tile]
        halves.append(np.asarray(half, np.uint16))
    return halves[0] << 8 | halves[1]


_SWAPPED = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA", "RGBX")
    for order, other in (("B", "L"), ("L", "B"), ("N", "B" if np.little_endian else "L"))
}


def _raw_mode(tile: Any) -> object:
    return tile.args[0] if isinstance(tile.args, tuple) else tile.args


def _swapped(tile: Any) -> Any:
    mode = _SWAPPED[str(_raw_mode(tile))]
    return tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
