"""The report: what it counts, and that it stands alone."""

import re
import shutil
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from boxgraft.data import Dataset, LabelledImage
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import evaluate
from boxgraft.evaluation.outcomes import outcomes
from boxgraft.evaluation.page.curves import thumbnail
from boxgraft.structures import Detections


def scene(labelled, detected, difficult=(), picture=None):
    """Boxes are 10 wide, and given by their left edges. A detection is a name, an edge and a score."""

    def boxes(rows):
        return np.float32([[row[1], 0, row[1] + 10, 10] for row in rows]).reshape(-1, 4)

    flags, picture = np.isin(range(len(labelled)), difficult), picture or Image.new("RGB", (300, 40))
    image = LabelledImage(
        picture, 300, 40, boxes(labelled), [row[0] for row in labelled], flags, flags & False
    )
    return image, Detections(
        boxes(detected), np.float32([row[2] for row in detected]), [row[0] for row in detected]
    )


def scored(scenes, base=("cat", "dog", "absent"), novel=()):
    images, detections = zip(*scenes, strict=True)
    return evaluate(Dataset(images), detections, base=base, novel=novel)


class Page(HTMLParser):
    def __init__(self, result, folder, title="Title"):
        super().__init__()
        self.tags, self.texts = [], []
        result.save_report(folder / "report.html", title)
        self.source = (folder / "report.html").read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def cells(self):
        return [one["title"] for name, one in self.tags if name == "span" and "title" in one]


CASES = {
    "right": ([("cat", 0)], [("cat", 1, 0.9)], ["right"]),
    "too faint": ([("cat", 0)], [("cat", 0, 0.1)], ["missed"]),
    "twice": ([("cat", 0)], [("cat", 0, 0.9), ("cat", 1, 0.8)], ["right", "repeated"]),
    "loose": ([("cat", 0)], [("cat", 6, 0.9)], ["loose", "missed"]),
    "misnamed": ([("cat", 0)], [("dog", 0, 0.9)], ["misnamed"]),
    "the right name claims the box": (
        [("cat", 0)],
        [("dog", 0, 0.9), ("cat", 0, 0.8)],
        ["right", "unfounded"],
    ),
    "an unknown class is never missed": ([("emu", 0), ("emu", 50)], [("cat", 0, 0.9)], ["misnamed"]),
    "an absent class needs a box": ([("cat", 0)], [("absent", 0, 0.9), ("absent", 50, 0.9)], ["misnamed"]),
    "neither is scored": ([("emu", 0)], [("absent", 0, 0.9)], []),
    "nothing labelled": ([], [("cat", 0, 0.9)], ["unfounded"]),
}


@pytest.mark.parametrize(("labelled", "detected", "kinds"), CASES.values(), ids=CASES)
def test_outcomes_on_paper(labelled, detected, kinds):
    both = scene([("cat", 0), ("dog", 50)], [("cat", 0, 1), ("dog", 50, 1)])
    records = scored([scene([], []), both, scene(labelled, detected)]).records
    assert [outcome.kind for outcome in outcomes(records, 0.5)] == ["right", "right", *kinds]


def test_a_difficult_box_is_no_mistake():
    result = scored([scene([("cat", 0), ("cat", 50), ("cat", 99)], [("cat", 0, 0.9)], difficult=[0, 1])])
    assert [outcome.kind for outcome in outcomes(result.records, 0.5)] == ["missed"]


def test_the_matrix_counts_each_box_once(tmp_path):
    labelled = [("cat", 0), ("cat", 20), ("cat", 40), ("dog", 60)]
    detected = [("cat", 0, 0.9), ("cat", 1, 0.9), ("dog", 20, 0.9), ("dog", 60, 0.9)]
    page = Page(scored([scene(labelled, detected)] * 2), tmp_path)
    expected = ["cat → cat", "cat → dog", "cat → missed", "dog → dog", "false alarms → cat"]
    assert page.cells() == [f"{cell}: 2" for cell in expected]


def test_a_curve_keeps_its_corners():
    path, _ = thumbnail(np.repeat([1, 0.5, 0], [11, 40, 50]), "base")
    assert path.get("d") == "M0 100L0 0 10 0 11 50 50 50 51 100 100 100 100 100"


