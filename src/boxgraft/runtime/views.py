"""The seam between a detector family and everything built on it: image, proposals, RoI features.

Methods and inference reach a network only through a `View`, in pixels. From its features on
(statistics, forging, fitting rows, merging, scoring) nothing knows which family made them.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Protocol

from PIL import Image
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import LabelledImage
from boxgraft.devices import placed
from boxgraft.heads.proposer import Proposals, Proposer, unit_tokens
from boxgraft.heads.roi_features import detail_features, roi_features
from boxgraft.progress import track
from boxgraft.runtime import launch
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.threads import overlapped
from boxgraft.structures import ops
from boxgraft.structures.lengths import lengths

HELD_BYTES = 400e6

Picture = Image.Image | LabelledImage
"""A labelled image will be seen again, so what is computed from it is cached on disk."""


class View(Protocol):
    """One image at one scale. A family whose network does its own proposing takes no `proposer`."""

    patches_per_pixel: Tensor

    def propose(self, proposer: Proposer | None, least: float | Tensor = 0) -> Proposals:
        """The boxes that detection classifies. Those of less quality than `least` may be left out."""

    def candidates(self, proposer: Proposer | None) -> Tensor:
        """Many more boxes than those, several on each object, tight and loose."""

    def features(self, boxes: Tensor) -> Tensor:
        """The RoI feature that every row reads and the statistics describe."""

    def details(self, boxes: Tensor) -> Tensor:
        """The richer feature that tells look-alike classes apart."""

    def regressed(self, boxes: Tensor) -> Tensor:
        """Proposals as a taught class reports them."""


class TokenView:
    """The view of the `dinov2` family. Domains on the same scale and adapter share it."""

    def __init__(
        self, raw: Tensor, size: tuple[int, int], glimpse: Callable[[int, Tensor], Tensor] | None = None
    ) -> None:
        """`glimpse` gives the tokens of windows around some spots of the same image, at another scale."""
        self.raw, self.glimpse = raw, glimpse
        self.patches_per_pixel = (lengths(raw.shape[1], raw.shape[0]) / lengths(*size)).repeat(2)

    @staticmethod
    def of(extractor: Extractor, image: Picture, patches: int) -> TokenView:
        if isinstance(image, LabelledImage):
            source, raw = image.source, extractor.cached(image.source, patches)
        else:
            source, raw = image, extractor.compute(image, patches)
        return TokenView(raw, (image.width, image.height), partial(extractor.compute, source))

    @cached_property
    def tokens(self) -> Tensor:
        return unit_tokens(self.raw)

    @property
    def patch_features(self) -> Tensor:
        """(H, W, D): the RoI feature of each single patch."""
        return self.tokens[:, :, -1]

    def propose(self, proposer: Proposer | None, least: float | Tensor = 0) -> Proposals:
        assert proposer
        found = placed(proposer).propose(self.tokens, least)
        return Proposals(found.boxes / self.patches_per_pixel, found.quality)

    def candidates(self, proposer: Proposer | None) -> Tensor:
        assert proposer
        rows, columns = self.raw.shape[:2]
        return ops.clip(placed(proposer)(self.tokens).boxes, columns, rows) / self.patches_per_pixel

    def features(self, boxes: Tensor) -> Tensor:
        return roi_features(self.tokens, boxes * self.patches_per_pixel)

    def details(self, boxes: Tensor) -> Tensor:
        return detail_features(self.tokens, boxes * self.patches_per_pixel)

    def regressed(self, boxes: Tensor) -> Tensor:
        return boxes


class Views:
    """One image's passes of the backbone. Each runs when it is first asked for, and only once."""

    def __init__(self, image: Picture, view_of: Callable[[Picture, int, Adapter | None], View], pixels: int):
        self.image, self.at = image, cache(partial(view_of, image))
        self.pixels = pixels
        """The image's count of them, which tells whether it may be a wide scene."""


class FeatureMaps:
    """Labelled images at one scale. Their maps live in the cache, and a bounded number in memory too."""

    def __init__(self, images: Sequence[LabelledImage], extractor: Extractor, patches: int) -> None:
        self.images, self.patches = images, patches
        held = int(HELD_BYTES // (patches * 6 * extractor.backbone.width))
        self._raw = lru_cache(maxsize=held)(lambda index: extractor.cached(images[index].source, patches))

    def __len__(self) -> int:
        return len(self.images)

    def view(self, index: int) -> TokenView:
        return TokenView(self._raw(index), (self.images[index].width, self.images[index].height))

    def prepare(self) -> FeatureMaps:
        """Run the backbone over every image now, behind a progress bar of its own."""

        def read(index: int) -> None:
            self._raw(index)  # other workers find it in the cache, if they share one

        deque(
            track(launch.sharded(read, range(len(self)), overlapped), "Reading images", len(self)), maxlen=0
        )
        return self
