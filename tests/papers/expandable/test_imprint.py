from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from boxgraft import BoxgraftError, Detector
from boxgraft.heads.rows import probabilities
from boxgraft.papers.expandable.classifier import Imprinting
from boxgraft.papers.expandable.group_softmax import Pool, _chances
from boxgraft.structures import ops
from boxgraft.training.prime_sampling import PrimeSampler

UNCORRECTED = {"correct": "none"}


@pytest.fixture(scope="module", params=["tiny_detector", "tiny_cosine_rcnn"])
def base(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def purple(shapes):
    return shapes(["purple"], 4, seed=1)


@pytest.fixture(scope="module")
def imprinted(base, purple):
    return base.learn(purple, method="imprint")


def test_equations_5_to_7_on_paper():
    torch.manual_seed(0)
    pretrained, novel, proxies = F.normalize(torch.randn(4, 6)), torch.randn(2, 6), torch.randn(2, 6)
    gains, offsets, centre = torch.tensor([1, 1, 0.6]), torch.tensor([0, 0, -2.0]), torch.randn(6)
    imprinting = Imprinting(centre, 20, pretrained, dict(zip("ab", proxies, strict=True)), gains, offsets)
    features = torch.randn(5, 6)

    background = torch.cat([pretrained[:1].repeat(3, 1), F.normalize(proxies)]).mean(0, keepdim=True)
    weights = torch.cat([background, pretrained[1:], novel])
    wanted = 20 * F.cosine_similarity((features - centre)[:, None], weights, dim=2)
    wanted[:, 4:] = 0.6 * wanted[:, 4:] - 2
    found = probabilities(imprinting.embed(features), imprinting.rows(novel))
    assert torch.allclose(found, wanted.softmax(1)[:, 1:], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "shares"),
    [("prime", [0.1, 0.2, 0.3, 0.4]), ("balanced", [0.25] * 4), ("random", [0.6, 0.2, 0.1, 0.1])],
)
def test_each_way_of_sampling_fills_the_bins_as_it_should(kind, shares):
    box = torch.tensor([0.0, 0, 100, 100])
    widths = [30] * 9 + [55] * 6 + [65] * 2 + [75, 95]
    candidates = torch.tensor([[0.0, 0, width, 100] for width in widths])
    drawn = PrimeSampler.of(kind, 4).among(candidates, box, 20_000, torch.Generator().manual_seed(0))
    counts = np.histogram(ops.iou(drawn, box), [0.5, 0.6, 0.7, 0.8, 1.01])[0]
    assert counts / 20_000 == pytest.approx(shares, abs=0.02)


def test_four_bins_are_the_papers_and_more_bins_keep_their_form():
    assert PrimeSampler.of("prime", 4).edges == pytest.approx(PrimeSampler().edges)
    assert PrimeSampler.of("prime", 4).ratios == pytest.approx(PrimeSampler().ratios)
    assert PrimeSampler.of("prime", 9).edges == pytest.approx([0.5 + 0.05 * i for i in range(9)])


def test_the_layers_batches_are_balanced_by_class_with_three_backgrounds_to_an_object():
    labels = torch.tensor([-1] * 7 + [0] * 50 + [3])
    chances = _chances(Pool(torch.zeros(58, 2), labels))
    assert [float(chances[labels == label].sum()) for label in (-1, 0, 3)] == pytest.approx([6, 1, 1])


def test_a_class_is_found_with_no_change_to_the_network(base, imprinted, purple):
    assert imprinted.evaluate(purple).novel.recall > 0
    assert imprinted._model.base.native is base._model.base
    assert not imprinted._model.domains


def test_the_dinov2_bases_cosine_rows_are_its_centred_class_means(tiny_detector, purple):
    model = tiny_detector.learn(purple, method="imprint", settings=UNCORRECTED)._model.base
    assert torch.allclose(
        model.imprinting.pretrained[1:], model.imprinting.embed(model.native.statistics.means)
    )


