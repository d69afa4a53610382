"""Whether the parts of a model that came from a file fit together."""

from boxgraft.assembly.parts import LADDER, Model
from boxgraft.memory.gaussian import Gaussian
from boxgraft.models.proposer import BLOCKS
from boxgraft.models.roi_features import BANDS


def is_consistent(model: Model) -> bool:
    base, statistics = model.base, model.base.statistics
    classes, width = len(base.classes), base.backbone.width
    detail = BANDS * BLOCKS * width
    proposers = [base.general, *(branch.proposer for branch in model.branches)]

    def fits(gaussian: Gaussian, size: int) -> bool:
        return gaussian.count >= 1 and gaussian.mean.shape == gaussian.root.shape[1:] == (size,)

    return (
        min(classes, len(model.branches), base.backbone.patch) > 0
        and len(set(base.classes)) == len(statistics.counts) == len(statistics.means) == classes
        and base.rows.shape == (classes, width + 1)
        and all(
            fits(each, width) for each in [statistics.background, *map(statistics.gaussian, range(classes))]
        )
        and all(branch.patches in LADDER for branch in model.branches)
        and all(proposer.semantic.in_features == BLOCKS * width for proposer in proposers)
        and len(model.taught) == len(model.grafts)
        and all(
            graft.row.shape == (width + 1,)
            and graft.frame >= 0
            and set() < set(graft.branches) <= set(range(len(model.branches)))
            and fits(graft.features, width)
            and fits(graft.negatives, width)
            and fits(graft.details, detail)
            for graft in model.grafts
        )
        and all(
            one.name in model.names and fits(one.wrong, width if one.name in base.classes else detail)
            for one in model.corrections
        )
    )
