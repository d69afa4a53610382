"""Whether the parts of a model that came from a file fit together."""

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import limits, name_key
from boxgraft.heads.proposer import BLOCKS, Proposer
from boxgraft.heads.roi_features import BANDS
from boxgraft.hosts.base import HostedBase
from boxgraft.inference.base import Base, NativeBase
from boxgraft.inference.domain import Domain
from boxgraft.inference.model import MOST_CLASSES, Model
from boxgraft.inference.scales import FEWEST, SCALES
from boxgraft.inference.vit_base import VitBase
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.expandable.base import ImprintedBase
from boxgraft.papers.expandable.classifier import GROUPS
from boxgraft.statistics.gaussian import Gaussian


def is_consistent(model: Model) -> bool:
    native = model.base.native
    return (
        _native_fits(native)
        and _base_fits(model.base)
        and len({*native.classes, *model.learned}) <= MOST_CLASSES
        and all(_domain_fits(domain, native) for domain in model.domains)
        and all(
            one.name in model.label_of and _fits(one.wrong, native.backbone.width)
            for one in model.corrections
        )
    )


def _fits(gaussian: Gaussian, size: int) -> bool:
    return gaussian.count > 0 and gaussian.mean.shape == gaussian.root.shape[1:] == (size,)


def _native_fits(base: NativeBase) -> bool:
    statistics, classes, width = base.statistics, len(base.classes), base.backbone.width
    return (
        min(classes, base.backbone.patch) > 0
        and len(set(base.classes)) == len(statistics.counts) == len(statistics.means) == classes
        and base.rows.shape == (classes, width + 1)
        and all(
            _fits(one, width) for one in [statistics.background, *map(statistics.gaussian, range(classes))]
        )
        and (
            _rcnn_fits(base)
            if isinstance(base, RcnnBase)
            else isinstance(base, VitBase)
            and base.backbone.family == "dinov2"
            and FEWEST <= base.lowest <= base.patches <= SCALES[-1]
            and all(_reads(one, width) for one in (base.proposer, base.general))
        )
    )


def _reads(proposer: Proposer | None, width: int) -> bool:
    return proposer is not None and proposer.semantic.in_features == BLOCKS * width


def _rcnn_fits(base: RcnnBase) -> bool:
    """A network's weights are checked against its layers when it is built."""
    classes, network = len(base.classes), base.network
    return (
        base.backbone.family == "defrcn"
        and base.unit > 0
        and network.classes == classes
        and (base.teacher is None or base.teacher.classes <= classes)
        and all(one.means.shape == one.variances.shape for one in base.profiles.values())
        and {len(one.means) for one in base.profiles.values()} == {classes}
        and all(values.keys() == network.weights.keys() for values in base.importance.values())
        and (base.forger is None or 0 < base.forger.classes <= classes)
        and set(base.prototypes) <= set(base.tuned) <= set(base.classes)
        and all(one.shape == ((base.calibrator or base.backbone).width,) for one in base.prototypes.values())
    )


def _base_fits(base: Base) -> bool:
    if isinstance(base, HostedBase):
        counts = {len(set(map(name_key, base.classes))), len(base.classes), len(base.identity.classes)}
        return len(counts) == 1 and 0 < len(base.classes) <= limits.CLASSES
    if isinstance(base, ImprintedBase):
        width, imprinting, classes = base.native.backbone.width, base.imprinting, base.imprinted.values()
        vectors = [imprinting.centre, *imprinting.proxies.values(), *(one.weight for one in classes)]
        return (
            len(classes) > 0
            and imprinting.pretrained.shape == (1 + len(base.native.classes), width)
            and imprinting.gains.shape == imprinting.offsets.shape == (len(GROUPS),)
            and all(one.shape == (width,) for one in vectors)
            and all(_fits(one.features, width) and _fits(one.negatives, width) for one in classes)
        )
    return True


def _domain_fits(domain: Domain, base: NativeBase) -> bool:
    width, classes = base.backbone.width, domain.classes.values()
    clusters = [each for one in classes for each in (one.examples, *one.views)]
    clusters += [one.cluster for one in domain.negatives]
    if isinstance(base, VitBase):
        detail = BANDS * BLOCKS * width
        runs = FEWEST <= domain.scale <= SCALES[-1] and all(_reads(one, width) for one in domain.proposers)
    else:
        detail, runs = width, (domain.scale, domain.adapter, domain.proposers) == (base.scale, None, (None,))
    return (
        runs
        and len(classes) > 0
        and (domain.adapter is None or _adapter_fits(domain.adapter))
        and all(one.look.shape == (width,) for one in classes)
        and all(set() < set(one.proposers) <= set(range(len(domain.proposers))) for one in classes)
        and all(set() < set(one.names) <= domain.classes.keys() for one in domain.negatives)
        and all(_fits(one.features, width) and _fits(one.details, detail) for one in clusters)
    )


def _adapter_fits(adapter: Adapter) -> bool:
    return all(
        up.ndim == down.ndim == 2 and up.shape[1] == len(down) for up, down in adapter.factors.values()
    )
