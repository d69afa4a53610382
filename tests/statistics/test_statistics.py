import numpy as np
import pytest
import torch

from boxgraft.statistics.classes import BACKGROUND, Recorder, Statistics
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.statistics.watchers import DataWatcher


def batches(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, 3, 200)
    features = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + 3 * labels[:, None]
    cuts = np.sort(np.r_[1, 2, 2, rng.integers(0, 200, 10)]).tolist()  # with batches of one and of none
    parts = zip(
        torch.tensor(features).tensor_split(cuts), torch.tensor(labels).tensor_split(cuts), strict=True
    )
    return features, labels, parts


@pytest.mark.parametrize("seed", range(5))
def test_watchers_agree_with_numpy_however_the_data_is_batched(seed):
    features, labels, parts = batches(seed)
    watcher = DataWatcher()
    for part in parts:
        watcher.watch(*part)
    assert set(watcher.classes) == set(labels)
    for label, moments in watcher.classes.items():
        own = features[labels == label]
        assert moments.count == len(own)
        np.testing.assert_allclose(moments.mean, own.mean(0))
        np.testing.assert_allclose(moments.variance, own.var(0, ddof=1))


def test_watchers_average_maps_over_space():
    watcher = DataWatcher()
    watcher.watch(torch.arange(8.0).view(2, 1, 2, 2), torch.tensor([0, 0]))
    assert (watcher.classes[0].mean, watcher.classes[0].variance) == (3.5, 8)


def test_recorded_covariances_are_the_pooled_one_and_the_background_s():
    features, labels, parts = batches(0)
    recorder = Recorder()
    for part in parts:
        recorder.watch(*part)
    statistics = recorder.statistics(3)
    centred = np.concatenate([features[labels == c] - features[labels == c].mean(0) for c in range(3)])
    within, background = statistics.within, statistics.background.root
    np.testing.assert_allclose(within.T @ within, centred.T @ centred / (len(centred) - 3), atol=1e-4)
    np.testing.assert_allclose(background.T @ background, np.cov(features[labels == BACKGROUND].T), atol=1e-4)


def test_merged_gaussians_are_those_of_all_the_features_and_forge_their_like():
    torch.manual_seed(0)
    a, b = torch.randn(30, 4), 2 * torch.randn(10, 4) + 1
    merged, both = Gaussian.of(a, 30, 4).merged(Gaussian.of(b, 10, 4)), torch.cat([a, b])
    assert merged.count == 40
    assert torch.allclose(merged.mean, both.mean(0), atol=1e-5)
    assert torch.allclose(merged.root.T @ merged.root, both.T.cov(correction=0), atol=1e-2)
    forged = merged.forge(40_000, torch.Generator().manual_seed(0))
    assert torch.allclose(forged.T.cov(), both.T.cov(correction=0), atol=0.1)


def test_a_gaussian_of_repeated_features_with_dead_channels_is_finite():
    torch.manual_seed(0)
    for case in range(300):
        distinct = torch.randn(1 + case % 3, 32).relu() * (torch.rand(32) < 0.5)
        features = distinct[torch.randint(len(distinct), (32 + case % 2 * 8,))]
        gaussian = Gaussian.of(features, 1, 16)
        assert gaussian.merged(gaussian).root.isfinite().all()


def test_a_likeness_means_the_same_on_a_backbone_whose_cosines_run_lower():
    def usual_likeness(noise):
        mean, root = torch.eye(200)[:1], noise * torch.eye(200) / 200**0.5
        statistics = Statistics((50,), mean, root, Gaussian(50, torch.zeros(200), root), None)
        features = statistics.gaussian(0).forge(500, torch.Generator().manual_seed(0))
        return float(statistics.likeness(features, mean).mean())

    assert [usual_likeness(noise) for noise in (1.2, 1.5)] == pytest.approx([0.65, 0.65], abs=0.01)
    assert usual_likeness(0.5) == pytest.approx(1.25**-0.5, abs=0.01)  # a higher cosine is left as it is
