"""The frames of a video file, as a player shows them."""

import errno
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageOps

from boxgraft.errors import BoxgraftError

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".3gp"}
)
# FFmpeg goes by content, and would follow a playlist named `.mp4` to other files or to the network.
CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf"


def is_video(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def frames(file: Path, every: int = 1) -> Iterator[tuple[int, float, Image.Image]]:
    """The number, the time in seconds and the picture of each so-manyth frame."""
    with (
        decoding(str(file)) as av,
        file.open("rb") as source,
        av.open(source, "r", options={"format_whitelist": CONTAINERS}) as container,
    ):
        for number, frame, stream in decoded(container, str(file)):
            if number % every == 0:
                yield number, time_of(number, frame, stream), shown(frame, stream.sample_aspect_ratio)


@contextmanager
def decoding(title: str) -> Iterator[Any]:
    """PyAV, whose errors in the block are the fault of the input that `title` names."""
    if not find_spec("av"):
        raise BoxgraftError(f"{title}: reading video needs PyAV: pip install '.[video]' in boxgraft's folder")
    import av

    try:
        yield av
    except (OSError, av.FFmpegError) as error:
        reason = "it does not answer" if isinstance(error, av.ExitError) else error.strerror
        raise BoxgraftError(f"{title}: can't read the video: {reason}") from None  # it may hold a password


def decoded(
    container: Any, title: str, *, lossy: bool = False
) -> Iterator[tuple[int, VideoFrame, VideoStream]]:
    """With `lossy`, packets that can't be decoded are passed over, as when a stream is joined midway."""
    if not container.streams.video:
        raise BoxgraftError(f"{title}: holds no video")
    stream, number = container.streams.video[0], -1
    for number, frame in enumerate(_until_the_end(container, stream, lossy)):
        yield number, frame, stream
    if number < 0:
        raise BoxgraftError(f"{title}: the video has no frames")


def _until_the_end(container: Any, stream: VideoStream, lossy: bool) -> Iterator[VideoFrame]:
    from av import InvalidDataError

    try:
        for packet in container.demux(stream):
            with suppress(*[InvalidDataError] * lossy):
                yield from packet.decode()
    except OSError as error:
        # What has no stated length ends when its server hangs up, which FFmpeg reports as a failed read.
        if error.errno != errno.EIO or container.size:
            raise
        yield from stream.decode(None)


def time_of(number: int, frame: VideoFrame, stream: VideoStream) -> float:
    return number / float(stream.guessed_rate or 25) if frame.time is None else frame.time


def shown(frame: VideoFrame, aspect: Any) -> Image.Image:
    """Some cameras store pixels that are not square, and phones store video sideways or mirrored."""
    image = frame.to_image(width=round(frame.width * (aspect or 1)), height=frame.height)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    # It takes the point (x, y) to (ax + cy, bx + dy). A mirror in it would read as a half turn.
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    if a * d < b * c:
        image, a, b = ImageOps.mirror(image), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
