"""A CVAT track's boxes land on the images that they were drawn on."""

import pytest


def export(folder, images, frames, **task):
    """A box in each of `frames`, whose left edge is the frame's number."""
    folder.image(*(f"images/{name}.png" for name in images))
    meta = "".join(f"<{key}>{value}</{key}>" for key, value in task.items())
    boxes = "".join(f'<box frame="{n}" outside="0" xtl="{n}" ytl="0" xbr="90" ybr="60"/>' for n in frames)
    folder.write(
        "annotations.xml",
        f'<annotations><meta><task>{meta}</task></meta><track label="cat">{boxes}</track></annotations>',
    )


def frames_of(folder, **options):
    return {image.source.stem: image.xyxy[0, 0] for image in folder.load(**options)}


def cvats(*numbers):
    return [f"frame_{number:06}" for number in numbers]


VIDEO, PICTURES = {"mode": "interpolation"}, {"mode": "annotation"}
STEPPED = {"size": 2, "start_frame": 2, "frame_filter": "step=3"}


@pytest.mark.parametrize(
    ("images", "task", "expected"),
    [
        (cvats(1, 2, 3), PICTURES | {"size": 3}, {"frame_000002": 1, "frame_000003": 2}),
        (cvats(1, 2, 3), VIDEO | {"size": 3}, {"frame_000002": 1}),
        (cvats(1, 2, 3), {}, {"frame_000001": 0}),
        (["dawn", "noon", "dusk"], PICTURES | {"size": 3}, {"dawn": 0, "dusk": 1, "noon": 2}),
        (["8", "9", "10"], PICTURES | {"size": 3}, {"10": 0, "8": 1}),
        (["8", "9", "10"], VIDEO | {"size": 3}, {"8": 0, "10": 2}),
        (cvats(2, 5), VIDEO | STEPPED, {"frame_000002": 2, "frame_000005": 5}),
        (["a", "b"], PICTURES | STEPPED, {"a": 2, "b": 5}),
        ([f"out{n}" for n in range(1, 12)], VIDEO | STEPPED, {"out3": 2, "out6": 5}),
        (cvats(0, 2, 7), VIDEO | {"size": 9}, {"frame_000002": 2, "frame_000007": 7}),
    ],
)
def test_frames_find_their_images(folder, images, task, expected):
    export(folder, images, expected.values(), **task)
    assert frames_of(folder) == expected


def test_an_order_that_the_file_does_not_record_is_told_and_can_be_changed(folder):
    export(folder, ["9", "10"], [0], size=2, **PICTURES)
    assert "SORTED" in folder.findings()
    assert frames_of(folder, format="cvat:natural") == {"9": 0}


@pytest.mark.parametrize(
    ("images", "task"), [(["a", "c"], PICTURES), (cvats(1, 2), PICTURES), (cvats(1, 2), VIDEO)]
)
def test_a_missing_image_does_not_shift_the_others(folder, images, task):
    export(folder, images, [0, 1, 2], size=3, **task)
    assert "its task has 3 frames, and 2 images" in folder.refusal()


def test_nor_does_an_image_too_many(folder):
    export(folder, ["1", "2", "3"], [0, 1], stop_frame=1, **PICTURES)
    assert "its task has 2 frames, and 3 images" in folder.refusal()
    assert frames_of(folder, format="cvat:natural") == {"1": 0, "2": 1}


def test_a_projects_subsets_count_their_frames_apart(folder):
    folder.image("images/Train/b.png", "images/Train/c.png", "images/Test/a.png")
    tasks = "".join(
        f"<task><size>{n}</size><subset>{name}</subset></task>" for name, n in (("Train", 2), ("Test", 1))
    )
    track = '<track label="cat" subset="{}"><box frame="0" xtl="0" ytl="0" xbr="9" ybr="9"/></track>'
    tracks = track.format("Train") + track.format("Test")
    folder.write(
        "annotations.xml",
        f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>",
    )
    assert (frames_of(folder), frames_of(folder, split="test")) == ({"b": 0}, {"a": 0})
