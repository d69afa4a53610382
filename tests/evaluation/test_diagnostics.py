"""The diagnostics against a plain loop over proposals, and through both families."""

import json
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from boxgraft.data import LabelledImage
from boxgraft.evaluation import Diagnostics
from boxgraft.evaluation.diagnostics import Examiner

COLUMNS, BASE, NOVEL = ["cat", "hidden", "dog", "owl", "yak"], ["cat", "dog"], ["owl", "yak", "dog"]


def scene(chance, boxes):
    corners = chance.uniform(0, 100, (boxes, 2))
    xyxy = np.hstack([corners, corners + 40]).astype(np.float32)
    names = chance.choice([*COLUMNS, "emu"], boxes).tolist()
    image = LabelledImage(Path("unread.jpg"), 200, 200, xyxy, names, *(chance.random((2, boxes)) < 0.1))
    proposals = np.repeat(xyxy, 8, 0) + chance.uniform(-12, 12, (8 * boxes, 4)).astype(np.float32)
    return image, proposals, chance.dirichlet([0.4] * 6, len(proposals))[:, :5]


def foreground(image, proposals, probabilities):
    for overlaps, row in zip(
        box_iou(*map(torch.tensor, (proposals, image.xyxy))), probabilities, strict=True
    ):
        best = int(overlaps.argmax())
        if overlaps[best] >= 0.5 and not image.ignored[best] and image.names[best] in BASE + NOVEL:
            shares = {name: share for name, share in zip(COLUMNS, row, strict=True) if name != "hidden"}
            answers = shares | {None: 1 - sum(shares.values())}
            yield image.names[best], shares, max(answers, key=answers.get)


def test_every_figure_against_a_loop():
    chance = np.random.default_rng(0)
    scenes = [scene(chance, boxes) for boxes in [0, 1, *[6] * 20]]
    result = Diagnostics.of(Examiner(COLUMNS, BASE, NOVEL).sums(*one) for one in scenes)
    seen = [proposal for one in scenes for proposal in foreground(*one)]

    novel = ["owl", "yak"]
    for figures, names in [(result.base, BASE), (result.novel, novel), (result.overall, BASE + novel)]:
        group = [proposal for proposal in seen if proposal[0] in names]
        rivals = [max(share for other, share in shares.items() if other != name) for name, shares, _ in group]
        assert asdict(figures) == pytest.approx(
            {
                "proposals": len(group),
                "expected_accuracy": 100 * fmean(shares[name] for name, shares, _ in group),
                "expected_error": 100 * fmean(rivals),
                "base_activation": 100 * fmean(shares["cat"] + shares["dog"] for _, shares, _ in group),
                "novel_activation": 100 * fmean(shares["owl"] + shares["yak"] for _, shares, _ in group),
                "misclassified": sum(answer not in (name, None) for name, _, answer in group),
                "as_background": sum(answer is None for _, _, answer in group),
            }
        )
    assert result.base_as_novel == sum(name in BASE and answer in novel for name, _, answer in seen) > 0
    assert result.novel_as_base == sum(name in novel and answer in BASE for name, _, answer in seen) > 0


def test_no_foreground_gives_no_diagnostics():
    image, proposals, probabilities = scene(np.random.default_rng(0), 3)
    examiner = Examiner(COLUMNS, BASE, NOVEL)
    empty = image.select([])
    sums = (
        examiner.sums(image, proposals + 500, probabilities),
        examiner.sums(empty, proposals, probabilities),
    )
    assert Diagnostics.of(sums) is None


@pytest.mark.parametrize("family", ["tiny_detector", "tiny_rcnn"])
def test_a_model_shows_its_proposals(family, request, shapes):
    taught = request.getfixturevalue(family).learn(shapes(["yellow"], 3))
    result = taught.evaluate(shapes(["blue", "red", "yellow"], 4, seed=1))
    figures = result.diagnostics
    assert figures.overall.proposals == figures.base.proposals + figures.novel.proposals
    assert figures.base.expected_accuracy > figures.base.expected_error
    assert figures.novel.novel_activation > figures.base.novel_activation
    assert json.loads(json.dumps(result.to_dict()))["diagnostics"]["base_as_novel"] == figures.base_as_novel
    assert "expected accuracy" in str(result)


def test_workers_add_up_their_sums(tiny_detector, shapes, monkeypatch):
    examples = shapes(["blue", "red"], 2, seed=1)
    alone = tiny_detector.evaluate(examples).diagnostics.overall
    monkeypatch.setattr(
        "boxgraft.detector.assessment.launch", SimpleNamespace(gathered=lambda own: [own] * 2)
    )
    both = tiny_detector.evaluate(examples).diagnostics.overall
    assert both.proposals == 2 * alone.proposals
    assert both.expected_accuracy == pytest.approx(alone.expected_accuracy)
