from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from boxgraft.graft.rows import with_grafts
from boxgraft.graft.samples import SOMETHING_ELSE, UNKNOWN, Evidence, Samples


@pytest.mark.parametrize(
    ("cosine", "quality", "negative"),
    [(0.4, 0.9, True), (0.7, 0.9, False), (0.7, 0.1, True), (0.95, 0.1, False)],
)
def test_an_unboxed_thing_is_spared_if_it_may_be_an_instance(tiny_detector, cosine, quality, negative):
    model = tiny_detector._model
    statistics = model.base.statistics
    axes = torch.eye(len(statistics.background.mean))
    centred = replace(statistics, background=replace(statistics.background, mean=0 * axes[0]))
    model = replace(model, base=replace(model.base, statistics=centred))
    thing = F.normalize(cosine * axes[0] + (1 - cosine**2) ** 0.5 * axes[1], dim=0)

    def samples(features, label, quality):
        ones, numbers = torch.ones(len(features)), torch.arange(len(features))
        return Samples(features, features, (label * ones).long(), quality * ones, ones, numbers, numbers)

    def logit(label):
        # The opposite features keep the centre, from which resemblance is seen, at the origin.
        others = Samples.join([samples(thing[None], label, quality), samples(-thing[None], UNKNOWN, 1)])
        examples = samples(axes[:1].expand(6, -1), 0, 1)
        evidence = Evidence(["new"], [6], [6], [0], examples, examples, others)
        row = with_grafts(model, evidence, 0, torch.Generator().manual_seed(0)).taught["new"].row
        return float(row[:-1] @ thing + row[-1])

    assert (logit(UNKNOWN) < logit(SOMETHING_ELSE) + 0.1) == negative
