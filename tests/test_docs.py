"""The manual's examples work. Those of deploying, hosts and serving are run by their own tests."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import boxgraft
from boxgraft import Detector
from boxgraft.benchmark import VOC_SPLITS
from boxgraft.cli import run
from boxgraft.cli.app import app
from boxgraft.cli.loading import read_settings
from boxgraft.papers.niff.presets import FORGING, NIFF, PLAIN
from boxgraft.settings import changed

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}


def blocks(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", PAGES[page].read_text(), re.S)
    return [code for language, code in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "sh", "bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("boxgraft ")]


@pytest.fixture
def desk(tmp_path, monkeypatch, shapes, tiny_detector, tiny_backbone):
    """A folder with every set that the examples name, where the starter and `train` are miniatures."""

    def write(folder, names, count=2, seed=0):
        (folder := tmp_path / folder).mkdir(parents=True)
        rows = ["filename,class,xmin,ymin,xmax,ymax"]
        for start in range(0, len(names), 4):
            colours = ["yellow", "lime", "purple", "white"][: len(names) - start]
            for number, (picture, boxes, _) in enumerate(shapes(colours, count, seed + start)):
                picture.save(folder / (file := f"{start}-{number}.png"))
                rows += [
                    f"{file},{name},{str(box)[1:-1]}" for box, name in zip(boxes, names[start:], strict=False)
                ]
        (folder / "labels.csv").write_text("\n".join(rows))

    for folder in ("raccoons", "more", "washers", "new-images", "false-alarms", "unlabelled"):
        write(folder, ["raccoon"])
    write("base-images", ["bolt", "nut"])
    for seed, split in enumerate(["train", "val", "test"]):
        write(f"parts/{split}", ["bolt", "nut"], seed=seed)
        write(f"photos/{split}", ["cow", "raccoon"], seed=seed)
        write(f"voc/{split}", ["cat", *VOC_SPLITS[1]], 10 if split == "train" else 1, seed=10 * seed)
    shapes(["yellow"], 1)[0][0].save(tmp_path / "yard.jpg")

    load = Detector.load
    miniature = staticmethod(
        lambda source="starter", **more: tiny_detector if source == "starter" else load(source)
    )
    monkeypatch.setattr(Detector, "load", miniature)
    monkeypatch.setattr(
        boxgraft, "train", partial(boxgraft.train, backbone=tiny_backbone, steps=2), raising=False
    )
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for command in commands(page):
        assert app.parse_args(command)[0].__name__ == command[0]
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        linked = PAGES[page].parent / target if target else PAGES[page]
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", ["README", "teaching", "training", "data", "evaluation"])
def test_the_python_examples_run(page, desk, tiny_detector, monkeypatch):
    detector = tiny_detector.learn("photos/", steps=0) if page == "evaluation" else tiny_detector
    given = {"detector": detector, "array": np.zeros((40, 40), np.uint8)}
    given["detections"] = detector.detect_dataset(boxgraft.load_dataset("photos/", "test"))
    monkeypatch.setitem(boxgraft.benchmark.GeneralizedFewShot.__init__.__kwdefaults__, "seeds", [0])
    examples = blocks(page, "python")
    assert examples
    for example in examples:
        exec(example, given)


@pytest.mark.parametrize("page", ["README", "training", "niff", "expandable-rcnn"])
def test_the_commands_run(page, desk, tiny_backbone, tiny_resnet, tiny_sam, monkeypatch):
    monkeypatch.setattr("boxgraft.training.segmenter.download", lambda *_: tiny_sam)
    monkeypatch.setattr("boxgraft.training.broadening.STEPS", 2)
    usual = [command for command in commands(page) if command[0] in ("train", "forge", "learn", "detect")]
    usual = [command for command in usual if "VOCdevkit/" not in command]  # those need published files
    assert usual
    for command in usual:
        if command[0] == "train":
            small = (
                [str(tiny_resnet), "--set", "design.short_side=64"]
                if "defrcn" in command
                else [str(tiny_backbone)]
            )
            command += [] if "--start" in command and "--segmenter" in command else ["--backbone", *small]
        assert run(command if command[0] == "detect" else [*command, "--steps", "2"]) == 0


@pytest.mark.parametrize("page", ["counting", "defects", "camera"])
def test_a_guide_runs_from_top_to_bottom(page, desk, shapes, film, camera):
    shutil.rmtree("false-alarms")
    for folder in ("examples", "trays", "inspected", "today", "visitors", "false-alarms"):
        shutil.copytree("parts/train", folder)
    film("night.mp4", [shapes(["yellow"], 1)[0][0]] * 3)
    assert commands(page) and blocks(page, "python")
    for command in commands(page):
        if command[0] != "serve":
            assert run([*command, "--steps", "2"] if command[0] == "learn" else command) == 0
    for example in blocks(page, "python"):
        exec(example, {})


def test_every_comparison_of_niff_names_real_settings():
    rows = re.findall(r"^\|[^|]*\|([^|]*)\|(.*`.*=.*)\|$", PAGES["niff"].read_text(), re.M)
    assert len(rows) > 12
    for command, cell in rows:
        for pairs in re.findall(r"`([^`]*=[^`\[]*)`", cell):
            start = (FORGING if "forge" in command else PLAIN if "finetune" in command else NIFF)["voc"]
            assert changed(start, read_settings(pairs.split())) != start
