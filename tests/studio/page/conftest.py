"""The page in headless Chromium or, with BOXGRAFT_BROWSER=firefox, in the Firefox on PATH."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from boxgraft import Detections, Detector

FIREFOX = os.environ.get("BOXGRAFT_BROWSER") == "firefox"
PROGRAMS = ["firefox", "firefox-esr"] if FIREFOX else ["chromium", "chromium-browser", "google-chrome"]
PATIENCE = 120_000


@pytest.fixture(scope="package")
def browser():
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip(f"{PROGRAMS[0]} is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(
                executable_path=program, args=["--disable-gpu", "--disable-quic"]
            )


class User:
    """A tab of the browser. Points are in pixels of a 160x120 photo."""

    def __init__(self, page, api):
        self.page, self.api, self.find = page, api, page.locator

    def point(self, x, y):
        sheet = self.find("#sheet").bounding_box()
        return sheet["x"] + x * sheet["width"] / 160, sheet["y"] + y * sheet["height"] / 120

    def click(self, x, y):
        self.page.mouse.click(*self.point(x, y))

    def drag(self, x0, y0, x1, y1, release=True):
        start, end = self.point(x0, y0), self.point(x1, y1)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        if release:
            self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def name(self, name):
        expect(self.find("#name")).to_be_focused()
        self.type(name)
        self.press("Enter")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def sees(self, selector, what):
        """So many elements, or this text in one."""
        found = expect(self.find(selector))
        found.to_have_count(what) if isinstance(what, int) else found.to_contain_text(what)

    def saved(self, examples=None, photo=0):
        """The photo's boxes on the server, once the page shows so many examples and has sent them."""
        if examples is not None:
            self.sees("#marks .example", examples)
        self.sees("#saved", "Saved in")
        return [
            ("not " * box["wrong"] + box["name"], [round(side) for side in box["xyxy"]])
            for box in self.api.work()["photos"][photo]["boxes"]
        ]

    def drop(self, files):
        script = """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, content] of Object.entries(files))
                dataTransfer.items.add(new File([Uint8Array.from(content)], name));
            const event = Object.defineProperty(new Event("drop"), "dataTransfer", { value: dataTransfer });
            document.dispatchEvent(event);
        }"""
        self.page.evaluate(script, {name: list(content) for name, content in files.items()})

    def teach(self):
        self.button("Teach").click()
        self.sees("#doing", "The model has learned every box.")

    def needs_chromium(self):
        if FIREFOX:
            pytest.skip("Playwright can do this only in Chromium")

    def devtools(self):
        self.needs_chromium()
        return self.page.context.new_cdp_session(self.page)


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards, no script may have failed, and nothing been asked of another server."""
    contexts, faults = [], []

    def open(api, width=1400, height=850, *, beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        page, own = (beside.page.context if beside else contexts[-1]).new_page(), (str(api.base_url), "blob:")
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.goto(own[0])
        page.wait_for_selector("body:not(.loading)")
        return User(page, api)

    yield open
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def script(monkeypatch):
    """Adds a photo, given what the base and a taught model find in it: rows of a name, a score and a box."""
    said = {}

    def detect_dataset(detector, dataset, threshold):
        for image in dataset:
            base, taught = said.get(Image.open(image.source).getpixel((0, 0))[0], ([], []))
            rows = sorted(taught if detector.taught_classes else base, key=lambda row: -row[1])
            boxes = np.array([row[2] for row in rows], np.float32).reshape(-1, 4)
            yield Detections(boxes, np.array([row[1] for row in rows], np.float32), [row[0] for row in rows])

    def photo(api, *found, taught=None):
        said[number := len(said)] = found, found if taught is None else taught
        picture = Image.new("RGB", (160, 120), (number, 128, 128))
        picture.paste("lime", (20, 20, 60, 60))
        return api.upload(picture, f"{number}.png")

    monkeypatch.setattr(Detector, "detect_dataset", detect_dataset)
    return photo
