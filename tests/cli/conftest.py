import json
from typing import NamedTuple

import pytest
from PIL import Image, ImageDraw

from boxgraft.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, reason, status=1):
        """Whether the command failed with no result, and gave this reason in one last line."""
        complaints = [line for line in self.err.splitlines() if line.startswith("boxgraft: ")]
        assert (self.status, self.out) == (status, "")
        assert complaints == self.err.splitlines()[-1:]
        return reason in self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        return Outcome(run(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def photos(tmp_path):
    """Writes a COCO folder whose pictures each hold one patch of colour for each name."""

    def write(folder="photos", names=("blob",), count=3, extra=()):
        folder = tmp_path / folder
        folder.mkdir(parents=True)
        boxes = [(0, 0, bbox) for bbox in extra]
        for image in range(count):
            picture = Image.new("RGB", (128, 96), "grey")
            for kind in range(len(names)):
                x, y = 8 + 60 * kind, 10 + 9 * image
                ImageDraw.Draw(picture).ellipse((x, y, x + 44, y + 44), ["orange", "purple"][kind])
                boxes.append((image, kind, [x, y, 44, 44]))
            picture.save(folder / f"{image}.png")
        labels = {
            "images": [{"id": image, "file_name": f"{image}.png"} for image in range(count)],
            "categories": [{"id": kind, "name": name} for kind, name in enumerate(names)],
            "annotations": [{"image_id": i, "category_id": kind, "bbox": bbox} for i, kind, bbox in boxes],
        }
        (folder / "labels.json").write_text(json.dumps(labels))
        return folder

    return write