def test_it_survives_its_file_and_forgetting_gives_back_the_base(base, imprinted, tmp_path, same_detections):
    imprinted.save(tmp_path / "model")
    loaded = Detector.load(tmp_path / "model")
    assert same_detections(loaded, imprinted)
    assert same_detections(loaded.forget("purple"), base)


def test_a_later_step_adds_a_proxy_keeps_the_old_weight_and_refits_the_layer(imprinted, shapes):
    later = imprinted.learn(shapes(["lime"], 2, seed=2), method="imprint")
    first, second = imprinted._model.base, later._model.base
    assert list(second.imprinting.proxies) == ["purple", "lime"]
    assert torch.equal(second.imprinted["purple"].weight, first.imprinted["purple"].weight)
    assert not torch.equal(second.imprinting.gains, first.imprinting.gains)
    assert list(second.without({"lime"}).imprinting.proxies) == ["purple"]


def test_more_examples_join_the_mean_by_their_number(base, imprinted, shapes):
    more = shapes(["purple"], 1, seed=3)
    old, new, both = (
        one._model.base.imprinted["purple"]
        for one in (imprinted, *(start.learn(more, method="imprint") for start in (base, imprinted)))
    )
    assert both.features.count == 5
    assert torch.allclose(both.weight, 0.8 * old.weight + 0.2 * new.weight, atol=1e-6)


def test_without_fusion_the_background_keeps_its_pretrained_weight(base, purple):
    for fusion in (False, True):
        model = base.learn(purple, method="imprint", settings=UNCORRECTED | {"fusion": fusion})._model.base
        weight = model.imprinting.weights(model.weights)[0]
        assert (
            torch.allclose(weight, model.imprinting.scale * model.imprinting.pretrained[0], atol=1e-4)
            != fusion
        )


@pytest.mark.parametrize(
    ("correct", "groups"),
    [
        ("none", []),
        ("novel", ["novel"]),
        ("base", ["base"]),
        ("both", ["base", "novel"]),
        ("all", ["background", "base", "novel"]),
    ],
)
def test_only_the_chosen_groups_are_corrected(tiny_detector, purple, correct, groups):
    taught = tiny_detector.learn(purple, method="imprint", steps=5, settings={"correct": correct})
    assert [group for group, pair in taught.describe()["group_softmax"].items() if pair != [1, 0]] == groups


@pytest.mark.parametrize("held_out", [False, True])
def test_the_layer_takes_base_objects_back_from_the_novel_class(tiny_cosine_rcnn, purple, shapes, held_out):
    kept = shapes(["blue", "red"], 4, seed=4) if held_out else None
    model = tiny_cosine_rcnn.learn(purple, method="imprint", base_data=kept)._model
    plain = replace(model.base.imprinting, gains=torch.ones(3), offsets=torch.zeros(3))
    without = replace(model, base=replace(model.base, imprinting=plain))
    test = shapes(["blue", "red"], 6, seed=9)
    after, before = (Detector(one).evaluate(test).diagnostics for one in (model, without))
    assert after.base_as_novel < before.base_as_novel / 2


def test_an_imprinted_class_can_be_corrected(tiny_detector, purple):
    imprinted = tiny_detector.learn(purple, method="imprint")
    picture, boxes, _ = purple[0]
    corrected = imprinted.learn(wrong=[(picture, boxes, ["purple"])])
    before, after = (one.detect(picture, 0, "purple").scores.max(initial=0) for one in (imprinted, corrected))
    assert after < before


def test_refusals_give_the_reason_and_the_way(tiny_detector, tiny_rcnn, purple, shapes):
    lime = shapes(["lime"], 1)
    with pytest.raises(BoxgraftError, match=r"cosine classifier.*expandable-cpu"):
        tiny_rcnn.learn(purple, method="imprint")
    with pytest.raises(BoxgraftError, match=r"has grafts \(purple\)"):
        tiny_detector.learn(purple, steps=0).learn(lime, method="imprint")
    with pytest.raises(BoxgraftError, match="--method imprint"):
        tiny_detector.learn(purple, method="imprint", steps=0).learn(lime)
