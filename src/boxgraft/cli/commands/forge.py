from boxgraft.cli import options
from boxgraft.cli.guards import check_folder, check_model_output
from boxgraft.cli.loading import read_data, read_model, read_settings, write_model
from boxgraft.cli.terminal import say, tell
from boxgraft.errors import BoxgraftError


def forge(
    model: options.Model,
    /,
    *,
    out: options.Out,
    steps: options.TrainingSteps = None,
    preset: options.Preset = None,
    set: options.Settings = None,
    seed: options.Seed = 0,
    plots: options.Folder = None,
    real: options.OtherData = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train NIFF's feature generator for a `defrcn` model, from its statistics alone.

    If a run is interrupted, the same command resumes it.

    Parameters
    ----------
    steps
        Steps of training. By default, the preset's.
    plots
        Save a plot of class probability and variance over the run in this folder.
    real
        Labelled images. A second plot then shows their features beside forged ones; they train nothing.
    """
    if real and not plots:
        raise BoxgraftError("--real is only for the plots: add --plots DIR")
    check_model_output(out, overwrite=overwrite, source=model)
    if plots:
        from boxgraft.output.plots import require_plotting

        check_folder(plots)
        require_plotting()
    images = read_data(real, None, None) if real else None
    forged = read_model(model).forge(steps=steps, preset=preset, settings=read_settings(set), seed=seed)
    if write_model(forged, out):
        say(f"Mean class probability of forged features: {forged.describe()['forged_probability']:.3f}")
        for path in forged.plot_forging(plots, images) if plots else ():
            tell(f"Wrote {path}.")
