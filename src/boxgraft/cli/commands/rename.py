from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_model, write_model


def rename(
    model: options.Model, old: str, new: str, /, *, out: options.Out, overwrite: options.Overwrite = False
) -> None:
    """Give a class another name.

    Parameters
    ----------
    old
        The class.
    new
        Its new name. If a class has that name already, the two become one.
    """
    target, detector = model_output(out, overwrite, keep=False), read_model(model)
    renamed = detector.rename(old, new)
    if not overwrite and target.descends(detector) and len(renamed.classes) < len(detector.classes):
        target.refuse(f"holds {old} and {new} apart, which would be lost")
    write_model(renamed, target)
