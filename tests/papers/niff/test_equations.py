"""Each of the paper's equations, against a computation that shares no code with it."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.roi_head import RoiHead
from boxgraft.papers.niff.cfa import reconciled
from boxgraft.papers.niff.distillation import replay_loss
from boxgraft.papers.niff.forging import generator_loss
from boxgraft.papers.niff.presets import NIFF, Distillation, Forging
from boxgraft.statistics import profiles
from boxgraft.statistics.importance import added, penalty
from boxgraft.statistics.profiles import Profile
from boxgraft.statistics.watchers import Moments


@pytest.fixture(autouse=True)
def seed(float32):
    torch.manual_seed(0)


def head_of(classes):
    head = RoiHead(torch.nn.Conv2d(4, 6, 1), 6, classes, Design())
    for weight in head.parameters():
        torch.nn.init.normal_(weight)
    return head


def gaussian_kl(profile, label, forged):
    real = Normal(profile.means[label], profile.variances[label].sqrt())
    return kl_divergence(real, Normal(forged.mean(0), forged.std(0))).mean()


@pytest.mark.parametrize("literal", [False, True])
def test_equation_4(monkeypatch, literal):
    monkeypatch.setattr(profiles, "FLOOR", 0)
    head, rois, labels = head_of(3), 5 * torch.randn(50, 4, 7, 7), torch.full((50,), 2)
    recorded = {
        place: Profile(torch.randn(3, 4), torch.rand(3, 4) + 0.1) for place in ("logits", "probabilities")
    }
    logits = head.classifier(head.res5(rois).mean((2, 3)))
    divergence = gaussian_kl(recorded["logits"], 2, logits) + gaussian_kl(
        recorded["probabilities"], 2, logits.softmax(1)
    )
    cross_entropy = -logits.softmax(1)[:, 3].log().mean() / (3 if literal else 1)
    loss = generator_loss(head, recorded, rois, labels, Forging(literal=literal))
    assert loss.item() == pytest.approx((5 * divergence / 2 + cross_entropy).item(), rel=1e-4)
    alone = generator_loss(head, recorded, rois, labels, Forging(divergence=0, literal=literal))
    assert alone.item() == pytest.approx(cross_entropy.item(), rel=1e-4)


def test_the_divergence_is_zero_for_the_recorded_features_and_finite_for_units_that_never_fire():
    features = torch.randn(40, 5) * torch.tensor([0, 1, 2, 3, 4])
    profile = Profile.of([Moments.of(features)])
    assert profile.divergence(0, features).item() == pytest.approx(0, abs=1e-6)
    assert 1 < profile.divergence(0, torch.zeros(40, 5)) < 100


def test_class_agnostic_statistics_are_those_of_all_features_together():
    parts = [torch.randn(count, 3) + count / 10 for count in (5, 40, 12)]
    pooled = Profile.of(map(Moments.of, parts)).pooled([5, 40, 12])
    everything = torch.cat(parts).numpy()
    np.testing.assert_allclose(pooled.means, np.tile(everything.mean(0), (3, 1)), rtol=1e-5)
    np.testing.assert_allclose(pooled.variances, np.tile(everything.var(0, ddof=1), (3, 1)), rtol=1e-5)


def test_equations_5_and_6_term_by_term():
    teacher, student = head_of(2), head_of(3)
    rois, labels = torch.randn(6, 4, 7, 7), torch.tensor([0, 0, 0, 1, 1, 1])
    features = regression = confidence = divergence = 0
    for roi, label in zip(rois, labels.tolist(), strict=True):
        old, new = teacher.res5(roi).mean((1, 2)), student.res5(roi).mean((1, 2))
        box = slice(4 * label, 4 * label + 4)
        features += ((old - new) * teacher.classifier.weight[label + 1]).square().sum() / 6
        features += sum(((old - new) * row).square().sum() for row in teacher.regressor.weight[box]) / (4 * 6)
        regression += (teacher.regressor(old)[box] - student.regressor(new)[box]).abs().sum() / 6
        before, after = teacher.classifier(old).softmax(0), student.classifier(new).softmax(0)
        confidence -= after[label + 1].log() / 6
        divergence += (before * (before / after[:3]).log()).sum() / 6

    for weights, wanted in [
        (Distillation(), 0.1 * features + regression + confidence),
        (Distillation(1, 0, 0), features),
        (Distillation(0, 1, 0), regression),
        (Distillation(0, 0, 1, literal=True), confidence / 3),
        (Distillation(0, 0, 1, "kl"), divergence),
    ]:
        assert replay_loss(teacher, student, rois, labels, weights).item() == pytest.approx(
            wanted.item(), rel=1e-4
        )


def test_an_unchanged_student_has_nothing_to_distil():
    teacher = head_of(2)
    rois, labels = torch.randn(2, 4, 7, 7), torch.tensor([0, 1])
    assert replay_loss(teacher, copy.deepcopy(teacher), rois, labels, Distillation(confidence=0)) == 0


@pytest.mark.parametrize("seed_of_case", range(20))
def test_cfa_averages_gradients_that_agree_and_projects_those_that_conflict(seed_of_case):
    chance = np.random.default_rng(seed_of_case)
    novel, base = chance.normal(size=(2, 7)) * chance.lognormal(size=(2, 1))
    step = torch.cat(reconciled(torch.tensor(novel).split(3), torch.tensor(base).split(3))).numpy()

    def rejected(vector, other):
        return vector - other * np.linalg.lstsq(other[:, None], vector)[0]

    conflict = novel @ base < 0
    wanted = (rejected(novel, base) + rejected(base, novel)) / 2 if conflict else (novel + base) / 2
    np.testing.assert_allclose(step, wanted, atol=1e-9)
    assert min(step @ novel, step @ base) >= 0


def test_cfa_with_a_gradient_of_zero():
    assert reconciled([torch.ones(2)], [torch.zeros(2)])[0].tolist() == [0.5, 0.5]


def test_the_penalty_weighs_each_move_and_leaves_new_rows_free():
    anchors = {"layer": torch.zeros(2, 2), "rows": torch.ones(1, 2)}
    weights = {"layer": torch.tensor([[1.0, 2], [3, 4]]), "rows": torch.tensor([[2.0, 4], [99, 99]])}
    fisher = {"layer": torch.tensor([[1.0, 0], [0, 1]]), "rows": torch.tensor([[3.0, 1]])}
    assert penalty(weights, anchors, fisher) == 1 + 16 + 3 + 9
    means = {name: values.mean() for name, values in fisher.items()}
    assert penalty(weights, anchors, means) == 0.5 * 30 + 2 * 10
    assert added(fisher, weights)["rows"].tolist() == [[5, 5], [99, 99]]


@pytest.mark.parametrize(
    ("preset", "shots", "drop"),
    [
        ("voc", 1, 1000),
        ("voc", 3, 1000),
        ("voc", 10, 1500),
        ("coco", 5, 2500),
        ("coco", 30, 6400),
        ("coco", 99, 6400),
    ],
)
def test_the_rate_warms_up_for_200_steps_and_drops_where_the_paper_says(preset, shots, drop):
    settings = NIFF[preset]
    schedule = replace(settings.schedule, steps=settings.steps(shots))
    rates = [schedule.rate_at(step) / schedule.rate for step in (99, 199, drop - 1, drop)]
    assert rates == pytest.approx([0.5, 1, 1, 0.1])
