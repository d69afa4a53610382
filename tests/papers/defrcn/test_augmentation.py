import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from boxgraft.papers.defrcn.augmentation import TrainingImage
from boxgraft.papers.defrcn.design import Design
from boxgraft.structures.labels import BACKGROUND, IGNORED
from boxgraft.training.assignment import assign, balanced
from boxgraft.training.loop import seeded


@pytest.mark.parametrize("seed", range(25))
def test_a_box_stays_on_its_object_through_every_augmentation(seed):
    picture = Image.new("RGB", (200, 120))
    ImageDraw.Draw(picture).rectangle((20, 30, 89, 79), "white")
    shot = TrainingImage(picture, torch.tensor([[20.0, 30, 90, 80]]), torch.tensor([0])).augmented(
        seeded(seed)
    )
    pixels, boxes, _ = shot.tensors(Design(240, 500))
    rows, columns = np.nonzero(pixels[..., 0].numpy() > 110)
    bounds = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert boxes[0].tolist() == pytest.approx(bounds, abs=2)


def test_boxes_take_the_label_of_what_they_are_on_and_none_inside_an_ignored_box():
    truth, labels = torch.tensor([[0.0, 0, 10, 10], [20, 0, 60, 40]]), torch.tensor([3, IGNORED])
    proposals = torch.tensor([[0.0, 0, 10, 19], [0, 0, 10, 21], [25, 5, 30, 10]])
    boxes, assigned, targets = assign(proposals, truth, labels)
    assert assigned.tolist() == [3, BACKGROUND, IGNORED, 3]
    assert boxes[3].tolist() == targets[0].tolist() == truth[0].tolist()


@pytest.mark.parametrize(("objects", "drawn"), [(100, 8), (3, 3)])
def test_a_batch_has_objects_up_to_their_share_and_background_for_the_rest(objects, drawn):
    labels = torch.tensor([1] * objects + [BACKGROUND] * 50 + [IGNORED] * 50)
    assert labels[balanced(labels, 32, 0.25, seeded(0))].tolist() == [1] * drawn + [BACKGROUND] * (32 - drawn)
