from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file

import boxgraft
from boxgraft import BoxgraftError, Detector, load_dataset
from boxgraft.cli import run
from boxgraft.structures import ops
from boxgraft.training import segmenter
from boxgraft.training.broadening import broadened, with_things


def spotted(examples):
    """A white spot on each disc, which its label leaves out."""
    images, spots = [], {}
    for number, (picture, boxes, names) in enumerate(examples):
        centres = ops.centres(torch.tensor(boxes).float()) + number % 5 - 2
        spots[id(picture)] = ops.around(centres, torch.tensor(9.0))
        for spot in spots[id(picture)].tolist():
            ImageDraw.Draw(picture).rectangle(spot, "white")
        images += load_dataset([(picture, boxes, names)])
    return images, lambda image: spots[id(image.source)]


def test_the_general_proposer_learns_the_things_that_lie_on_labelled_objects(tiny_detector, shapes):
    def found(base):
        images, spots_of = spotted(shapes(["blue"], 8, seed=1))
        proposals = [base.view(image, base.scale).propose(base.general) for image in images]
        return torch.cat(
            [one.matching(spots_of(image))[0] for one, image in zip(proposals, images, strict=True)]
        )

    before, (images, spots_of) = tiny_detector._model.base, spotted(shapes(["blue"], 16))
    after = broadened(before, images, SimpleNamespace(things=spots_of), 60, 0)
    assert (found(before) > 0.1).sum() <= 1
    assert (found(after) > 0.1).sum() >= 6


def test_a_thing_is_kept_unless_it_is_an_object_a_large_part_or_a_speck():
    [image] = load_dataset([(Image.new("RGB", (400, 400)), [(0, 0, 200, 200)], ["table"])])
    cup, shelf = (20, 120, 60, 160), (250, 250, 350, 350)
    table, half_table, half_shelf, speck = (
        (0, 0, 200, 190),
        (0, 0, 200, 60),
        (250, 250, 350, 290),
        (0, 300, 5, 305),
    )
    things = torch.tensor([cup, shelf, table, half_table, half_shelf, speck]).float()
    kept = with_things(image, things, 768)
    assert kept.xyxy.tolist() == [[0, 0, 200, 200], list(cup), list(shelf)]
    assert not kept.ignored.any()
    assert with_things(image.select([]), torch.zeros(0, 4), 768).names == []


def test_only_sure_masks_that_end_within_their_windows_become_boxes():
    side = segmenter.WINDOW * segmenter.FINE
    logits = torch.full((5, side, side), -5.0)
    logits[[0, 1, 2], 8:16, 4:20] = 5  # a thing, the same again, and one that is doubted
    logits[3, 8:16] = 5  # it runs through its window
    logits[4, 20:30, 20:30] = 0.5  # its edge is unstable
    corners = torch.tensor([[2, 10], [2, 10], [20, 20], [0, 0], [20, 0]])
    boxes = segmenter.whole_things(logits, torch.tensor([0.9, 0.8, 0.3, 0.9, 0.9]), corners)
    assert (boxes * segmenter.GRID).tolist() == [[3, 12, 7, 14]]
    assert segmenter.whole_things(logits, torch.zeros(5), corners).shape == (0, 4)


def test_what_stands_out_is_prompted_first():
    features = torch.zeros(2, segmenter.GRID, segmenter.GRID)
    features[0], features[:, 5, 20] = 1, torch.tensor([0.0, 1])
    assert segmenter.prompts(features)[0].tolist() == [20.5, 5.5]


def test_a_start_keeps_its_classes_and_lessons_bit_for_bit(tiny_detector, tiny_sam, shapes, tmp_path):
    taught = tiny_detector.learn(shapes(["yellow"], 3), steps=2)
    boxgraft.train(shapes(["blue"], 2), start=taught, segmenter=tiny_sam, steps=2).save(tmp_path / "m")
    broad, (picture, *_) = Detector.load(tmp_path / "m"), shapes(["blue", "red", "yellow"], 1)[0]
    before, after = (one.detect(picture, 0) for one in (taught, broad))
    assert after.names == before.names and np.array_equal(after.scores, before.scores)
    assert not torch.equal(*(one._model.base.general.guess.weight for one in (taught, broad)))


def test_the_step_gives_the_same_within_training_as_after_it(tiny_backbone, tiny_sam, shapes, monkeypatch):
    monkeypatch.setattr("boxgraft.training.broadening.STEPS", 2)
    data, choices = shapes(["blue"], 2), {"backbone": tiny_backbone, "steps": 4}
    within = boxgraft.train(data, segmenter=tiny_sam, **choices)
    after = boxgraft.train(data, start=boxgraft.train(data, **choices), segmenter=tiny_sam)
    assert torch.equal(*(one._model.base.general.guess.weight for one in (within, after)))


def test_a_wrong_segmenter_is_refused_before_training(tiny_backbone, tiny_sam, shapes, tmp_path, monkeypatch):
    monkeypatch.setattr("boxgraft.detector.training.train_base", None)
    (tmp_path / "config.json").write_bytes((tiny_sam / "config.json").read_bytes())
    weights = load_file(tiny_sam / "model.safetensors")
    save_file({key: one for key, one in weights.items() if "iou" not in key}, tmp_path / "model.safetensors")
    for folder, reason in [(tmp_path, "its weights lack"), (tiny_backbone, "")]:
        with pytest.raises(BoxgraftError, match=f"is no SAM 2 model: {reason}"):
            boxgraft.train(shapes(["blue"], 2), backbone=tiny_backbone, segmenter=folder)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--start MODEL", "add --segmenter"),
        ("--start MODEL --segmenter sam --preset fast", "leave those out"),
        ("--start model.pth --segmenter sam", "must be a `dinov2` model"),
        ("--arch defrcn --segmenter sam", "only a `dinov2` base"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(flags, reason, tiny_model, tmp_path, capsys):
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    (tmp_path / "labels.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,bolt,1,1,20,20")
    words = [str(tiny_model) if word == "MODEL" else word for word in flags.split()]
    assert run(["train", str(tmp_path), "--out", str(tmp_path / "m"), *words]) != 0
    assert reason in capsys.readouterr().err
