from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from boxgraft.heads.discriminant import ClassStatistics, Head, HeadSettings, Negatives
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Cluster, Gaussian

WIDTH = 24
AXES = torch.eye(WIDTH)
CAT, GROUND = AXES[0], AXES[1]
RACCOON, BADGER = CAT + 0.8 * AXES[2], CAT + 0.8 * AXES[3]
BASE = Statistics(
    (5000,) * 13, torch.cat([CAT[None], AXES[12:]]), 0.05 * AXES, Gaussian(5000, GROUND, 0.05 * AXES)
)


def drawn(mean, count=200, seed=0):
    return F.normalize(mean + 0.05 * torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(seed)))


def cluster(mean, count, seed=0):
    features = drawn(mean, count, seed)
    return Cluster.of(features, features, count, WIDTH)


def head(classes, *negatives):
    around = Negatives(tuple(classes), cluster(GROUND, 100), marked=False)
    statistics = {
        name: one if isinstance(one, ClassStatistics) else ClassStatistics(one, ())
        for name, one in classes.items()
    }
    return Head(statistics, [around, *negatives], BASE, BASE.means, HeadSettings())


def says(head, mean):
    features = drawn(mean, seed=9)
    return head(features, features).mean(0)


@pytest.mark.parametrize("examples", [1, 5, 50])
def test_a_few_examples_hold_their_own_against_a_base_class_of_thousands(examples):
    taught = head({"raccoon": cluster(RACCOON, examples)})
    assert says(taught, RACCOON) > 0.7
    assert says(taught, CAT) < 0.35
    assert says(taught, GROUND) < 0.01
    assert says(taught, AXES[9]) < 0.15


def test_examples_add_up_in_any_order():
    first, second = drawn(RACCOON, 4, 1), drawn(RACCOON, 9, 2)
    one, other, both = (Cluster.of(x, x, len(x), WIDTH) for x in (first, second, torch.cat([first, second])))
    features = drawn((RACCOON + CAT) / 2)
    wanted = head({"raccoon": both})(features, features)
    for total in (one + other, other + one):
        assert torch.allclose(head({"raccoon": total})(features, features), wanted, atol=0.02)


def test_a_correction_speaks_against_its_own_class_alone():
    classes = {"raccoon": cluster(RACCOON, 5), "badger": cluster(BADGER, 5)}
    masked = RACCOON + 0.4 * AXES[5]
    wrong = [Negatives(("raccoon",), cluster(mean, 1), marked=True) for mean in (masked, BADGER)]
    before, after = head(classes), head(classes, *wrong)
    assert says(after, masked)[0] < 0.15 < 0.6 < says(before, masked)[0]
    assert says(after, RACCOON)[0] > 0.9 * says(before, RACCOON)[0]
    assert says(after, BADGER)[1] == pytest.approx(float(says(before, BADGER)[1]), abs=1e-4)


def test_a_turned_view_is_found_but_yields_to_a_class_that_was_taught_that_way_up():
    six = ClassStatistics(cluster(AXES[6], 5), (cluster(AXES[9], 5),))
    assert says(head({"6": replace(six, views=())}), AXES[9]) < 0.15
    assert says(head({"6": six}), AXES[9]) > 0.7
    as_six, as_nine = says(head({"6": six, "9": cluster(AXES[9], 5, 1)}), AXES[9])
    assert as_nine > 2 * as_six
