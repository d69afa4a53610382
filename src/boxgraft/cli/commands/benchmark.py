from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import boxgraft
from boxgraft.cli import options
from boxgraft.cli.commands.evaluate import Renamings, read_names
from boxgraft.cli.loading import model_output, read_data, read_model, read_settings, write_model
from boxgraft.cli.terminal import say_json, show, tell
from boxgraft.errors import BoxgraftError
from boxgraft.runtime import launch

if TYPE_CHECKING:
    from boxgraft.benchmark import ShotLists
    from boxgraft.data import Dataset

PROTOCOL, LEARNING, BASE, FILES = (
    Parameter(group=Group(title, sort_key=place))
    for place, title in enumerate(["Protocol", "Learning", "The base", "Input and output"])
)
Shots = Annotated[tuple[int, ...], options.SEVERAL, options.POSITIVE, Parameter(metavar="K...")]


def benchmark(
    data: options.Data,
    /,
    *,
    voc_split: Annotated[Literal[1, 2, 3] | None, Parameter(metavar="N"), PROTOCOL] = None,
    coco_split: Annotated[options.Flag, PROTOCOL] = False,
    novel: Annotated[options.Names, PROTOCOL] = None,
    shots: Annotated[Shots, PROTOCOL] = (1, 5, 10),
    seeds: Annotated[int, options.POSITIVE, Parameter(metavar="N"), PROTOCOL] = 5,
    shot_lists: Annotated[options.Folder, PROTOCOL] = None,
    incremental: Annotated[options.Flag, PROTOCOL] = False,
    held_out: Annotated[options.Flag, PROTOCOL] = False,
    base_shots: Annotated[options.Flag, PROTOCOL] = False,
    cost: Annotated[options.Flag, PROTOCOL] = False,
    method: Annotated[options.Method, LEARNING] = "graft",
    effort: Annotated[options.Effort, LEARNING] = "auto",
    preset: Annotated[options.Preset, LEARNING] = None,
    set: Annotated[options.Settings, LEARNING] = None,
    steps: Annotated[options.Steps, LEARNING] = None,
    forge_set: Annotated[
        options.Settings, Parameter(help="Change settings of the generator."), LEARNING
    ] = None,
    base: Annotated[str | None, Parameter(metavar="MODEL"), BASE] = None,
    save_base: Annotated[Path | None, Parameter(metavar="MODEL"), BASE] = None,
    arch: Annotated[options.Arch, BASE] = "dinov2",
    backbone: Annotated[options.Backbone, BASE] = None,
    train_preset: Annotated[options.Preset, BASE] = None,
    train_set: Annotated[options.Settings, BASE] = None,
    train_steps: Annotated[options.TrainingSteps, BASE] = None,
    test_data: Annotated[options.OtherData, FILES] = None,
    names: Annotated[Renamings, FILES] = None,
    train_split: Annotated[options.Split, FILES] = None,
    split: Annotated[options.TestSplit, FILES] = None,
    format: Annotated[options.Format, FILES] = None,
    json: Annotated[options.Json, FILES] = False,
    plot: Annotated[Path | None, Parameter(metavar="FILE"), FILES] = None,
    overwrite: Annotated[options.Overwrite, FILES] = False,
) -> None:
    """Run the generalized few-shot protocol: K shots, several seeds, base and novel AP, and F1.

    Parameters
    ----------
    voc_split
        Take the novel classes from this published split of PASCAL VOC.
    coco_split
        Take as novel the 20 classes that COCO shares with VOC.
    novel
        The novel classes, by name. All others in DATA are base classes.
    shots
        The numbers of boxes to draw for each novel class.
    effort
        How hard a graft tries, as in `learn`: quick, auto or thorough.
    seeds
        How many draws to make for each number of shots.
    shot_lists
        Take the draws from a published `vocsplit` or `cocosplit` folder.
    incremental
        Learn one class at a time, and test after each.
    held_out
        Keep 20 boxes of each base class out of base training, and give each lesson K of them.
    base_shots
        Give each lesson K boxes of every base class too, as fine-tuning baselines have.
    cost
        Measure a lesson's time, FLOPs, steps, memory and storage for each K.
    steps
        Steps of tuning in each lesson. By default, the method's own.
    base
        A model that knows no novel class. By default, one is trained on the base classes.
    save_base
        Keep the trained base in this file, for a later `--base`.
    train_steps
        Steps of training for the base. By default, they follow the size of the set.
    test_data
        Test on this set, in place of a split of DATA.
    plot
        Plot base and novel AP from lesson to lesson, as .png, .svg or .pdf.
    """
    from boxgraft.benchmark import COCO_SPLIT, VOC_SPLITS, GeneralizedFewShot, Method, ShotLists
    from boxgraft.evaluation import renamed
    from boxgraft.output.plots import plot_output

    if sum(map(bool, [voc_split, coco_split, novel])) != 1:
        raise BoxgraftError(
            "choose the novel classes with one of --voc-split N, --coco-split, --novel NAME..."
        )
    if base and (save_base or backbone or train_preset or train_set or train_steps):
        raise BoxgraftError(
            "--save-base, --backbone, --train-preset, --train-set and --train-steps are for training a base, "
            "not for --base"
        )
    if held_out and base_shots:
        raise BoxgraftError("a lesson has one kind of base data: choose --held-out or --base-shots")
    if kept := model_output(save_base, overwrite) if save_base else None:
        kept.expect(None)
    if plot:
        plot_output(plot, overwrite)  # its refusal comes before the work
    way = Method(method, preset, read_settings(set), steps, read_settings(forge_set), effort)
    training_settings = read_settings(train_set)
    lists = ShotLists(shot_lists) if shot_lists else None
    sets = _read_sets(data, test_data, lists, train_split, split, format)
    detector = read_model(base) if base else None
    classes = novel or (VOC_SPLITS[voc_split] if voc_split else COCO_SPLIT)
    ours = [*(detector or sets[0]).classes, *classes]
    training, testing = (renamed(one, read_names(names, ours), ours) if names else one for one in sets)
    protocol = GeneralizedFewShot(
        training,
        testing,
        classes,
        shots=shots,
        seeds=range(seeds),
        lists=lists,
        base_data="held-out" if held_out else "shots" if base_shots else "none",
        incremental=incremental,
    )

    if detector is None:
        protocol.check(way, cost=cost)
        way.check(arch, train_preset, training_settings)
        detector = boxgraft.train(
            protocol.base_training,
            protocol.base_classes,
            arch,
            backbone=backbone,
            preset=train_preset,
            settings=training_settings,
            steps=train_steps,
        )
        if kept:
            write_model(detector, kept)
    results = protocol.run(
        detector, way, cost=cost, on_run=lambda run: None if launch.rank() else tell(str(run))
    )
    if launch.rank():
        return
    if json:
        say_json(results.to_dict())
    else:
        show(str(results))
    if plot:
        results.plot(plot, "ap" if coco_split else "ap50", overwrite=overwrite)  # as each set's papers report


def _read_sets(
    data: Path,
    test_data: Path | None,
    lists: ShotLists | None,
    train_split: str | None,
    split: str | None,
    format: str | None,
) -> tuple[Dataset, Dataset]:
    """The images to train on, and those to test on."""
    if lists and lists.has_splits:
        if train_split or (split and not test_data):
            raise BoxgraftError(
                f"{lists.folder / 'datasplit'} sets the splits: leave out --split and --train-split"
            )
        training, testing = lists.splits(read_data(data, "all", format))
        if not test_data:
            return training, testing
    else:
        training = read_data(data, train_split, format)
    return training, read_data(test_data or data, split, None if test_data else format, scored=True)
