import json
import shutil
import signal
import sys
from pathlib import Path

import pytest
from PIL import Image

from boxgraft.cli import run
from boxgraft.errors import BoxgraftError
from boxgraft.studio.folder import Folder

FORMAT_1 = Path(__file__).with_name("work-1.json")
BOX = {"name": "lime", "xyxy": [10, 10, 50, 50]}


def test_the_command_starts_from_folders_and_a_kill_loses_nothing(launch, tiny_model, shapes, tmp_path):
    for folder in ("photos", "set"):
        (tmp_path / folder).mkdir()
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for number, (picture, [box], _) in enumerate(examples := shapes(["lime"], 3)):
        picture.save(tmp_path / ("set" if number else "photos") / f"{number}.png")
        rows += [f"{number}.png,lime," + ",".join(map(str, box))] * bool(number)
    (tmp_path / "set/labels.csv").write_text("\n".join(rows))
    (tmp_path / "photos/broken.jpg").write_text("no picture")
    arguments = [tiny_model, "--photos", "photos", "--labels", "set"]

    process, api = launch(*arguments)
    [first, _, plain] = api.work()["photos"]
    assert (first["boxes"][0]["xyxy"], plain["boxes"]) == (list(examples[1][1][0]), [])
    api.boxes(first["id"], remove=first["boxes"])
    api.ok("/learn")
    api.boxes(plain["id"], [BOX])
    api.ok("/forget", {"name": "red"})
    before, found = api.work(), api.detect(examples[0][0], threshold=0.1)
    process.kill()
    assert "skipped broken.jpg: not an image" in process.communicate()[1]

    process, api = launch(*arguments)
    assert api.work() == before | {"undo": None}
    assert api.detect(examples[0][0], threshold=0.1) == found
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 0


def test_format_1_opens(serving, tiny_model, tmp_path):
    work = tmp_path / "work"
    for folder in ("photos", "models"):
        (work / folder).mkdir(parents=True)
    shutil.copy(FORMAT_1, work / "work.json")
    Image.new("RGB", (160, 120)).save(work / "photos" / f"{'a' * 32}.png")
    for model in ("base", f"models/{'b' * 32}"):
        shutil.copy(tiny_model, work / f"{model}.safetensors")
    with serving(model=None) as api:
        assert api.work()["photos"] == json.loads(FORMAT_1.read_text())["photos"]
        assert (api.work()["untaught"], api.kinds()) == (
            1,
            {"blue": "forgotten", "lime": "untaught", "red": "base"},
        )
        api.ok("/restore", {"name": "blue"})
    old, new = (json.loads(file.read_text()) for file in (FORMAT_1, work / "work.json"))
    assert (new["format"], new["photos"]) == (2, old["photos"])
    old["lesson"]["verdicts"]["lime"]["f1"] = None
    assert new["lesson"].items() >= old["lesson"].items()


def test_the_base_changes_only_while_nothing_was_done(serving, tiny_detector, tmp_path):
    tiny_detector.forget("red").save(other := tmp_path / "other.safetensors")
    with serving() as api:
        photo = api.upload(Image.new("RGB", (90, 90)))
    with serving(model=other) as api:
        api.boxes(photo, [BOX])
    with pytest.raises(BoxgraftError, match="began on another model"), serving():
        pass
    other.unlink()
    with serving(model=None) as api:
        assert api.kinds() == {"blue": "base", "lime": "untaught"}


def test_only_what_is_in_use_stays_on_disk(serving, shapes, tmp_path):
    with serving() as api:
        [(photo, _), _] = api.draw(shapes(["lime"], 2))
        api.ok("/learn")
        api.delete(f"/photos/{photo}")
        api.ok("/learn")
        (tmp_path / "work/photos/mine.txt").touch()
    with serving():
        assert [len(list((tmp_path / "work" / name).iterdir())) for name in ("photos", "models")] == [2, 1]


def test_a_damaged_model_can_be_taught_again(serving, shapes, tmp_path):
    with serving() as api:
        api.draw(shapes(["lime"], 2))
        api.ok("/learn")
    next((tmp_path / "work/models").iterdir()).write_bytes(b"damaged")
    with serving() as api:
        assert "teach again" in api.told[0]
        api.ok("/learn")
        assert api.kinds()["lime"] == "taught"


def test_a_failed_write_changes_nothing(api, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    photo, before = api.upload(Image.new("RGB", (90, 90))), api.work()
    monkeypatch.setattr(Folder, "write", full)
    response = api.post(f"/photos/{photo}/boxes", json={"add": [BOX]})
    assert (response.status_code, response.json()) == (500, {"detail": "No space left on device"})
    assert api.work() == before


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("holiday.jpg", "", "holds other files"),
        ("work.json", '{"format": 3, "all": "new"}', "upgrade boxgraft"),
        ("work.json", '{"format": 1, "base": "st', "is damaged"),
        (
            "work.json",
            '{"format": 1, "base": "", "photos": [{"id": "../../x.png"}]}',
            "is damaged: photos.0.id",
        ),
    ],
)
def test_a_folder_that_is_not_understood_is_left_alone(file, content, reason, tmp_path, capsys):
    (tmp_path / file).write_text(content)
    assert run(["serve", "--work", str(tmp_path), "--port", "0"]) == 1
    assert reason in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == {file: content}


def test_a_folder_or_a_port_in_use_is_refused(api, tmp_path, capsys):
    for port, reason in [
        (0, "another server is using"),
        (api.base_url.port, "choose another --host or --port"),
    ]:
        assert run(["serve", "--work", str(tmp_path / "work"), "--port", str(port)]) == 1
        assert reason in capsys.readouterr().err


def test_without_the_extra_it_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert run(["serve"]) == 1
    assert "pip install '.[studio]'" in capsys.readouterr().err
