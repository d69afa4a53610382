"""The main job, on the photos that scikit-image ships: teach two classes, and draw before and after."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from boxgraft.data import load_image
from boxgraft.detector.detector import Detector
from boxgraft.detector.saving import ModelOutput
from boxgraft.errors import BoxgraftError
from boxgraft.files import Derived
from boxgraft.output import draw, save_picture
from boxgraft.text import tally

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


def run_demo(
    base: Detector, folder: Path, tell: Callable[[str], object], *, overwrite: bool = False
) -> dict[str, tuple[str, str]]:
    """Write pictures and the taught model to `folder`. Return what each photo gave, before and after."""
    photos = sample_photos()
    titles = [f"{title}-examples" for title, _ in LESSONS.values()]
    titles += [f"{title}-{stage}" for title in photos for stage in ("before", "after")]
    pictures = {title: Derived(folder / f"{title}.png", "png", overwrite=overwrite) for title in titles}
    file = folder / MODEL_NAME
    model = ModelOutput(file, Detector.load, overwrite=overwrite or _is_the_demos(file))
    model.expect(base)

    taught = base
    for name, (title, boxes) in LESSONS.items():
        tell(f"Teaching {name!r} from the {title} photo; model-labelled boxes: {len(boxes)}.")
        names = [name] * len(boxes)
        save_picture(draw(photos[title], boxes, names), pictures[f"{title}-examples"])
        taught = taught.learn([(photos[title], boxes, names)])
    model.write(taught)

    def show(detector: Detector, title: str, stage: str) -> str:
        found = detector.detect(photos[title])
        save_picture(found.plot(photos[title]), pictures[f"{title}-{stage}"])
        return tally(found.names)

    return {title: (show(base, title, "before"), show(taught, title, "after")) for title in photos}


def _is_the_demos(file: Path) -> bool:
    """Whether a file is an earlier demo's model, which nobody has taught anything since."""
    try:
        held = Detector.load(file).describe()
    except BoxgraftError:
        return False
    lessons = [{name: len(boxes)} for name, (_, boxes) in LESSONS.items()]
    untouched = [lesson["boxes"] for lesson in held["lessons"]] == lessons and not held["corrected_classes"]
    return untouched and not file.is_symlink()
