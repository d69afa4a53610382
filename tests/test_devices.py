"""Placement with no GPU: by fake tensors, which have a device but no numbers, and by a staged CUDA."""

import threading
from dataclasses import replace

import pytest
import torch
from torch._subclasses import FakeTensorMode

from boxgraft.export.tracing import finder
from boxgraft.heads.proposer import Proposer
from boxgraft.papers.defrcn.networks import built
from boxgraft.runtime.threads import side_by_side


@pytest.fixture
def four_gpus(monkeypatch):
    """As in CUDA, each thread has a current GPU, at first number 0."""
    current = threading.local()

    def set_device(gpu):
        current.index = getattr(gpu, "index", gpu)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", set_device)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: getattr(current, "index", 0))


class Placed(torch.nn.Module):
    def to(self, where):
        return where


def in_a_pool():
    with side_by_side(1) as pool:
        return torch.device("cuda", pool.submit(torch.cuda.current_device).result())


@pytest.mark.parametrize("first", [lambda: built(Placed), in_a_pool], ids=["network", "threads"])
def test_a_worker_is_on_its_own_gpu_whatever_it_does_first(four_gpus, monkeypatch, first):
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert first() == torch.device("cuda:2")


def test_a_lone_process_stays_on_the_gpu_that_its_caller_chose(four_gpus):
    torch.cuda.set_device(3)
    assert built(Placed) == in_a_pool() == torch.device("cuda:3")


@torch.no_grad()
def test_an_export_traces_a_copy_on_the_cpu(tiny_rcnn, four_gpus):
    model = tiny_rcnn._model
    network = replace(model.base.network)
    vars(network).update(module="on the GPU", resnet="on the GPU")
    find = finder(replace(model, base=replace(model.base, network=network)), model.classes)
    found = find(torch.zeros(48, 64, 3, dtype=torch.uint8), torch.tensor(0))
    assert {one.device.type for one in found} == {"cpu"}
    assert network.module == "on the GPU"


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
