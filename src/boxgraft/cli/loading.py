"""Getting the data, the model and the settings that a command names, and writing the model that it makes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from boxgraft.cli.terminal import tell
from boxgraft.defaults import TEST_SPLITS
from boxgraft.errors import BoxgraftError
from boxgraft.runtime import launch

if TYPE_CHECKING:
    from boxgraft import Detector
    from boxgraft.data import Dataset
    from boxgraft.detector.saving import ModelOutput


def read_data(path: Path, split: str | None, format: str | None, *, scored: bool = False) -> Dataset:
    """Read a labelled set, and tell briefly what it holds and what was mended or dropped."""
    from boxgraft.data import load_dataset

    dataset = load_dataset(path, split, format=format, prefer=TEST_SPLITS if scored else ("train",))
    dataset = dataset.with_background() if scored else dataset
    tell(f"{path}: {dataset.summary.headline}")
    for note in dataset.summary.notes():
        tell(f"  {note}")
    return dataset


def read_model(source: str, host: str | None = None) -> Detector:
    from boxgraft import Detector

    return Detector.load(source, host=host)


def model_output(path: Path, overwrite: bool, *, keep: bool = True) -> ModelOutput:
    from boxgraft import Detector
    from boxgraft.detector.saving import ModelOutput

    return ModelOutput(path, Detector.load, overwrite=overwrite, keep=keep)


def write_model(detector: Detector, out: ModelOutput) -> bool:
    """Whether this process wrote it. Of several workers, only the first does."""
    if launch.rank() == 0:
        out.write(detector)
        tell(f"Wrote {out.path}. Classes: {len(detector.classes)}.")
    return launch.rank() == 0


def read_settings(pairs: Sequence[str] | None) -> dict[str, object]:
    """Values are read as YAML, so `cfa=false` and `design.anchors=[32,64]` mean what they seem to."""
    import yaml

    settings = {}
    for name, equals, text in (pair.partition("=") for pair in pairs or ()):
        if not (equals and text):
            raise BoxgraftError(f"a setting is given as NAME=VALUE, and {name!r} has no value")
        try:
            settings[name.strip().replace("-", "_")] = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise BoxgraftError(f"the setting {name} can't be {text!r}") from error
    return settings
