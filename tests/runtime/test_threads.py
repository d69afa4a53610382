import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from boxgraft.detector import streaming
from boxgraft.runtime.batching import Batcher
from boxgraft.runtime.threads import overlapped


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    after = ThreadPoolExecutor().submit(torch.get_num_threads).result()
    torch.set_num_threads(before)
    assert after == 2


def test_items_run_together_without_gradients_and_come_in_order():
    together = threading.Barrier(2, timeout=60)

    def work(item):
        if item:
            together.wait()
        return item, torch.is_grad_enabled()

    assert list(overlapped(work, range(7))) == [(item, False) for item in range(7)]


def test_it_reads_only_a_few_ahead_and_fails_in_turn():
    items = iter(range(100))
    results = overlapped(lambda item: 6 // (3 - item), items)
    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(items) < 25


def test_threads_change_no_detection_and_a_generator_is_not_read_ahead(tiny_detector, shapes):
    pictures = [picture for picture, *_ in shapes(["blue", "red"], 5)]
    results = streaming.over_images(tiny_detector.detect, pictures, threaded=True)
    for picture, found in zip(pictures, results, strict=True):
        np.testing.assert_allclose(found.xyxy, tiny_detector.detect(picture).xyxy, atol=1e-3)
    camera = iter(pictures)
    results = streaming.over_images(tiny_detector.detect, camera, threaded=True)
    next(results), next(results)
    assert len(list(camera)) == 3


def test_calls_that_wait_share_a_batch_by_shape():
    sizes = []

    def run(batch):
        while not sizes and len(batcher._waiting) < 5:  # the first call is busy until all have come
            time.sleep(0.01)
        sizes.append(len(batch))
        if batch.shape[1] == 9:
            raise MemoryError
        return -batch

    batcher = Batcher(run)
    inputs = [torch.rand(2, width) for width in (3, 3, 3, 4, 9)]
    with ThreadPoolExecutor(5) as pool:
        *answers, failed = [pool.submit(batcher, one) for one in inputs]
    assert all(torch.equal(answer.result(), -one) for answer, one in zip(answers, inputs, strict=False))
    assert isinstance(failed.exception(), MemoryError)
    assert sum(sizes) == 10
    assert max(sizes) >= 4
    assert not batcher._waiting
