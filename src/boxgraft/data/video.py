"""The frames of a video file, as a player shows them."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from boxgraft.errors import BoxgraftError

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".3gp"}
)
# FFmpeg goes by content, and would follow a playlist named `.mp4` to other files or to the network.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf"


def is_video(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def frames(file: Path, every: int = 1) -> Iterator[tuple[int, float, Image.Image]]:
    """The number, the time in seconds and the picture of each so-manyth frame."""
    try:
        import av
    except ImportError:
        raise BoxgraftError(
            f"{file}: reading video needs PyAV: pip install '.[video]' in boxgraft's folder"
        ) from None

    try:
        with (
            file.open("rb") as source,
            av.open(source, "r", options={"format_whitelist": _CONTAINERS}) as container,
        ):
            if not container.streams.video:
                raise BoxgraftError(f"{file}: holds no video")
            stream = container.streams.video[0]
            number = -1
            for number, frame in enumerate(container.decode(stream)):
                if number % every == 0:
                    # Some cameras store pixels that are not square, and phones store portrait video sideways.
                    width = round(frame.width * (stream.sample_aspect_ratio or 1))
                    image = frame.to_image(width=width, height=frame.height).rotate(
                        frame.rotation, expand=True
                    )
                    seconds = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                    yield number, seconds, image
            if number < 0:
                raise BoxgraftError(f"{file}: the video has no frames")
    except (OSError, av.FFmpegError) as error:
        raise BoxgraftError(f"{file}: can't read the video: {error.strerror}") from error
