"""Makes the guides' pictures with the real starter: python docs/pictures/guides.py

The parts and flaws are drawn here, so that their boxes are known and the pictures need nobody's leave.
"""

import math
import random
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from skimage import data

from boxgraft import Detector
from boxgraft.cli import run

HERE = Path(__file__).parent


def part(name, chance):
    """Drawn large, then turned and shrunk, for smooth edges."""
    pen = ImageDraw.Draw(mask := Image.new("L", (300, 300)))
    if name == "bolt":
        pen.rectangle((110, 20, 190, 65), 255)
        pen.rectangle((128, 65, 172, 280), 225)
        for y in range(120, 280, 14):
            pen.line((128, y, 172, y + 7), 120, 5)
    else:
        pen.regular_polygon((150, 150, 85), 6 if name == "nut" else 60, fill=255)
        pen.circle((150, 150), 40, 0, 170, 5 * (name == "nut"))
    mask = mask.rotate(chance.uniform(0, 360), Image.Resampling.BICUBIC).reduce(3)
    shine = Image.linear_gradient("L").resize(mask.size)
    metal = ImageOps.colorize(shine, *(("#f0dc96", "#a07c28") if name == "nut" else ("#f4f6f8", "#8c949c")))
    return metal, mask


def flaw(name, chance):
    pen = ImageDraw.Draw(mask := Image.new("L", (100, 100)))
    if name == "crack":
        slope = chance.uniform(-0.8, 0.8)
        pen.line([(50 + x, 50 + slope * x + chance.uniform(-7, 7)) for x in range(-42, 43, 12)], 255, 3)
        return Image.new("RGB", mask.size, "#141414"), mask.filter(ImageFilter.GaussianBlur(0.6))
    for _ in range(7):
        pen.circle((chance.uniform(34, 66), chance.uniform(34, 66)), chance.uniform(7, 15), 170)
    return Image.new("RGB", mask.size, "#6b3d17"), mask.filter(ImageFilter.GaussianBlur(2.5))


def scene(ground, draw, kinds, count, seed):
    chance, picture, boxes, places = random.Random(seed), ground.copy(), [], []
    names = [kinds[number % len(kinds)] for number in range(count)]
    for name in names:
        while True:
            x, y = chance.randrange(picture.width - 100), chance.randrange(picture.height - 100)
            if all(math.dist((x, y), other) > 85 for other in places):
                break
        paint, mask = draw(name, chance)
        picture.paste(paint, (x, y), mask)
        places.append((x, y))
        boxes.append(np.add(mask.point(lambda value: value > 40).getbbox(), (x, y, x, y)))
    return picture, boxes, names


def counting(scratch):
    ground = ImageOps.colorize(Image.fromarray(data.gravel()).resize((800, 480)), "#1c2c40", "#30465e")
    trays = [scene(ground, part, ["washer", "nut", "bolt"], n, n) for n in (15, 16, 18, 14, 20)]
    Detector.load().learn(trays[:2]).save(model := scratch / "parts.safetensors")
    (folder := scratch / "trays").mkdir()
    for number, (picture, _, _) in enumerate(trays[2:], 1):
        picture.save(folder / f"{number}.jpg", quality=92)
    run(["detect", str(model), str(folder), "--taught", "--count"])
    return Detector.load(model).detect(folder / "1.jpg").plot()


def defects(scratch):
    wall = ImageOps.colorize(Image.fromarray(data.brick()), "#3c3430", "#f0e4d8")
    grounds = [wall.rotate(90 * turn).resize((640, 420)) for turn in range(4)]
    examples = [scene(ground, flaw, ["crack", "stain"], 5, seed) for seed, ground in enumerate(grounds)]
    picture, _, _ = scene(ImageOps.mirror(grounds[1]), flaw, ["crack", "stain"], 5, 9)
    return Detector.load().learn(examples).detect(picture, 0.35).plot(picture)


def camera(scratch):
    wide = Image.new("RGB", (751, 300))
    wide.paste(Image.fromarray(data.chelsea()), (0, 0))
    wide.paste(Image.fromarray(data.astronaut()).resize((300, 300)), (451, 0))
    with av.open(film := str(scratch / "pan.mp4"), "w") as container:
        stream = container.add_stream("h264", rate=10, width=480, height=300)
        for x in range(0, 271, 15):
            container.mux(stream.encode(av.VideoFrame.from_image(wide.crop((x, 0, x + 480, 300)))))
        container.mux(stream.encode(None))
    frames = [found.plot(frame.image) for frame, found in Detector.load().track(film)]
    return Image.fromarray(np.hstack([ImageOps.expand(one, 4, "white") for one in frames[::9]]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for make in (counting, defects, camera):
            make(Path(scratch)).save(HERE / f"{make.__name__}.jpg", quality=82)
