"""The process in which a lesson is measured. It changes global state, so it is only ever run as one."""

import os
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import torch
from PIL import Image
from torch import Tensor

from boxgraft import Detector
from boxgraft.errors import BoxgraftError
from boxgraft.protocols.flops import counting_flops
from boxgraft.runtime import engines

SAMPLING_SECONDS = 0.005


def measure(before: Path, after: Path, arguments: dict[str, Any], flops: bool) -> dict[str, Any]:
    base = Detector.load(before)
    base.detect(Image.new("RGB", (64, 64)))  # loads the networks, which is no part of a lesson

    def learn() -> Detector:
        # Cached features, or the checkpoint of the same lesson, would make it look free.
        os.environ["BOXGRAFT_CACHE"] = tempfile.mkdtemp(dir=after.parent)
        return base.learn(**arguments)

    taught, figures = _timed(learn)
    taught.save(after)
    return figures | {"flops": _counted(learn) if flops else None}


def _timed(learn: Callable[[], Detector]) -> tuple[Detector, dict[str, Any]]:
    process, over = psutil.Process(), threading.Event()
    resident = process.memory_info().rss

    def peak() -> int:
        most = resident
        while not over.wait(SAMPLING_SECONDS):
            most = max(most, process.memory_info().rss)
        return most

    with ThreadPoolExecutor(1) as pool:
        sampled, start, cpu_start = pool.submit(peak), time.perf_counter(), time.process_time()
        try:
            taught = learn()
        finally:
            over.set()
        return taught, {
            "seconds": time.perf_counter() - start,
            "cpu_seconds": time.process_time() - cpu_start,
            "memory_before": resident,
            "peak_memory": sampled.result(),
            "peak_gpu_memory": torch.cuda.max_memory_allocated() if torch.cuda.is_available() else None,
        }


def _counted(learn: Callable[[], Detector]) -> int:
    engine = engines.engine

    def shadowed(backbone: Any, precision: str, adapter: Any = None) -> engines.Engine:
        """PyTorch can't see into OpenVINO, so the network runs in PyTorch too, only to be counted."""
        real, shadow = engine(backbone, precision, adapter), engine(backbone, "float32", adapter)

        def run(pixels: Tensor) -> Tensor:
            shadow(pixels)
            return real(pixels)

        return real if real is shadow else run

    engines.engine = shadowed
    with counting_flops() as counts:
        learn()
    return sum(counts)


if __name__ == "__main__":
    job = Path(sys.argv[1])
    try:
        job.write_bytes(pickle.dumps(measure(*pickle.loads(job.read_bytes()))))
    except BoxgraftError as error:
        job.write_bytes(pickle.dumps(str(error)))
    except KeyboardInterrupt:
        sys.exit(130)
