import io
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest

from boxgraft import Detector
from boxgraft.progress import track
from boxgraft.studio import server
from boxgraft.studio.folder import Folder
from boxgraft.studio.label_studio.backend import Backend
from boxgraft.studio.workshop import Workshop


def png(picture):
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


class Api(httpx.Client):
    """A client of a real server on loopback."""

    png = staticmethod(png)

    def ok(self, path, body=None, **arguments):
        response = self.post(path, json=body, **arguments)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def upload(self, picture, name="photo.png"):
        return self.ok("/photos", files={"image": (name, png(picture))})["id"]

    def boxes(self, photo, add=(), remove=()):
        return self.ok(f"/photos/{photo}/boxes", {"add": list(add), "remove": list(remove)})["boxes"]

    def draw(self, examples):
        """Upload each picture with its boxes. Returns its id and those boxes."""
        return [
            (
                id := self.upload(picture),
                self.boxes(id, [{"name": n, "xyxy": b} for n, b in zip(names, boxes, strict=True)]),
            )
            for picture, boxes, names in examples
        ]

    def detect(self, picture, **query):
        return self.ok("/detect", files={"image": png(picture)}, params=query)

    def work(self):
        return self.get("/work").json()["work"]

    def kinds(self):
        return {each["name"]: each["kind"] for each in self.get("/classes").json()}

    def settled(self):
        """Wait until the server has nothing left to do, and return what it knows."""
        if self.backend:
            self.backend._events.submit(int).result()
        while True:
            for worker in (self.shop.rounds.worker, self.shop.sweep.worker):
                worker.submit(int).result()
            if not (news := self.get("/work").json())["progress"]:
                return news


@pytest.fixture
def serving(tiny_model, tmp_path):
    """Runs a server in this process, on the same work folder each time."""

    @contextmanager
    def start(model=tiny_model, token=None, label_studio=None, effort="quick", work="work", port=0):
        with ExitStack() as stack:
            told = []
            folder = stack.enter_context(closing(Folder(tmp_path / work)))
            shop = stack.enter_context(closing(Workshop(folder, model and str(model), told.append, effort)))
            backend = label_studio and stack.enter_context(closing(Backend(shop, label_studio)))
            listener = stack.enter_context(server.listen("127.0.0.1", port, token))
            api = Api(base_url=server.address(listener), timeout=300, trust_env=False)
            api.shop, api.backend, api.told = shop, backend, told
            running = server.Server(server.create_app(shop, token, backend))
            thread = threading.Thread(target=running.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, running, "should_exit", True)
            shop.sweep.wake()
            yield stack.enter_context(api)

    return start


@pytest.fixture
def api(serving):
    with serving() as client:
        yield client


class Lessons:
    """Holds each `learn` of an effort until it is let through. None adapts, but each gives another model."""

    def __init__(self):
        self.begun = {"quick": threading.Event(), "auto": threading.Event()}
        self.through = {"quick": threading.Event(), "auto": threading.Event()}
        self.interrupted, self.failure = 0, None

    def hold(self, effort):
        try:
            for _ in track(iter(lambda: self.through[effort].wait(0.02), True), "Adapting"):
                self.begun[effort].set()
        except KeyboardInterrupt:
            self.interrupted += 1
        if self.failure:
            raise self.failure


@pytest.fixture
def lessons(monkeypatch):
    held, learn = Lessons(), Detector.learn

    def slow(*arguments, effort, **keywords):
        held.hold(effort)
        return learn(*arguments, steps=2 if effort == "quick" else 3, **keywords)

    monkeypatch.setattr(Detector, "learn", slow)
    return held


@pytest.fixture
def launch(tmp_path):
    """Runs `boxgraft serve` as a user does. Returns the process and a client."""
    with ExitStack() as stack:

        def start(*arguments, port=0):
            command = [sys.executable, "-m", "boxgraft", "serve", *map(str, arguments), "--port", str(port)]
            command += ["--effort", "quick"]
            environment = {name: value for name, value in os.environ.items() if name != server.TOKEN_VARIABLE}
            process = subprocess.Popen(
                command,
                cwd=tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            return process, stack.enter_context(Api(base_url=url, timeout=300, trust_env=False))

        yield start
