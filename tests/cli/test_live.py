"""Streams, which the tests serve on loopback, and cameras, for which FFmpeg's test pattern stands in."""

import csv
import io
import json
import signal
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import av
import pytest
from PIL import Image

from boxgraft import BoxgraftError, Detector
from boxgraft.data import Inputs, live


@pytest.fixture
def serve(monkeypatch):
    """Serves what a generator yields, once for each request, and gives the address."""
    monkeypatch.delenv("http_proxy", raising=False)
    servers = []

    def start(kind, pieces, path="feed"):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.end_headers()
                with suppress(OSError):
                    for piece in pieces():
                        self.wfile.write(piece)

            def log_message(self, *_):
                pass

        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://user:secret@127.0.0.1:{server.server_port}/{path}?key=secret"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def stream(serve, shapes):
    """Motion JPEG, as a web camera sends it."""
    shapes(["red"], 1)[0][0].save(file := io.BytesIO(), "JPEG")
    jpeg = file.getvalue()
    part = b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)

    def start(count, pause=0.0):
        def pieces():
            for _ in range(count):
                yield part
                time.sleep(pause)

        return serve("multipart/x-mixed-replace; boundary=edge", pieces)

    return start


def test_a_busy_reader_gets_the_newest_frame(stream, monkeypatch):
    ended, end = threading.Event(), live._Slot.end
    monkeypatch.setattr(live._Slot, "end", lambda slot: (end(slot), ended.set()))
    frames = iter(Inputs(stream(60, 0.005)))
    first = next(frames)
    assert ended.wait(30)
    assert [frame.number for frame in [first, *frames]] in ([first.number, 59], [59])


def test_a_recording_behind_an_address_loses_no_frame(serve):
    with av.open(file := io.BytesIO(), "w", format="matroska") as container:
        video = container.add_stream("mpeg4", rate=10, width=64, height=48)
        for _ in range(12):
            container.mux(video.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))))
        container.mux(video.encode(None))
    frames = list(Inputs(serve("video/x-matroska", lambda: [file.getvalue()]), every=2))
    assert [(frame.number, frame.seconds) for frame in frames] == [(n, n / 10) for n in range(0, 12, 2)]


def test_a_stream_can_be_joined_between_key_frames(serve):
    with av.open(file := io.BytesIO(), "w", format="mpegts") as container:
        video = container.add_stream("h264", rate=25, width=64, height=48, options={"g": "50"})
        for shade in range(120):
            picture = Image.new("RGB", (64, 48), (2 * shade, 0, 0))
            container.mux(video.encode(av.VideoFrame.from_image(picture)))
        container.mux(video.encode(None))
    *_, last = Inputs(serve("video/mp2t", lambda: [file.getvalue()[188 * 30 :]]))
    assert last.image.size == (64, 48) and last.image.getpixel((9, 9))[0] > 220


def test_ctrl_c_ends_a_stream_with_whole_outputs_and_no_password(cli, stream, tiny_model, monkeypatch):
    seen, detect, handler = [], Detector.detect, signal.getsignal(signal.SIGINT)

    def detect_then_interrupt(*arguments):
        seen.append(arguments)
        if len(seen) == 4:
            signal.raise_signal(signal.SIGINT)
        return detect(*arguments)

    monkeypatch.setattr(Detector, "detect", detect_then_interrupt)
    flags = ["--json", "--track", "--threshold", 0.05, "--csv", "a.csv", "--draw", "out"]
    status, out, err = cli("detect", tiny_model, stream(10**6, 0.01), *flags)
    assert status == 0 and signal.getsignal(signal.SIGINT) is handler
    lines = [json.loads(line) for line in out.splitlines()]
    assert len(lines) == 4 and lines[0]["image"].startswith("http://127.0.0.1:")
    assert lines[3]["detections"][0]["id"] == lines[1]["detections"][0]["id"]
    table = Path("a.csv").read_text()
    assert {int(row["frame"]) for row in csv.DictReader(table.splitlines())} == {
        one["frame"] for one in lines
    }
    [film] = Path("out").iterdir()
    assert len(list(Inputs(film))) == 4
    assert "secret" not in out + err + table + film.name


def test_a_playlist_from_a_server_cannot_name_a_local_file(serve, tmp_path):
    with av.open(tmp_path / "private.ts", "w") as container:
        video = container.add_stream("mpeg2video", rate=25, width=64, height=48)
        for _ in range(25):
            container.mux(video.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile://{tmp_path}/private.ts\n#EXT-X-ENDLIST\n"
    with pytest.raises(BoxgraftError, match="can't read the video") as refusal:
        list(Inputs(serve("application/vnd.apple.mpegurl", lambda: [playlist.encode()], "a.m3u8")))
    assert "secret" not in str(refusal.value)


def test_a_silent_stream_is_given_up(cli, serve, tiny_model, monkeypatch):
    monkeypatch.setattr(live, "TIMEOUT", 0.2)
    over = threading.Event()
    outcome = cli("detect", tiny_model, serve("video/mp2t", lambda: [b""] * over.wait(30)))
    over.set()
    assert outcome.refused("does not answer")


def test_a_number_is_a_camera_unless_a_folder_has_that_name(cli, tiny_model, photos, camera):
    status, out, _ = cli("detect", tiny_model, 0, "--seconds", 0.3)
    assert status == 0 and out.startswith("camera 0, frame ")
    assert cli("detect", tiny_model, 0, photos()).refused("must be the only input")
    assert cli("detect", tiny_model, "photos", "--seconds", 1).refused("camera or a stream")
    photos("0")
    assert cli("detect", tiny_model, 0).out.startswith("0/0.png")


def test_an_address_of_an_unknown_kind_is_refused():
    with pytest.raises(BoxgraftError, match="can't read file://"):
        Inputs("file://clip.mp4")
