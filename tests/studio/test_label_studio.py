"""Against a stand-in on loopback. The requests have the shapes that Label Studio 1.23 sends."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from boxgraft.errors import BoxgraftError
from boxgraft.studio.label_studio import backend, client
from boxgraft.studio.label_studio.client import Client

CONFIG = """<View><Image name="img" value="$photo"/><RectangleLabels name="tag" toName="img">
<Label value="Blue"/><Label value="A green disc" alias="lime"/></RectangleLabels></View>"""
PROJECT = {"id": 3, "label_config": CONFIG}


@pytest.fixture
def stand_in():
    """Starts servers that answer from `files`, and note what they were asked."""
    servers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if body := self.rfile.read(int(self.headers.get("Content-Length", 0))):
                self.server.posted.append(json.loads(body))
            self.server.asked.append((self.path, self.headers["Authorization"]))
            answer = self.server.files.get(self.path)
            self.send_response(404 if answer is None else 302 if isinstance(answer, str) else 200)
            self.send_header("Location", answer if isinstance(answer, str) else "")
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        do_POST = do_GET

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.files, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        server.posted = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def api(serving, stand_in):
    studio = stand_in()
    with serving(label_studio=Client(studio.url, "legacy")) as api:
        api.studio = studio
        yield api


def task(api, number, picture):
    api.studio.files[path := f"/data/upload/3/{number}.png"] = api.png(picture)
    return {"id": number, "data": {"photo": path}}


def region(box, label="lime", id="r"):
    x0, y0, x1, y1 = np.divide(box, [1.6, 1.2, 1.6, 1.2]).tolist()
    value = {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0, "rectanglelabels": [label]}
    return {"id": id, "from_name": "tag", "original_width": 160, "original_height": 120, "value": value}


def submit(api, action, **payload):
    assert api.ok("/webhook", {"action": action, "project": PROJECT, **payload}) == {"queued": True}
    photos = api.settled()["work"]["photos"]
    assert api.told == []
    return [[(box["name"], tuple(box["xyxy"]), box["wrong"]) for box in photo["boxes"]] for photo in photos]


def test_it_connects_and_pre_labels(api, shapes):
    version = api.ok("/setup", {"schema": CONFIG, "hostname": "unused", "access_token": "unused"})[
        "model_version"
    ]
    assert api.get("/health").json() == {"status": "UP", "model_version": version}
    for config, reason in [("<View/>", "needs <RectangleLabels>"), ("<View", "labelling interface")]:
        assert reason in api.post("/setup", json={"schema": config}).json()["detail"]

    [(picture, _, _)] = shapes(["blue", "red"], 1)
    tasks = [{"id": 1, "data": {"photo": "/data/upload/gone.png"}}, task(api, 2, picture)]
    [missing, [prediction]] = api.ok("/predict", {"tasks": tasks, "label_config": CONFIG})["results"]
    assert (missing, prediction["model_version"]) == ([], version)
    assert api.told == ["Label Studio's task 1: Label Studio answered 404 for '/data/upload/gone.png'"]
    assert api.studio.asked[-1] == ("/data/upload/3/2.png", "Token legacy")
    found = api.detect(picture, classes=["blue"])["detections"]
    assert len(prediction["result"]) == len(found) > 0
    best, expected = prediction["result"][0], region(found[0]["xyxy"], "Blue")["value"]
    assert (best["from_name"], best["to_name"], best["type"]) == ("tag", "img", "rectanglelabels")
    assert best["value"].pop("rectanglelabels") == expected.pop("rectanglelabels")
    assert best["value"] == pytest.approx(expected | {"rotation": 0}, abs=0.02)


def test_what_a_large_batch_has_no_time_for_is_sent_afterwards(api, shapes, monkeypatch):
    tasks = [task(api, n, picture) for n, (picture, _, _) in enumerate(shapes(["blue"], 3))]

    def predict():
        results = api.ok("/predict", {"tasks": tasks, "label_config": CONFIG})["results"]
        api.backend._deliveries.submit(int).result()
        return results

    at_once = predict()
    assert api.studio.posted == api.told == []
    monkeypatch.setattr(backend, "ANSWER_SECONDS", 0)
    api.studio.files["/api/predictions/"] = {}
    assert predict() == [at_once[0], [], []]
    assert api.studio.posted == [{"task": n, **at_once[n][0]} for n in (1, 2)]
    assert "2 of them will follow" in api.told[-1]

    del api.studio.files["/api/predictions/"]
    predict()
    assert "2 tasks have no prediction yet, so retrieve theirs again" in api.told[-1]


def test_it_follows_annotations_as_they_change(api, shapes):
    [(picture, [box], _)] = shapes(["lime"], 1)
    one, moved = task(api, 1, picture), tuple(side + 1 for side in box)
    boxes = submit(api, "ANNOTATION_CREATED", task=one, annotation={"id": 5, "result": [region(box)]})
    assert (boxes, api.kinds()["lime"]) == ([[("lime", box, False)]], "taught")

    api.boxes(api.work()["photos"][0]["id"], [{"name": "red", "xyxy": [0, 0, 20, 20], "wrong": True}])
    by_hand = ("red", (0, 0, 20, 20), True)
    boxes = submit(api, "ANNOTATION_UPDATED", task=one, annotation={"id": 5, "result": [region(moved)]})
    assert boxes == [[by_hand, ("lime", moved, False)]]
    skipped = {"id": 6, "was_cancelled": True, "result": [region(box)]}
    assert submit(api, "ANNOTATION_CREATED", task=one, annotation=skipped) == boxes
    assert submit(api, "ANNOTATIONS_DELETED", annotations=[{"id": 5}]) == [[by_hand]]
    assert "lime" not in api.kinds()
    assert api.ok("/webhook", {"action": "TASKS_CREATED", "tasks": [one]}) == {"queued": False}


def test_a_deleted_pre_label_is_learned_as_wrong(api, shapes):
    [(picture, [blue, lime], _)] = shapes(["blue", "lime"], 1)
    shown = [region(blue, "Blue", "kept"), region(lime, "Blue", "deleted")]
    api.studio.files["/api/predictions/8/"] = {"result": shown}
    annotation = {"id": 5, "result": shown[:1], "parent_prediction": 8}
    boxes = submit(api, "ANNOTATION_CREATED", task=task(api, 1, picture), annotation=annotation)
    assert boxes == [[("blue", blue, False), ("blue", lime, True)]]


def test_start_training_takes_each_task_s_latest_annotation(api, shapes):
    examples = shapes(["lime"], 2)
    stale = {"id": 9, "updated_at": "2025", "result": [region((0, 0, 20, 20))]}
    api.studio.files["/api/projects/3/export?exportType=JSON"] = [
        task(api, n, picture)
        | {"annotations": [{"id": n, "updated_at": "2026", "result": [region(box)]}, stale]}
        for n, (picture, [box], _) in enumerate(examples)
    ]
    assert submit(api, "START_TRAINING") == [[("lime", box, False)] for _, [box], _ in examples]
    assert api.work()["untaught"] == 0


def test_images_come_only_from_the_named_server(stand_in, monkeypatch):
    studio, other = stand_in(), stand_in()
    studio.files |= {"/data/a": b"image", "/data/moved": f"{other.url}/a", "/data/large": bytes(200)}
    studio.files["/api/token/refresh/"] = {"access": "brief"}
    monkeypatch.setattr(client, "MOST_BYTES", 100)
    monkeypatch.setenv("HTTP_PROXY", other.url)
    fetch = Client(studio.url, "a.personal.token").image
    assert fetch("/data/a") == fetch(f"{studio.url}/data/a") == b"image"
    assert studio.asked == [("/api/token/refresh/", None), *[("/data/a", "Bearer brief")] * 2]
    for reference, reason in [
        (f"{other.url}/a", "only from"),
        (other.url.removeprefix("http:"), "only from"),
        (f"{studio.url}@{other.url.removeprefix('http://')}/a", "only from"),
        (f"file://{__file__}", "only from"),
        ("/data/moved", "answered 302"),
        ("/data/large", "over the limit"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            fetch(reference)
    assert other.asked == []
