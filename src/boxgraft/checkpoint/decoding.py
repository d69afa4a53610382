"""From records and named tensors to a model."""

from collections.abc import Mapping

import msgspec
import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.checkpoint import schema
from boxgraft.heads.discriminant import HeadSettings, Negatives
from boxgraft.heads.proposer import BLOCKS, Proposer
from boxgraft.hosts.base import HostedBase
from boxgraft.hosts.identity import HostId
from boxgraft.inference.base import Base, NativeBase
from boxgraft.inference.domain import Domain, TaughtClass
from boxgraft.inference.model import Correction, Lesson, Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.design import Design, GeneratorDesign
from boxgraft.papers.defrcn.networks import Forger, Network
from boxgraft.papers.expandable.base import Imprinted, ImprintedBase
from boxgraft.papers.expandable.classifier import Imprinting
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Cluster, Gaussian
from boxgraft.statistics.profiles import Profile


def _plain[T](record: schema.Record, kind: type[T]) -> T:
    """For a part that holds no tensor. Its values are checked against the limits that `kind` states."""
    return msgspec.convert(msgspec.to_builtins(record), kind)


class Decoder:
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors
        self._proposers: dict[tuple[str, ...], Proposer] = {}

    def model(self, model: schema.Model) -> Model:
        return Model(
            self._base(model.base),
            tuple(map(self._domain, model.domains)),
            tuple(Correction(one.name, self._gaussian(one.wrong)) for one in model.corrections),
            model.hidden,
            tuple(_plain(one, Lesson) for one in model.lessons),
        )

    def _base(self, base: schema.Vit | schema.Rcnn | schema.Imprinted | schema.Hosted) -> Base:
        if isinstance(base, schema.Trained):
            return self._native(base)
        native = self._native(base.native)
        if isinstance(base, schema.Hosted):
            assert isinstance(native, VitBase)
            return HostedBase(
                native, HostId(base.name, base.fingerprint, base.revision, base.host_classes), base.classes
            )
        get = self._tensors.__getitem__
        imprinting = Imprinting(
            get(base.centre),
            base.scale,
            get(base.pretrained),
            self._each(base.proxies),
            get(base.gains),
            get(base.offsets),
        )
        imprinted = {
            name: Imprinted(get(one.weight), self._gaussian(one.features), self._gaussian(one.negatives))
            for name, one in base.classes.items()
        }
        return ImprintedBase(native, imprinting, imprinted)

    def _native(self, base: schema.Vit | schema.Rcnn) -> NativeBase:
        get, backbone, own = self._tensors.__getitem__, _plain(base.backbone, BackboneId), base.statistics
        statistics = Statistics(
            own.counts, get(own.means), get(own.within), self._gaussian(own.background), own.fixed_length
        )
        shared = backbone, base.classes, get(base.rows), statistics
        if isinstance(base, schema.Vit):
            return VitBase(
                *shared,
                base.patches,
                self._proposer(base.proposer),
                self._proposer(base.general),
                base.lowest,
            )

        def network(record: schema.Network) -> Network:
            return Network(backbone, _plain(record.design, Design), self._each(record.weights))

        forger = (
            None
            if base.generator is None
            else Forger(
                _plain(base.generator.design, GeneratorDesign),
                base.generator.classes,
                self._each(base.generator.weights),
                get(base.generator.history),
            )
        )
        return RcnnBase(
            *shared,
            network(base.network),
            base.preset,
            base.unit,
            {place: Profile(get(one.means), get(one.variances)) for place, one in base.profiles.items()},
            {measure: self._each(weights) for measure, weights in base.importance.items()},
            forger,
            base.tuned,
            self._each(base.prototypes),
            None if base.teacher is None else network(base.teacher),
            None if base.calibrator is None else _plain(base.calibrator, BackboneId),
        )

    def _domain(self, domain: schema.Domain) -> Domain:
        factors = {
            name: (self._tensors[up], self._tensors[down])
            for name, (up, down) in (domain.adapter or {}).items()
        }
        classes = {
            name: TaughtClass(
                self._cluster(one.examples),
                tuple(map(self._cluster, one.views)),
                one.boxes,
                one.proposers,
                one.frame,
                one.pivot,
                None if one.frozen_mean is None else self._tensors[one.frozen_mean],
            )
            for name, one in domain.classes.items()
        }
        return Domain(
            domain.scale,
            Adapter(factors) if factors else None,
            tuple(None if one is None else self._proposer(one) for one in domain.proposers),
            classes,
            tuple(Negatives(one.names, self._cluster(one.cluster), one.marked) for one in domain.negatives),
            _plain(domain.head, HeadSettings),
            domain.close_ups,
        )

    def _proposer(self, weights: schema.Weights) -> Proposer:
        if (key := tuple(weights.values())) not in self._proposers:
            with torch.device("meta"):
                proposer = Proposer(self._tensors[weights["semantic.weight"]].shape[1] // BLOCKS)
            proposer.load_state_dict(self._each(weights), assign=True)
            self._proposers[key] = proposer.requires_grad_(False)
        return self._proposers[key]

    def _cluster(self, cluster: schema.Cluster) -> Cluster:
        return Cluster(self._gaussian(cluster.features), self._gaussian(cluster.details))

    def _gaussian(self, one: schema.Gaussian) -> Gaussian:
        return Gaussian(one.count, self._tensors[one.mean], self._tensors[one.root])

    def _each(self, names: Mapping[str, schema.Stored]) -> dict[str, Tensor]:
        return {key: self._tensors[name] for key, name in names.items()}
