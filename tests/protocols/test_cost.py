import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from boxgraft.benchmark import learn_measured
from boxgraft.errors import BoxgraftError
from boxgraft.protocols.flops import counting_flops
from boxgraft.training.loop import optimise
from boxgraft.training.schedule import Schedule


@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad, torch.inference_mode])
def test_operations_against_their_arithmetic(mode):
    tokens = torch.ones(1, 2, 5, 8)
    with counting_flops() as counts, mode():
        F.linear(torch.ones(3, 4), torch.ones(7, 4))
        F.conv2d(torch.ones(1, 2, 6, 6), torch.ones(3, 2, 3, 3))
        F.scaled_dot_product_attention(tokens, tokens, tokens)
        torch.ones(3, 4) @ torch.ones(4)
    assert sum(counts) == 2 * (3 * 4 * 7 + 4 * 4 * 3 * 2 * 9 + 2 * 2 * 5 * 5 * 8 + 3 * 4)


def test_gradients_in_other_threads_count():
    weight = torch.ones(4, 7, requires_grad=True)
    with counting_flops() as counts, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: torch.autograd.grad((torch.ones(3, 4) @ weight).sum(), weight), range(10)))
    weight.T @ weight
    assert sum(counts) == 10 * 2 * (2 * 3 * 4 * 7)


def test_a_thread_ends_outside_its_counting_mode():
    """Or the process may abort as it exits."""
    depths = []

    class Worker(threading.Thread):
        def run(self):
            super().run()
            depths.append(len(_get_current_dispatch_mode_stack()))

    with counting_flops() as counts:
        (worker := Worker(target=lambda: torch.ones(3, 4) @ torch.ones(4))).start()
        worker.join()
    assert (counts, depths) == ([24], [0])


def test_every_step_of_the_training_loop_counts():
    layer, inputs = torch.nn.Linear(4, 7, bias=False), torch.ones(3, 4)

    def train():
        schedule = Schedule(5, 0.01, 2, optimiser="sgd")
        optimise(layer, lambda *_: layer(inputs).sum(), schedule, seed=0, title="")

    train()  # a thread that this left running would not be counted
    with counting_flops() as counts:
        train()
    assert sum(counts) == 5 * 2 * 2 * (2 * 3 * 4 * 7)


def test_a_repeated_lesson_still_pays_for_its_backbone(tiny_detector, shapes):
    examples, kept = shapes(["yellow"], 3), shapes(["blue", "red"], 1)
    lesson = {"method": "imprint", "steps": 5, "base_data": kept}
    plain = tiny_detector.learn(examples, **lesson)
    with counting_flops() as cached:
        tiny_detector.learn(examples, **lesson)
    taught, cost = learn_measured(tiny_detector, examples, **lesson)

    tokens, width, depth = tiny_detector.describe()["branches"][0]["patches"], 32, 4
    backbone = 4 * depth * 2 * (12 * tokens * width**2 + 2 * tokens**2 * width)
    assert cost.flops - sum(cached) == pytest.approx(backbone, rel=0.1)
    assert taught.describe() == plain.describe()
    assert cost.steps == 5
    assert cost.model_bytes > cost.base_bytes > 0
    assert cost.base_data_bytes == 3 * 160 * 120
    assert cost.peak_memory >= cost.memory_before > 0


def test_a_refusal_comes_back_as_it_is(tiny_detector, shapes):
    with pytest.raises(BoxgraftError, match="no method 'magic'"):
        learn_measured(tiny_detector, shapes(["yellow"], 1), method="magic")
