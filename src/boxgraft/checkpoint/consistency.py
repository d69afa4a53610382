"""Whether the parts of a model that came from a file fit together."""

from boxgraft.data import limits, name_key
from boxgraft.heads.proposer import BLOCKS
from boxgraft.heads.roi_features import BANDS
from boxgraft.inference.model import MOST_CLASSES, Model, Probe, Rcnn
from boxgraft.inference.scales import FEWEST, SCALES, scales_from
from boxgraft.papers.expandable.classifier import GROUPS, Imprinting
from boxgraft.statistics.gaussian import Gaussian


def is_consistent(model: Model) -> bool:
    base, statistics = model.base, model.base.statistics
    classes, width = len(base.classes), base.backbone.width
    detail = width if model.rcnn else BANDS * BLOCKS * width

    def fits(gaussian: Gaussian, size: int) -> bool:
        return gaussian.count >= 1 and gaussian.mean.shape == gaussian.root.shape[1:] == (size,)

    return (
        min(classes, len(model.branches), base.backbone.patch) > 0
        and len(set(base.classes)) == len(statistics.counts) == len(statistics.means) == classes
        and len(set(model.row_names)) <= MOST_CLASSES
        and base.rows.shape == (classes, width + 1)
        and all(
            fits(each, width) for each in [statistics.background, *map(statistics.gaussian, range(classes))]
        )
        and (base.backbone.family == "defrcn") == bool(model.rcnn)
        and (_rcnn_fits(model, model.rcnn) if model.rcnn else _proposers_fit(model))
        and (model.imprinting is None or _imprinting_fits(model, model.imprinting))
        and len(model.taught) == len(model.grafts)
        and all(
            graft.row.shape == (width + 1,)
            and graft.frame >= 0
            and set() < set(graft.branches) <= set(range(len(model.branches)))
            and fits(graft.features, width)
            and fits(graft.negatives, width)
            and fits(graft.details, detail)
            and (graft.probe is None or _probe_fits(graft.probe, detail))
            for graft in model.grafts
        )
        and all(
            one.name in model.row_names and fits(one.wrong, width if one.name in base.classes else detail)
            for one in model.corrections
        )
        and (
            model.host is None
            or (
                not (model.rcnn or model.imprinting)
                and 0 < len(set(map(name_key, model.inborn))) == len(model.inborn) <= limits.CLASSES
                and all(one.name in model.inborn and fits(one.wrong, width) for one in model.host.corrections)
            )
        )
    )


def _probe_fits(probe: Probe, detail: int) -> bool:
    return probe.worth > 0 and probe.rows.shape[1:] == (detail + 1,) and len(probe.rows) > 0


def _proposers_fit(model: Model) -> bool:
    proposers = [model.base.general, *(branch.proposer for branch in model.branches)]
    scales = scales_from(model.base.lowest) if FEWEST <= model.base.lowest <= SCALES[-1] else ()
    return all(branch.patches in scales for branch in model.branches) and all(
        proposer and proposer.semantic.in_features == BLOCKS * model.base.backbone.width
        for proposer in proposers
    )


def _rcnn_fits(model: Model, rcnn: Rcnn) -> bool:
    """A network's weights are checked against its layers when it is built."""
    classes, network = len(model.base.classes), rcnn.network
    return (
        len(model.branches) == 1
        and rcnn.unit > 0
        and network.classes == classes
        and all(
            one.backbone == model.base.backbone and one.classes <= classes
            for one in filter(None, [network, rcnn.elder])
        )
        and all(one.means.shape == one.variances.shape for one in rcnn.profiles.values())
        and {len(one.means) for one in rcnn.profiles.values()} == {classes}
        and all(values.keys() == network.weights.keys() for values in rcnn.importance.values())
        and (rcnn.forger is None or 0 < rcnn.forger.classes <= classes)
        and set(rcnn.prototypes) <= set(rcnn.tuned) <= set(model.base.classes)
        and all(one.shape == (model.base.backbone.width,) for one in rcnn.prototypes.values())
    )


def _imprinting_fits(model: Model, imprinting: Imprinting) -> bool:
    width = model.base.backbone.width
    return (
        imprinting.pretrained.shape == (1 + len(model.base.classes), width)
        and imprinting.gains.shape == imprinting.offsets.shape == (len(GROUPS),)
        and all(one.shape == (width,) for one in [imprinting.centre, *imprinting.proxies.values()])
    )
