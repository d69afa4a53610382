import pytest
import torch
from PIL import Image

from boxgraft.inference.wide_scenes import likeliest, wide_scale
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.tiles import glimpse


@pytest.mark.parametrize(
    ("own", "larger", "expected"),
    [(768, 3, None), (768, 4, 3072), (1536, 9, 12288), (3072, 99, 24576), (24576, 9, None)],
)
def test_the_wide_scale_keeps_the_examples_pixels(own, larger, expected):
    scale, possible = wide_scale(own, 1000, 1000 * larger)
    assert (int(scale) if possible else None) == expected


def test_a_glimpse_has_a_window_around_each_peak():
    evidence, pixels = torch.zeros(20, 30), torch.zeros(120, 180, 3, dtype=torch.uint8)
    peaks = [(0, 0), (19, 29), (5, 10), (12, 3), (15, 15), (2, 20), (9, 25), (18, 8), (10, 14)]
    for rank, (y, x) in enumerate(peaks):
        evidence[y, x], pixels[6 * y + 3, 6 * x + 3] = 20 - rank, 100 + rank
    evidence[5, 11] = 17  # the flank of a peak takes no window
    windows = glimpse(pixels, 2, likeliest(evidence)).unflatten(1, (3, 22)).unflatten(0, (3, 22))
    assert windows.amax((1, 3, 4)).flatten().tolist() == list(range(100, 109))


def test_the_wide_pass_runs_only_if_the_glimpse_finds_something(small, scene, monkeypatch):
    compute, passes = Extractor.compute, []

    def counted(extractor, image, patches, spots=None):
        passes.append((patches, spots is not None))
        return compute(extractor, image, patches, spots)

    monkeypatch.setattr(Extractor, "compute", counted)
    for picture, expected in [
        (scene.resize((200, 150)), []),
        (Image.new("RGB", scene.size, "grey"), [(6144, True)]),
        (scene, [(6144, True), (6144, False)]),
    ]:
        passes.clear()
        small.detect(picture)
        assert [one for one in passes if one[0] > 1536] == expected
