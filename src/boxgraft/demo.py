"""The main job, on the photos that scikit-image ships: teach two classes, and draw before and after."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from boxgraft.data import load_image
from boxgraft.errors import BoxgraftError
from boxgraft.output import draw
from boxgraft.text import tally

if TYPE_CHECKING:
    from boxgraft import Detector

# For each class, a photo and example boxes in it. They are model-labelled, and leave out 21 of the coins.
LESSONS = {
    "coin": ("coins", [(132, 29, 179, 74), (84, 107, 122, 145), (276, 239, 326, 289)]),
    "cup": ("coffee", [(172, 18, 409, 308)]),
}
MODEL_NAME = "taught.safetensors"


def sample_photos() -> dict[str, Image.Image]:
    """Two photos of things that the starter lacks, and three of things that it knows."""
    try:
        from skimage import data
    except ImportError:
        raise BoxgraftError("the demo's photos come with scikit-image: pip install scikit-image") from None
    arrays = {
        "coins": data.coins(),
        "coffee": data.coffee(),
        "cat": data.chelsea(),
        "astronaut": data.astronaut(),
        "motorbike": data.stereo_motorcycle()[0],
    }
    return {title: load_image(array) for title, array in arrays.items()}


def run_demo(base: "Detector", folder: Path, tell: Callable[[str], object]) -> dict[str, tuple[str, str]]:
    """Write pictures and the taught model to `folder`. Return what each photo gave, before and after."""
    photos = sample_photos()
    folder.mkdir(parents=True, exist_ok=True)

    taught = base
    for name, (title, boxes) in LESSONS.items():
        tell(f"Teaching {name!r} from the {title} photo; model-labelled boxes: {len(boxes)}.")
        names = [name] * len(boxes)
        draw(photos[title], boxes, names).save(folder / f"{title}-examples.png")
        taught = taught.learn([(photos[title], boxes, names)])
    taught.save(folder / MODEL_NAME)

    def show(detector: "Detector", title: str, stage: str) -> str:
        found = detector.detect(photos[title])
        draw(photos[title], found.xyxy, found.names, found.scores).save(folder / f"{title}-{stage}.png")
        return tally(found.names)

    return {title: (show(base, title, "before"), show(taught, title, "after")) for title in photos}
