"""DeFRCN's prototypical calibration block: an untouched ImageNet network's opinion of novel boxes."""

from torch import Tensor, nn
from torch.nn import functional as F


def calibrated(scores: Tensor, features: Tensor, prototypes: Tensor, imagenet: nn.Linear) -> Tensor:
    """The mean of each score and the cosine between its box's ImageNet logits and its class's."""

    def describe(untouched: Tensor) -> Tensor:
        logits = imagenet(untouched.to(imagenet.weight.device)).cpu()
        # Trained under a softmax, logits average zero as it is. Trained as 1,000 yes-or-no questions, as
        # timm's recipes do, they share a large offset that would make every cosine all but 1.
        return logits - logits.mean(1, keepdim=True)

    return (scores + F.cosine_similarity(describe(features), describe(prototypes))) / 2
