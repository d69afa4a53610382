"""The quickest graph of a backbone that, on this machine, still gives the tokens of the float network."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from boxgraft.backbones.vit import Backbone
from boxgraft.runtime import quantising
from boxgraft.runtime.compiled import Compiled, quickest_floats
from boxgraft.runtime.synthetic import STYLES, synthetic
from boxgraft.runtime.vit_graph import is_writable, vit_graph

COLUMNS, ROWS = 16, 12
BUDGETS = (0.004, 0.002, 0.0005)
"""Of estimated harm. Where patches are alike, as on a blank page, errors add up to more than the estimate."""
LEAST_COSINE = 0.993
"""To the float network's tokens: the mean over each picture, at each block that the heads read."""


@torch.no_grad()
def prepared(network: Backbone) -> Compiled | None:
    """None if no graph passes, as for an architecture with parts that are unknown here."""
    if not is_writable(network):
        return None
    patch = network.vit.patch_embed.patch_size[0]
    pictures = [np.array(synthetic(seed, (COLUMNS * patch, ROWS * patch))) for seed in range(3 * len(STYLES))]
    seen, unseen = torch.from_numpy(np.stack(pictures)).split(2 * len(STYLES))
    layers = quantising.calibrated(network, seen)
    exact, harm = quantising.harms(network, layers, unseen)

    def candidates() -> Iterator[Compiled]:
        for floats in dict.fromkeys([quickest_floats(), "f32"]):
            for chosen in [*(quantising.within(budget, layers, harm) for budget in BUDGETS), {}]:
                yield Compiled(vit_graph(network, chosen).SerializeToString(), floats)

    def passes(engine: Compiled) -> bool:
        try:
            tokens = np.stack([engine(one, torch.get_num_threads()) for one in unseen.numpy()])
        except RuntimeError:  # this CPU lacks a kernel for something in the graph
            return False
        return least_cosine(torch.from_numpy(tokens), exact, len(network.taps)) >= LEAST_COSINE

    return next(filter(passes, candidates()), None)


def least_cosine(tokens: Tensor, exact: Tensor, blocks: int) -> float:
    """Of maps (B, rows, columns, channels): the mean cosine on the worst picture, at the worst block."""
    ours, theirs = (one.float().unflatten(3, (blocks, -1)) for one in (tokens, exact))
    return float(torch.cosine_similarity(ours, theirs, dim=4).mean((1, 2)).min())
