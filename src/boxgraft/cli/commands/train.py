import boxgraft
from boxgraft.cli import options
from boxgraft.cli.guards import check_model_output
from boxgraft.cli.loading import read_data
from boxgraft.cli.terminal import tell


def train(
    data: options.Data,
    /,
    *,
    out: options.Out,
    classes: options.Names = None,
    arch: options.Arch = "dinov2",
    backbone: options.Backbone = None,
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
    steps
        Steps of training. By default, they follow the size of the set.
    """
    check_model_output(out, overwrite=overwrite)
    dataset = read_data(data, split, format)
    detector = boxgraft.train(dataset, classes, arch, backbone=backbone, steps=steps, seed=seed)
    detector.save(out)
    tell(f"Wrote {out}. Classes: {len(detector.classes)}.")
