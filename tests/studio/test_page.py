"""The page, in headless Chromium."""

import base64
import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from boxgraft import Detector

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
PATIENCE = 120_000
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards, no script may have failed, and nothing been asked of another server."""
    contexts, faults = [], []

    def open(api, width=1400, height=850, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        page, own = contexts[-1].new_page(), (str(api.base_url), "blob:")
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and faults.append(message)
        )
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.goto(own[0])
        return page

    yield open
    for context in contexts:
        context.close()
    assert faults == []


def point(page, x, y):
    """Where a pixel of the 160x120 photo is on the screen."""
    page.wait_for_selector(".a9s-annotationlayer")
    sheet = page.locator("#sheet").bounding_box()
    return sheet["x"] + x * sheet["width"] / 160, sheet["y"] + y * sheet["height"] / 120


def drag(page, x0, y0, x1, y1):
    page.mouse.move(*point(page, x0, y0))
    page.mouse.down()
    page.mouse.move(*point(page, x1, y1), steps=3)
    page.mouse.up()


def name_it(page, name):
    expect(page.get_by_label("Class name")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def saved(page, api, examples, photo=0):
    """The photo's boxes on the server, once the page shows so many examples and has sent them."""
    expect(page.locator("#marks .example")).to_have_count(examples)
    expect(page.locator("#saved")).to_contain_text("Saved in")
    return api.work()["photos"][photo]["boxes"]


def drop(page, files):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, content] of Object.entries(files))
            dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, {name: base64.b64encode(content).decode() for name, content in files.items()})


def teach(page):
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.locator("#doing")).to_have_text("The model has learned every box.")


def test_the_whole_round(api, visit, shapes, tmp_path):
    page, examples = visit(api), shapes(["lime"], 5)
    expect(page.get_by_text("Drop photos or a folder here")).to_be_visible()
    drop(page, {f"{n}.png": api.png(example[0]) for n, example in enumerate(examples)} | {"notes.txt": b"no"})
    expect(page.locator(".toast.error")).to_contain_text("notes.txt: not an image")
    page.get_by_label("Close").click()

    for number, (_, [box], _) in enumerate(examples[:3]):
        drag(page, *box)
        if number == 0:
            name_it(page, "lime")
        [drawn] = saved(page, api, 1, number)
        assert (drawn["name"], drawn["xyxy"]) == ("lime", pytest.approx(box, abs=0.5))
        page.keyboard.press("ArrowRight")
    expect(page.locator("#own .kind")).to_have_text("not taught yet")
    teach(page)
    expect(page.locator("#own .kind")).to_have_text("taught")

    found = page.locator("#marks .found", has_text="lime")
    page.get_by_label("Threshold").fill("0.95")
    expect(found).to_have_count(0)
    page.get_by_label("Threshold").fill("0.3")
    for photo, verdict in [(3, "Accept"), (4, "Wrong")]:
        page.locator(".card").nth(photo).click()
        spot = found.first.bounding_box()
        point(page, 0, 0)
        page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
        page.get_by_role("button", name=verdict, exact=True).click()
        assert [box["wrong"] for box in saved(page, api, int(verdict == "Accept"), photo)] == [
            verdict == "Wrong"
        ]
    teach(page)
    expect(page.locator("#own")).to_contain_text("4 examples")

    page.get_by_label("Forget lime").click()
    expect(page.locator("#forgotten")).to_contain_text("lime")
    page.locator(".toast", has_text="Forgot lime").get_by_text("Undo").click()
    expect(page.locator("#own .kind")).to_have_text("taught")

    for file in ("model.safetensors", "labels.zip"):
        page.get_by_role("button", name="Download").click()
        with page.expect_download() as download:
            page.locator(f"[data-download='{file}']").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert Detector.load(tmp_path / "model.safetensors").taught_classes == ["lime"]
    assert len(zipfile.ZipFile(tmp_path / "labels.zip").namelist()) == 5


def test_editing_by_mouse_and_keys(api, visit, shapes):
    api.upload(shapes([], 1)[0][0], f"{MARKUP}.png")
    page = visit(api)
    drag(page, 20, 20, 60, 60)
    name_it(page, MARKUP)
    saved(page, api, 1)
    for text in ("#marks .example .tag", "#own .name", "#photo-name"):
        expect(page.locator(text)).to_contain_text(MARKUP)

    page.mouse.click(*point(page, 40, 40))
    page.wait_for_selector(".a9s-corner-handle-bottomright")
    drag(page, 60, 60, 80, 70)
    expect(page.locator("#undo")).to_have_attribute("title", "Undo changing a box")
    assert saved(page, api, 1)[0]["xyxy"] == pytest.approx([20, 20, 80, 70], abs=0.5)
    drag(page, 120, 80, 165, 125)  # While the first is selected, and past the photo's edge.
    assert saved(page, api, 2)[1]["xyxy"] == pytest.approx([120, 80, 160, 120], abs=0.5)

    for key in ("ArrowUp", "n"):
        page.keyboard.press(key)
    name_it(page, "RED")
    assert [box["name"] for box in saved(page, api, 2)] == [MARKUP, "red"]
    for key, examples in [("ArrowUp", 2), ("Delete", 1), ("Control+z", 2), ("Control+Shift+Z", 1)]:
        page.keyboard.press(key)
        assert len(saved(page, api, examples)) == examples

    page.get_by_role("button", name="New").click()
    page.keyboard.press("+")
    drag(page, 90, 50, 105, 65)
    expect(page.get_by_label("Class name")).to_be_focused()
    page.keyboard.type("kept without Enter")
    page.locator("#hint").click()
    assert saved(page, api, 2)[1]["xyxy"] == pytest.approx([90, 50, 105, 65], abs=0.5)


def test_a_box_outlives_a_dead_server_and_a_reload(launch, tiny_model, visit, shapes):
    process, api = launch(tiny_model)
    api.upload(shapes([], 1)[0][0])
    page = visit(api)
    drag(page, 20, 20, 60, 60)
    name_it(page, "cup")
    saved(page, api, 1)
    process.kill()
    drag(page, 90, 20, 130, 60)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#saved")).to_have_text("1 change to save")

    page.goto("about:blank")
    _, api = launch(port=api.base_url.port)
    page.goto(str(api.base_url))
    assert len(saved(page, api, 2)) == 2


def test_it_fits_a_phone_and_takes_a_token(serving, visit, shapes):
    with serving(token="a long enough secret") as api:
        api.auth = ("me", "a long enough secret")
        api.upload(shapes([], 1)[0][0], "a very long name " * 9)
        page = visit(api, 360, 700, http_credentials={"username": "", "password": "a long enough secret"})
        drag(page, 120, 20, 155, 60)
        name_it(page, "w" * 100)
        saved(page, api, 1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.close()
