"""Photos as a browser gets them."""

import io
from pathlib import Path

from boxgraft.data import load_image
from boxgraft.errors import BoxgraftError
from boxgraft.studio.work import Corners, Photo, has_area, inside


def jpeg(file: Path, photo: Photo, side: int, part: Corners | None) -> bytes:
    """The upright photo, or a part of it, with no side longer than `side`. It is never enlarged."""
    x0, y0, x1, y1 = box = inside(part or (0, 0, photo.width, photo.height), photo)
    if not has_area(box):
        raise BoxgraftError(f"the part must cover a pixel or more of the {photo.width}x{photo.height} photo")
    scale = min(side / max(x1 - x0, y1 - y0), 1)

    def scaled(width: float, height: float) -> tuple[int, int]:
        return max(round(width * scale), 1), max(round(height * scale), 1)

    image = load_image(file, at_least=scaled(photo.width, photo.height))
    across, down = image.width / photo.width, image.height / photo.height
    decoded = x0 * across, y0 * down, min(x1 * across, image.width), min(y1 * down, image.height)
    image.resize(scaled(x1 - x0, y1 - y0), box=decoded).save(content := io.BytesIO(), "JPEG", quality=88)
    return content.getvalue()
