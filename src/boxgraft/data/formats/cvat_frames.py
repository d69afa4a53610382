"""Which image each frame of a CVAT track is. The file has only the frames' numbers."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from boxgraft.data import limits, readings
from boxgraft.data.formats import parsing
from boxgraft.data.paths import fold, is_image_folder
from boxgraft.data.tree import Tree

ORDERS = ("lexicographical", "natural", "numbers")
"""CVAT's two ways to sort a task's images, and taking the number in each name as its frame."""


def images_of(tree: Tree, file: Path, subset: str) -> list[Path]:
    """The images nearest to the file. A project's export keeps each subset's in a folder of its name."""
    images = tree.home.images
    for folder in file.parents:
        start = os.path.join(folder, "")  # noqa: PTH118, as comparing text is much the faster.
        if near := [image for image in images if str(image).startswith(start)]:
            break
    for wanted in (lambda name: fold(name) == fold(subset), is_image_folder):
        near = [image for image in near if any(map(wanted, tree.home.parts(image)[:-1]))] or near
    return near


def match(
    images: Sequence[Path], tasks: Sequence[Element], used: Collection[int], asked: str
) -> tuple[dict[int, Path], bool]:
    """The image of each frame, and whether another order was possible. A frame left out has CVAT's name."""
    frames = _frames(tasks[0]) if len(tasks) == 1 else None
    video = bool(tasks) and all(task.findtext("mode") == "interpolation" for task in tasks)
    numbers = [int(found[-1]) if (found := re.findall(r"\d{1,9}", one.stem)) else -1 for one in images]
    if asked == "numbers":
        return dict(zip(numbers, images, strict=True)), False
    natural = sorted(images, key=_naturally)
    # A task of images is sorted as text unless its maker chose otherwise. A video's frames count up.
    order = natural if asked == "natural" or (video and not asked) else sorted(images, key=Path.as_posix)
    unsure = order != natural and not asked

    if frames is not None and len(frames) == len(images):
        return dict(zip(frames, order, strict=True)), unsure
    last = frames[-1] if frames else max(used, default=0)
    counted = any(sorted(numbers) == list(range(first, first + len(images))) for first in (0, 1))
    # All of a video's frames or a folder's images, of which the task took a part.
    partial = video or bool(frames and (frames.start or frames.step > 1))
    whole = partial if frames else 0 in used or 0 in numbers
    if asked or (len(tasks) < 2 and whole and len(images) > last and (counted or len(images) == last + 1)):
        return dict(enumerate(order)), unsure

    cvats_own = all(re.fullmatch(r"frame_\d{6}", fold(image.stem)) for image in images)
    from_one = counted and 0 not in numbers and (0 in used or len(images) > last)
    pictures = any(task.findtext("mode") == "annotation" for task in tasks)
    if not images or (cvats_own and not from_one and (0 in numbers or not pictures)):
        return {}, False
    task = (
        f"its task has {len(frames):,} frames" if frames is not None else f"its tracks reach frame {last:,}"
    )
    raise ValueError(
        f"{task}, and {len(images):,} images lie beside it, so it is unclear which is which; keep just the"
        f" task's images there, or say how they are ordered: {readings.way_out('cvat', ORDERS)}"
    )


def _frames(task: Element) -> range | None:
    """The numbers of a task's or a job's frames. It may have begun late, and taken every fifth."""
    start = int(parsing.number(task.findtext("start_frame") or "0", "<start_frame>"))
    step = re.search(r"step\s*=\s*([1-9]\d{0,8})", task.findtext("frame_filter") or "")
    stride = int(step[1]) if step else 1
    if stop := task.findtext("stop_frame"):
        size = (int(parsing.number(stop, "<stop_frame>")) - start) // stride + 1
    if stated := task.findtext("size"):
        size = int(parsing.number(stated, "<size>"))
    if not (stop or stated):
        return None
    if not 0 < size <= limits.FILES:
        raise ValueError(f"a task must have from 1 to {limits.FILES:,} frames")
    return range(start, start + size * stride, stride)


def _naturally(image: Path) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", os.fspath(image)))]
