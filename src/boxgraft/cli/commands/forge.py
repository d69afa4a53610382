from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_data, read_model, read_settings, write_model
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
    target = model_output(out, overwrite)
    if plots:
        from boxgraft.output.plots import forging_outputs

        forging_outputs(plots, overwrite, with_features=real is not None)
    images = read_data(real, None, None) if real else None
    target.expect(base := read_model(model))
    forged = base.forge(steps=steps, preset=preset, settings=read_settings(set), seed=seed)
    if write_model(forged, target):
        say(f"Mean class probability of forged features: {forged.describe()['forged_probability']:.3f}")
        for path in forged.plot_forging(plots, images, overwrite=overwrite) if plots else ():
            tell(f"Wrote {path}.")
