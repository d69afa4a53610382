"""PyTorch's fake tensors have a device and a shape but no numbers, so they check placement with no GPU."""

import torch
from torch._subclasses import FakeTensorMode

from boxgraft.heads.proposer import Proposer


@torch.no_grad()
def test_a_proposer_on_a_gpu_takes_and_gives_tensors_on_the_cpu():
    with FakeTensorMode(allow_non_fake_inputs=True):
        with torch.device("meta"):
            proposer = Proposer(8)
        tokens = torch.rand(6, 9, 3, 8)
        dense = proposer(tokens)
        outputs = [dense.boxes, dense.logits, *proposer.refine(tokens, dense, dense.boxes[:5])]
    assert dense.hidden.device.type == "meta"
    assert {one.device.type for one in outputs} == {"cpu"}
