"""The settings of imprinting. The defaults are the paper's, and its ablations are changes of them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

Draws = Annotated[int, Meta(ge=1, le=1000)]


@dataclass(frozen=True)
class Imprint:
    sampling: Literal["prime", "balanced", "random"] = "prime"
    bins: Annotated[int, Meta(ge=1, le=64)] = 4
    foreground: Draws = 40
    background: Draws = 32
    """These two are the proposals drawn for each example."""
    fusion: bool = True
    correct: Literal["novel", "base", "both", "all", "none"] = "novel"
    """The groups whose logits the group softmax layer corrects."""
    steps: Annotated[int, Meta(ge=0)] = 300
    """Of fitting that layer. The paper doesn't say."""
