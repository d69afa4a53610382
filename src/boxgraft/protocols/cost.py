"""The cost of adapting (Expandable-RCNN, section 4.5): time, operations, steps, memory and storage."""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boxgraft
from boxgraft.data import DataSource, LabelledImage, load_dataset
from boxgraft.errors import BoxgraftError
from boxgraft.runtime import launch

if TYPE_CHECKING:
    from boxgraft import Detector


@dataclass(frozen=True)
class Cost:
    """Of one `learn`, in a new process that has loaded the model and has nothing in its cache."""

    seconds: float
    cpu_seconds: float
    """Of all its threads together."""
    flops: int | None
    """Of matrix products, convolutions and attention, forward and backward. A multiply-add is two."""
    steps: int
    """Of gradient descent, as the model records them."""
    memory_before: int
    peak_memory: int
    """These two are the process's resident bytes."""
    peak_gpu_memory: int | None
    base_bytes: int
    model_bytes: int
    """These two are the model file before and after the lesson."""
    base_data_bytes: int
    """Of the base images that must be kept for the lesson."""

    def cells(self) -> dict[str, str]:
        def megabytes(count: int | None, places: int = 0) -> str:
            return "-" if count is None else f"{count / 1e6:z,.{places}f}"

        return {
            "seconds": f"{self.seconds:.1f}",
            "CPU seconds": f"{self.cpu_seconds:.1f}",
            "GFLOP": "-" if self.flops is None else f"{self.flops / 1e9:,.1f}",
            "steps": str(self.steps),
            "memory before, MB": megabytes(self.memory_before),
            "peak memory, MB": megabytes(self.peak_memory),
            "peak GPU memory, MB": megabytes(self.peak_gpu_memory),
            "model file, MB": megabytes(self.model_bytes, 2),
            "of which new, MB": megabytes(self.model_bytes - self.base_bytes, 2),
            "base images kept, MB": megabytes(self.base_data_bytes, 2),
        }


def learn_measured(
    base: Detector, data: DataSource, *, flops: bool = True, **arguments: Any
) -> tuple[Detector, Cost]:
    """`base.learn(data, **arguments)`, and what it costs. Counting `flops` takes a second, slower lesson."""
    check_one_worker()
    arguments["data"] = load_dataset(data, arguments.pop("split", None))
    kept = arguments.get("base_data")
    kept = arguments["base_data"] = None if kept is None else load_dataset(kept)
    with tempfile.TemporaryDirectory() as scratch:
        before, after, job = (
            Path(scratch, name) for name in ("before.safetensors", "after.safetensors", "job")
        )
        base.save(before)
        job.write_bytes(pickle.dumps((before, after, arguments, flops)))
        done = subprocess.run([sys.executable, "-P", "-m", "boxgraft.protocols.meter", job], stdout=2)
        if done.returncode:
            raise BoxgraftError(f"the measured lesson ended with the status {done.returncode}")
        figures = pickle.loads(job.read_bytes())
        if isinstance(figures, str):
            raise BoxgraftError(figures)
        taught = boxgraft.Detector.load(after)
        return taught, Cost(
            **figures,
            steps=_steps(taught) - _steps(base),
            base_bytes=before.stat().st_size,
            model_bytes=after.stat().st_size,
            base_data_bytes=sum(map(_bytes, kept or ())),
        )


def check_one_worker() -> None:
    if launch.workers() > 1:
        raise BoxgraftError("a cost is measured in one process: run this without torchrun")


def _steps(detector: Detector) -> int:
    return sum(lesson["steps"] for lesson in detector.describe()["lessons"])


def _bytes(image: LabelledImage) -> int:
    return image.source.stat().st_size if isinstance(image.source, Path) else 3 * image.width * image.height
