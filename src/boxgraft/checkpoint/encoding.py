"""From a model to its records and named tensors."""

from collections.abc import Mapping

import msgspec
from torch import Tensor

from boxgraft.checkpoint import schema
from boxgraft.heads.proposer import Proposer
from boxgraft.hosts.base import HostedBase
from boxgraft.inference.base import Base, NativeBase
from boxgraft.inference.domain import Domain
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.networks import Network
from boxgraft.papers.expandable.base import ImprintedBase
from boxgraft.statistics.gaussian import Cluster, Gaussian


def _plain[R: schema.Record](value: object, kind: type[R]) -> R:
    """For a part that holds no tensor. It fails if the two have drifted apart."""
    return msgspec.convert(msgspec.to_builtins(value), kind)


class Encoder:
    """A tensor is named for its place, such as `domains.0.classes.2.examples.features.mean`."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._proposers: dict[Proposer, schema.Weights] = {}

    def model(self, model: Model) -> schema.Model:
        return schema.Model(
            self._base(model.base),
            tuple(self._domain(f"domains.{n}", one) for n, one in enumerate(model.domains)),
            tuple(
                schema.Correction(one.name, self._gaussian(f"corrections.{n}", one.wrong))
                for n, one in enumerate(model.corrections)
            ),
            model.hidden,
            tuple(_plain(one, schema.Lesson) for one in model.lessons),
        )

    def _base(self, base: Base) -> schema.Vit | schema.Rcnn | schema.Imprinted | schema.Hosted:
        native = self._native(base.native)
        if isinstance(base, HostedBase):
            assert isinstance(native, schema.Vit)
            host = base.identity
            return schema.Hosted(
                native, host.name, host.fingerprint, host.revision, host.classes, base.classes
            )
        if not isinstance(base, ImprintedBase):
            return native
        imprinting = base.imprinting
        return schema.Imprinted(
            native,
            self._put("imprinting.centre", imprinting.centre),
            imprinting.scale,
            self._put("imprinting.pretrained", imprinting.pretrained),
            self._numbered("imprinting.proxies", imprinting.proxies),
            self._put("imprinting.gains", imprinting.gains),
            self._put("imprinting.offsets", imprinting.offsets),
            {
                name: schema.ImprintedClass(
                    self._put(f"imprinted.{n}.weight", one.weight),
                    self._gaussian(f"imprinted.{n}.features", one.features),
                    self._gaussian(f"imprinted.{n}.negatives", one.negatives),
                )
                for n, (name, one) in enumerate(base.imprinted.items())
            },
        )

    def _native(self, base: NativeBase) -> schema.Vit | schema.Rcnn:
        statistics = schema.Statistics(
            base.statistics.counts,
            self._put("base.means", base.statistics.means),
            self._put("base.within", base.statistics.within),
            self._gaussian("base.background", base.statistics.background),
            base.statistics.fixed_length,
        )
        shared = (
            _plain(base.backbone, schema.Backbone),
            base.classes,
            self._put("base.rows", base.rows),
            statistics,
        )
        if isinstance(base, VitBase):
            proposer, general = (
                self._proposer("base.proposer", base.proposer),
                self._proposer("base.general", base.general),
            )
            return schema.Vit(*shared, base.patches, base.lowest, proposer, general)
        assert isinstance(base, RcnnBase)
        generator = (
            None
            if base.forger is None
            else schema.Generator(
                _plain(base.forger.design, schema.GeneratorDesign),
                base.forger.classes,
                self._weights("base.generator", base.forger.weights),
                self._put("base.generator_history", base.forger.history),
            )
        )
        return schema.Rcnn(
            *shared,
            self._network("base.network", base.network),
            base.preset,
            base.unit,
            {
                place: schema.Profile(**self._weights(f"base.profiles.{place}", vars(one)))
                for place, one in base.profiles.items()
            },
            {name: self._weights(f"base.importance.{name}", one) for name, one in base.importance.items()},
            generator,
            base.tuned,
            self._numbered("base.prototypes", base.prototypes),
            None if base.teacher is None else self._network("base.teacher", base.teacher),
            None if base.calibrator is None else _plain(base.calibrator, schema.Backbone),
        )

    def _domain(self, place: str, domain: Domain) -> schema.Domain:
        factors = (
            None
            if domain.adapter is None
            else {
                name: (
                    self._put(f"{place}.adapter.{name}.up", up),
                    self._put(f"{place}.adapter.{name}.down", down),
                )
                for name, (up, down) in domain.adapter.factors.items()
            }
        )
        classes = {
            name: schema.TaughtClass(
                self._cluster(f"{place}.classes.{n}.examples", one.examples),
                tuple(
                    self._cluster(f"{place}.classes.{n}.views.{m}", view) for m, view in enumerate(one.views)
                ),
                one.boxes,
                one.proposers,
                one.frame,
                one.pivot,
                None
                if one.frozen_mean is None
                else self._put(f"{place}.classes.{n}.frozen_mean", one.frozen_mean),
            )
            for n, (name, one) in enumerate(domain.classes.items())
        }
        return schema.Domain(
            domain.scale,
            factors,
            tuple(
                None if one is None else self._proposer(f"{place}.proposers.{n}", one)
                for n, one in enumerate(domain.proposers)
            ),
            classes,
            tuple(
                schema.Negatives(one.names, self._cluster(f"{place}.negatives.{n}", one.cluster), one.marked)
                for n, one in enumerate(domain.negatives)
            ),
            _plain(domain.settings, schema.Head),
            domain.close_ups,
        )

    def _proposer(self, place: str, proposer: Proposer) -> schema.Weights:
        """One that several parts share is stored once."""
        if proposer not in self._proposers:
            self._proposers[proposer] = self._weights(place, proposer.state_dict())
        return self._proposers[proposer]

    def _network(self, place: str, network: Network) -> schema.Network:
        return schema.Network(_plain(network.design, schema.Design), self._weights(place, network.weights))

    def _cluster(self, place: str, cluster: Cluster) -> schema.Cluster:
        return schema.Cluster(
            self._gaussian(f"{place}.features", cluster.features),
            self._gaussian(f"{place}.details", cluster.details),
        )

    def _gaussian(self, place: str, one: Gaussian) -> schema.Gaussian:
        return schema.Gaussian(
            float(one.count), self._put(f"{place}.mean", one.mean), self._put(f"{place}.root", one.root)
        )

    def _weights(self, place: str, weights: Mapping[str, Tensor]) -> schema.Weights:
        return {name: self._put(f"{place}.{name}", one) for name, one in weights.items()}

    def _numbered(self, place: str, by_class: Mapping[str, Tensor]) -> dict[str, schema.Stored]:
        """A class's name may be any text, so it is kept out of tensors' names."""
        return {name: self._put(f"{place}.{n}", one) for n, (name, one) in enumerate(by_class.items())}

    def _put(self, name: str, tensor: Tensor) -> schema.Stored:
        """In half precision where that loses nothing."""
        narrow = tensor.half()
        self.tensors[name] = (narrow if narrow.float().equal(tensor) else tensor.clone()).contiguous()
        return name
