"""The region proposal network. Shapes: A anchors over the whole map."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import nms

from boxgraft.devices import mixed_precision
from boxgraft.heads.proposer import Proposals
from boxgraft.runtime.weights import STRIDE
from boxgraft.structures import ops
from boxgraft.structures.lengths import at_most

RATIOS = (0.5, 1.0, 2.0)
CODER = BoxCoder((1.0, 1.0, 1.0, 1.0))


@dataclass(frozen=True)
class Guesses:
    anchors: Tensor
    """(A, 4)"""
    logits: Tensor
    """(A,), of objectness."""
    deltas: Tensor
    size: tuple[int, int]

    def best(self, count: int) -> Proposals:
        """At most `count` distinct boxes, the best first. Their quality is their objectness."""
        logits, index = self.logits.detach().topk(at_most(max(6 * count, 1000), self.logits.shape[0]))
        boxes = ops.clip(CODER.decode_single(self.deltas.detach()[index], self.anchors[index]), *self.size)
        [real] = (ops.sizes(boxes).amin(1) > 1).nonzero().unbind(1)
        boxes, logits = boxes[real], logits[real]
        keep = nms(boxes, logits, 0.7)[:count]
        return Proposals(boxes[keep], logits[keep].sigmoid())


class Rpn(nn.Module):
    def __init__(self, channels: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.anchors = AnchorGenerator((tuple(sizes),), (RATIOS,))
        self.head = RPNHead(channels, len(sizes) * len(RATIOS))

    def forward(self, res4: Tensor) -> Guesses:
        rows, columns = res4.shape[2:]
        with mixed_precision(res4.device):
            [logits], [deltas] = self.head([res4])
        [anchors] = self.anchors.grid_anchors([[rows, columns]], [[STRIDE, STRIDE]])
        return Guesses(
            anchors.to(res4.device),
            logits[0].permute(1, 2, 0).flatten().float(),
            deltas[0].permute(1, 2, 0).reshape(-1, 4).float(),
            (columns * STRIDE, rows * STRIDE),
        )
