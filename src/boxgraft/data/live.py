"""Cameras and network streams. Frames that arrive while the reader is busy are dropped, to stay live."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from boxgraft.data import video
from boxgraft.errors import BoxgraftError

TIMEOUT = 10
"""Seconds of silence after which a source counts as gone."""

_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_ADDRESS = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://.*", re.DOTALL)
_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "tcp", "udp")
_NETWORK = {
    # Without `file`, so that a server's playlist can't name the files of this machine.
    "protocol_whitelist": ",".join([*_SCHEMES, "rtp", "tls", "crypto", "httpproxy"]),
    "format_whitelist": f"{video.CONTAINERS},rtsp,hls,flv,live_flv,mpjpeg,mjpeg,jpeg_pipe,h264,hevc",
    "analyzeduration": "500000",  # microseconds, in place of several seconds
    "rtsp_flags": "prefer_tcp",
}


def is_live(source: object) -> bool:
    """Whether it is a camera's number or a stream's address. A file or folder that is called `0` wins."""
    if not isinstance(source, str | int):
        return False
    word = str(source)
    if _CAMERA.fullmatch(word):
        return isinstance(source, int) or not (os.path.isfile(word) or os.path.isdir(word))  # noqa: PTH112, PTH113
    return bool(_ADDRESS.fullmatch(word))


class Live:
    """A source that `is_live`. It is read until it ends, `stop` is called, or `seconds` have passed."""

    def __init__(self, source: str | int, seconds: float | None = None) -> None:
        self._source, self._seconds = str(source), seconds
        self._camera = _CAMERA.fullmatch(self._source)
        self.title = f"camera {self._camera[1]}" if self._camera else _without_secrets(self._source)
        """How to speak of it, without any password."""
        kind = f"camera-{self._camera[1]}" if self._camera else "stream"
        self.file = Path(f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}.mp4")
        """What its outputs are named for. The time keeps one run's from replacing another's."""
        self._stopped = False

    def stop(self) -> None:
        """End the frames as if the source had ended. A signal handler or another thread may call it."""
        self._stopped = True

    def frames(self, every: int = 1) -> Iterator[tuple[int, float, Image.Image]]:
        """The number, the seconds since the first frame, and the picture of whichever frame is newest."""
        slot = _Slot()
        reader = threading.Thread(target=self._read, args=(slot, every), daemon=True)
        reader.start()
        try:
            while not self._stopped:
                if newest := slot.take():
                    number, seconds, frame, aspect = newest
                    if self._seconds is not None and seconds > self._seconds:
                        return
                    yield number, seconds, video.shown(frame, aspect)
                elif slot.ended:
                    break
            if slot.error:
                raise slot.error
        finally:
            slot.end()
            reader.join(2)

    def _read(self, slot: _Slot, every: int) -> None:
        try:
            with video.decoding(self.title) as av, self._open(av) as container:
                # What has a known length is a recording behind an address, and none of it need be dropped.
                recorded, start = bool(container.duration), None
                for number, frame, stream in video.decoded(container, self.title, lossy=True):
                    now = video.time_of(number, frame, stream) if recorded else time.monotonic()
                    start = now if start is None else start
                    if number % every == 0:
                        slot.put((number, round(now - start, 3), frame, stream.sample_aspect_ratio), recorded)
                    if slot.ended:
                        return
        except Exception as error:  # for the thread that asked
            slot.error = error
        finally:
            slot.end()

    def _open(self, av: Any) -> Any:
        if not self._camera:
            return av.open(self._source, options=dict(_NETWORK), timeout=TIMEOUT)
        device, format, options = _device(av, int(self._camera[1]))
        return av.open(device, format=format, options=options, timeout=TIMEOUT)


class _Slot:
    """Room for one frame, between the thread that decodes and the one that detects."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._frame: tuple[Any, ...] | None = None
        self._last = False
        self.error: Exception | None = None

    @property
    def ended(self) -> bool:
        with self._changed:
            return self._last and self._frame is None

    def put(self, frame: tuple[Any, ...], wait: bool) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not wait or self._frame is None or self._last)
            self._frame = None if self._last else frame
            self._changed.notify_all()

    def take(self) -> tuple[Any, ...] | None:
        """It gives up after a moment, so that the caller can see whether it was told to stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._frame or self._last, 0.2)
            frame, self._frame = self._frame, None
            self._changed.notify_all()
            return frame

    def end(self) -> None:
        with self._changed:
            self._last = True
            self._changed.notify_all()


def _device(av: Any, number: int) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's name for a camera, its driver on this system, and the driver's options."""
    if sys.platform == "darwin":
        return f"{number}:none", "avfoundation", {"framerate": "30"}
    if sys.platform == "win32":
        cameras = [one.name for one in av.enumerate_input_devices("dshow") if "video" in one.media_types]
        with suppress(IndexError):
            return f"video={cameras[number]}", "dshow", {}
        raise BoxgraftError(f"there is no camera {number}: this machine has {len(cameras)}, counted from 0")
    return f"/dev/video{number}", "v4l2", {}


def _without_secrets(address: str) -> str:
    """The scheme and the host alone, since cameras take passwords and keys in any other part."""
    scheme, _, rest = address.partition("://")
    if scheme not in _SCHEMES:
        raise BoxgraftError(f"can't read {scheme}:// addresses; the kinds are: {', '.join(_SCHEMES)}")
    return f"{scheme}://{re.split('[/?#]', rest.rpartition('@')[2])[0]}"
