from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional as F

from boxgraft.benchmark import learn_measured
from boxgraft.benchmark.flops import FlopCounter
from boxgraft.errors import BoxgraftError
from boxgraft.training.loop import optimise
from boxgraft.training.schedule import Schedule


@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad, torch.inference_mode])
def test_operations_against_their_arithmetic(mode):
    tokens = torch.ones(1, 2, 5, 8)
    with FlopCounter() as counter, mode():
        F.linear(torch.ones(3, 4), torch.ones(7, 4))
        F.conv2d(torch.ones(1, 2, 6, 6), torch.ones(3, 2, 3, 3))
        F.scaled_dot_product_attention(tokens, tokens, tokens)
        torch.ones(3, 4) @ torch.ones(4)
    assert counter.total == 2 * (3 * 4 * 7 + 4 * 4 * 3 * 2 * 9 + 2 * 2 * 5 * 5 * 8 + 3 * 4)


def test_gradients_in_other_threads_count():
    weight = torch.ones(4, 7, requires_grad=True)
    with FlopCounter() as counter, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: torch.autograd.grad((torch.ones(3, 4) @ weight).sum(), weight), range(10)))
    weight.T @ weight
    assert counter.total == 10 * 2 * (2 * 3 * 4 * 7)


def test_every_step_of_the_training_loop_counts():
    layer, inputs = torch.nn.Linear(4, 7, bias=False), torch.ones(3, 4)

    def train():
        schedule = Schedule(5, 0.01, 2, optimiser="sgd")
        optimise(layer, lambda *_: layer(inputs).sum(), schedule, seed=0, title="")

    train()  # a thread that this left running would not be counted
    with FlopCounter() as counter:
        train()
    assert counter.total == 5 * 2 * 2 * (2 * 3 * 4 * 7)


def test_a_repeated_lesson_still_pays_for_its_backbone(tiny_detector, shapes):
    examples, kept = shapes(["yellow"], 3), shapes(["blue", "red"], 1)
    lesson = {"method": "imprint", "steps": 5, "base_data": kept}
    plain = tiny_detector.learn(examples, **lesson)
    with FlopCounter() as cached:
        tiny_detector.learn(examples, **lesson)
    taught, cost = learn_measured(tiny_detector, examples, **lesson)

    tokens, width, depth = tiny_detector.describe()["branches"][0]["patches"], 32, 4
    backbone = 4 * depth * 2 * (12 * tokens * width**2 + 2 * tokens**2 * width)
    assert cost.flops - cached.total == pytest.approx(backbone, rel=0.1)
    assert taught.describe() == plain.describe()
    assert cost.steps == 5
    assert cost.model_bytes > cost.base_bytes > 0
    assert cost.base_data_bytes == 3 * 160 * 120
    assert cost.peak_memory >= cost.memory_before > 0


def test_a_refusal_comes_back_as_it_is(tiny_detector, shapes):
    with pytest.raises(BoxgraftError, match="no method 'magic'"):
        learn_measured(tiny_detector, shapes(["yellow"], 1), method="magic")
