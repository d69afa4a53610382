from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import boxgraft
from boxgraft.cli import options
from boxgraft.cli.guards import check_model_output
from boxgraft.cli.loading import read_data, read_model
from boxgraft.cli.terminal import say_json, show, tell
from boxgraft.defaults import TEST_SPLITS
from boxgraft.errors import BoxgraftError


def benchmark(
    data: options.Data,
    /,
    *,
    voc_split: Annotated[Literal[1, 2, 3] | None, Parameter(metavar="N")] = None,
    novel: options.Names = None,
    shots: Annotated[tuple[int, ...], options.SEVERAL, options.POSITIVE, Parameter(metavar="K...")] = (
        1,
        5,
        10,
    ),
    seeds: Annotated[int, options.POSITIVE, Parameter(metavar="N")] = 5,
    method: options.Method = "graft",
    steps: options.Steps = None,
    base: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    save_base: Annotated[Path | None, Parameter(metavar="MODEL")] = None,
    arch: options.Arch = "dinov2",
    backbone: options.Backbone = None,
    train_steps: options.TrainingSteps = None,
    json: options.Json = False,
    train_split: options.Split = None,
    split: options.TestSplit = None,
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the generalized few-shot protocol: K shots, several seeds, base and novel AP50.

    Parameters
    ----------
    voc_split
        Take the novel classes from this published split of PASCAL VOC.
    novel
        The novel classes, by name. All others in DATA are base classes.
    shots
        The numbers of boxes to draw for each novel class.
    seeds
        How many draws to make for each number of shots.
    steps
        Steps of tuning in each lesson. By default, as many as the examples need.
    base
        A model that knows no novel class. By default, one is trained on the base classes.
    save_base
        Keep the trained base in this file, for a later `--base`.
    train_steps
        Steps of training for the base. By default, they follow the size of the set.
    """
    from boxgraft.benchmark import VOC_SPLITS, GeneralizedFewShot

    if (voc_split is None) == (novel is None):
        raise BoxgraftError("choose the novel classes with either --voc-split N or --novel NAME...")
    if base and (save_base or backbone or train_steps):
        raise BoxgraftError(
            "--save-base, --backbone and --train-steps are for training a base, not for --base"
        )
    if save_base:
        check_model_output(save_base, overwrite=overwrite)
    protocol = GeneralizedFewShot(
        read_data(data, train_split, format),
        read_data(data, split, format, TEST_SPLITS),
        VOC_SPLITS[voc_split] if voc_split else novel or (),
        shots=shots,
        seeds=range(seeds),
    )
    if base:
        detector = read_model(base)
    else:
        detector = boxgraft.train(
            protocol.training, protocol.base_classes, arch, backbone=backbone, steps=train_steps
        )
        if save_base:
            detector.save(save_base)
    results = protocol.run(detector, method=method, steps=steps, on_run=lambda run: tell(str(run)))
    if json:
        say_json(results.to_dict())
    else:
        show(str(results))
