from typing import Annotated

from cyclopts import Parameter

import boxgraft
from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_data, read_model, read_settings, write_model
from boxgraft.defaults import CHECKPOINTS


def train(
    data: options.Data,
    /,
    *,
    out: options.Out,
    classes: options.Names = None,
    arch: options.Arch = "dinov2",
    backbone: options.Backbone = None,
    preset: options.Preset = None,
    set: options.Settings = None,
    start: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    segmenter: Annotated[str | None, Parameter(metavar="NAME")] = None,
    steps: options.TrainingSteps = None,
    seed: options.Seed = 0,
    split: options.Split = None,
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a base detector of your own on a large labelled set.

    If a run is interrupted, the same command resumes it.

    Parameters
    ----------
    classes
        The classes to train on. By default, all in DATA.
    start
        A trained model, or a C4 checkpoint of detectron2's (.pth or .pkl) with its classes in order.
        Only the segmenter's step, or an `expandable` preset's cosine phase, is then trained.
    segmenter
        A SAM 2 model, such as `facebook/sam2.1-hiera-tiny`. It boxes what DATA leaves unlabelled, so that
        later lessons find small things of any kind.
    steps
        Steps of training. By default, they follow the size of the set.
    """
    dataset = read_data(data, split, format)
    target = model_output(out, overwrite)
    target.expect(None)  # a cosine phase changes the weights of its start, too
    detector = boxgraft.train(
        dataset,
        classes,
        arch,
        backbone=backbone,
        preset=preset,
        settings=read_settings(set),
        start=read_model(start) if start and not start.lower().endswith(CHECKPOINTS) else start,
        segmenter=segmenter,
        steps=steps,
        seed=seed,
    )
    write_model(detector, target)