def test_names_stay_text_and_the_page_needs_nothing_else(tmp_path):
    names = ['<img src=x onerror="alert(1)">', "</style></script>'\"&amp; 猫"]
    photo = tmp_path / "<b>.png"
    Image.new("RGB", (300, 40)).save(photo)
    scenes = [
        scene([(names[0], 0), (names[1], 290)], [(names[1], 0, 0.9), (names[0], 99, 0.9)], picture=photo)
    ]
    page = Page(scored(scenes, names[:1], names[1:]), tmp_path, "<i>\udcff")
    assert {*names, "<b>.png", "<i>\\udcff"} <= set(page.texts)
    counts = Counter(name for name, _ in page.tags)
    assert [counts[name] for name in ["img", "b", "i", "script", "style", "image"]] == [0, 0, 0, 1, 1, 3]
    addresses = [one[key] for _, one in page.tags for key in ("href", "src") if key in one]
    assert all(re.match("#|data:", address) for address in addresses)
    assert str(tmp_path) not in page.source
    page.tags.clear()
    page.feed(scored(scenes, names)._repr_html_())
    assert {"table", "img", "script", "style"} & {name for name, _ in page.tags} == {"table"}


def test_a_thousand_classes_fit(tmp_path):
    names = [f"kind {number}" for number in range(1000)]
    scenes = [scene([(name, 0)], [(name, 0, 0.9)]) for name in names]
    scenes += [scene([("kind 700", 0)], [("kind 900", 0, 0.9)])] * 40
    page = Page(scored(scenes, names), tmp_path)
    assert {"kind 700 → kind 900: 40", "976 others → 976 others: 976"} <= set(page.cells())
    assert sum(int(cell.rpartition(" ")[2]) for cell in page.cells()) == 1040
    assert set(names) <= set(page.texts)
    assert "12 of 40" in page.texts
    assert len(page.source) < 1e6


@pytest.mark.parametrize(
    ("name", "message"), [("labels.json", r"\.html"), ("labels.json/r.html", "can't write")]
)
def test_a_report_replaces_no_other_file(tmp_path, name, message):
    (tmp_path / "labels.json").write_text("{}")
    with pytest.raises(BoxgraftError, match=message):
        scored([scene([("cat", 0)], [])]).save_report(tmp_path / name)
    assert (tmp_path / "labels.json").read_text() == "{}"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_classes_sort_and_filter_on_a_narrow_screen(tmp_path):
    names = ["cat", "dog", "cattle " * 20]
    found = [("dog", 20, 0.9), ("cat", 99, 0.9), ("cat", 0, 0.8)]
    scored([scene(list(zip(names, [0, 20, 40], strict=True)), found)], names).save_report(tmp_path / "r.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto((tmp_path / "r.html").as_uri())
        shown = page.locator(".classes tbody tr:visible th").all_text_contents
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert shown() == [names[2], "cat", "dog"]
        page.get_by_role("button", name="AP50").first.dblclick()
        assert shown() == ["dog", "cat", names[2]]
        page.get_by_role("searchbox").fill("CAT")
        assert shown() == ["cat", names[2]]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_choosing_a_class_shows_its_mistakes(tmp_path):
    crowding = [scene([("cat", 0)], [("cat", 99, 0.9)])] * 20
    rare = scene([("dog", 0), ("cattle", 50)], [("dog", 99, 0.6), ("dog", 50, 0.6)])
    scored([*crowding, rare], ["cat", "dog", "cattle"]).save_report(tmp_path / "r.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "r.html").as_uri())
        counts = page.locator("#mistakes h3 small").all_text_contents
        pictured = page.locator(".gallery figure:visible .key:first-child .name").all_text_contents
        everything = ["1 of 1", "12 of 21", "12 of 21"]
        assert counts() == everything
        page.get_by_role("link", name="dog").click()
        assert (counts(), pictured()) == (["1 of 1"] * 3, ["dog"] * 3)
        page.get_by_role("combobox").select_option(label="cat")
        assert (counts(), set(pictured())) == (["none", "12 of 20", "12 of 20"], {"cat"})
        page.get_by_role("searchbox").fill("CATT")
        assert counts() == ["1 of 1", "none", "none"]
        page.get_by_role("searchbox").fill("")
        assert (counts(), len(pictured())) == (everything, 25)
