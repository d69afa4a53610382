import pytest
import torch
from PIL import Image

from boxgraft import load_dataset
from boxgraft.graft.coverage import Coverage
from boxgraft.graft.trials import Trial


@pytest.mark.parametrize(("unboxed_quality", "complete"), [(0.2, True), (0.5, False)])
def test_faint_mistakes_among_faint_examples_are_not_taken_for_unboxed_instances(unboxed_quality, complete):
    boxes = torch.tensor([[20.0 * n, 0, 20 * n + 10, 10] for n in range(20)])
    [image] = load_dataset([(Image.new("RGB", (400, 20)), boxes[:10].tolist(), ["cup"] * 10)])
    quality = torch.tensor([0.2] * 6 + [0.5] * 4 + [unboxed_quality] * 10)
    trial = Trial(image, ["cup"], boxes, quality, torch.full((20, 1), 0.9), torch.ones(20), unseen=True)
    assert Coverage.of([trial], ["cup"], 0.4).complete is complete
